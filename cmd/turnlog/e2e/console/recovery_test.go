//go:build e2e

package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

// counted waits until an element holds more than least of the demo agent's chunks, and returns
// how many. Each look must find them in order from the first, with none lost or repeated.
func counted(b *browser.Tab, selector string, least int) (n int) {
	b.T.Helper()
	harness.Eventually(b.T, fmt.Sprintf("more than %d chunks in %s", least, selector), func() bool {
		text, _ := browser.Eval[string](b, `text(%s)`, selector) // It fails while the page reloads.
		chunks := strings.Fields(text)
		for i, chunk := range chunks {
			if chunk != "c"+strconv.Itoa(i) {
				b.T.Fatalf("chunk %d is %q in: %s", i, chunk, text)
			}
		}
		n = len(chunks)
		return n > least
	})
	return n
}

// consoleNetwork stands between the browser and a server, and fails when told to.
type consoleNetwork struct {
	*httptest.Server
	down        atomic.Bool  // nothing gets through
	loseReplies atomic.Bool  // input reaches the server, but its reply is lost
	lost        atomic.Int64 // such replies
	handlers    sync.Map     // by the last element of the paths that they answer in the server's place
}

func startConsoleNetwork(t *testing.T, s *harness.Server) *consoleNetwork {
	target, err := url.Parse(s.URL)
	harness.Must(t, err)
	n, proxy, transport := &consoleNetwork{}, httputil.NewSingleHostReverseProxy(target), &http.Transport{}
	proxy.Transport = transport
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(reply *http.Response) error {
		if n.loseReplies.Load() && strings.HasSuffix(reply.Request.URL.Path, "/input") {
			n.lost.Add(1)
			return errors.New("lost")
		}
		return nil
	}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if handler, ok := n.handlers.Load(path.Base(r.URL.Path)); ok {
			handler.(http.HandlerFunc)(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		n.cut()
		n.Close()
		transport.CloseIdleConnections()
	})
	return n
}

// intercept answers the requests whose path ends in name, until it is undone.
func (n *consoleNetwork) intercept(name string, handler http.HandlerFunc) (undo func()) {
	n.handlers.Store(name, handler)
	return func() { n.handlers.Delete(name) }
}

// stall leaves the requests whose path ends in name unanswered.
func (n *consoleNetwork) stall(name string) {
	n.intercept(name, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

func (n *consoleNetwork) cut() {
	n.down.Store(true)
	n.CloseClientConnections()
}

func TestConsoleReloadsInMidAnswer(t *testing.T) {
	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	tab.Compose("/slow 100000")
	seen := counted(tab, ".live .step", 20)
	tab.Write("#message", "half a thought")
	tab.Do(chromedp.Reload())
	seen = counted(tab, ".live .step", seen+20)
	tab.Until(`$("#message")[0].value === "half a thought"`)

	tab.Click("Stop")
	counted(tab, browser.Answers, seen-1)
	tab.Shows(".live .step")
	tab.Shows(browser.Said, "/slow 100000")
}

func TestConsoleRidesThroughAKill(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	tab := browser.Open(t, s.URL)
	tab.SignIn(consoleToken)
	tab.Compose("/slow 100000")
	counted(tab, ".live .step", 10)
	tab.Compose("queued before")
	tab.Shows(".queue .tray-text", "queued before")
	counted(tab, ".live .step", 250) // The server saves a running answer once a second.

	s.Kill()
	tab.Shows(".connection", "Reconnecting…")
	tab.Compose("sent meanwhile")
	tab.Shows(".sending .tray-text", "sent meanwhile")
	harness.Must(t, s.Restart())

	tab.Shows(browser.Said, "/slow 100000", "queued before", "sent meanwhile")
	tab.Shows(".events .said ~ .said + .step", "queued before", "sent meanwhile")
	counted(tab, ".events .said:first-child + .step", 0)
	tab.Mentions(".notice", "The server went down")
	tab.Shows(".connection", "")
	tab.Shows(".live .step, .tray li")

	before := browser.Value[string](tab, `text(".events > *")`)
	tab.Do(chromedp.Reload())
	tab.Shows(".events > *", before)
}

func TestConsoleRidesThroughADroppedNetwork(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "/slow 100000")))
	seen := counted(tab, ".live .step", 20)

	network.cut()
	tab.Shows(".connection", "Reconnecting…")
	consoleSession(t, s, "made meanwhile")
	network.down.Store(false)
	counted(tab, ".live .step", seen+100)
	tab.Mentions(".sessions", "made meanwhile")
	tab.Shows(".connection", "")
}

func TestConsoleStaysLiveWhenItsWorkerFailsToLoad(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	network.intercept("worker.js", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	tab := browser.Open(t, network.URL)
	tab.Shows(".sessions .footnote", "No sessions yet.")
	consoleSession(t, s, "made later")
	tab.Shows(".sessions .title", "made later")
}

func TestConsoleRunsARetriedMessageOnce(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "first")))
	network.loseReplies.Store(true)
	tab.Compose("only once")
	harness.Eventually(t, "a retry", func() bool { return network.lost.Load() >= 2 })
	tab.Do(chromedp.Reload())
	tab.Shows(".sending .tray-text", "only once")
	network.loseReplies.Store(false)

	tab.Compose("last")
	tab.Shows(browser.Answers, "first", "only once", "last")
}

// While it stops, or is too busy, the server answers 500 and says that a retry may help.
func TestConsoleWaitsForABusyServer(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	busy := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"code":"internal","message":"the server is shutting down","retryable":true}}`, http.StatusInternalServerError)
	}
	admitStreams, admitInput := network.intercept("events", busy), network.intercept("input", busy)
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "/slow 100000")))
	tab.Compose("patient")
	harness.Eventually(t, "retries", func() bool { return len(tab.Asked("/events")) > 1 && len(tab.Asked("/input")) > 1 })
	admitStreams()
	admitInput()
	tab.Shows(".queue .tray-text", "patient")
	counted(tab, ".live .step", 0)
}

func TestConsoleOpensTheSessionThatItStartedBeforeAReload(t *testing.T) {
	network := startConsoleNetwork(t, harness.Start(t, harness.Options{}))
	tab := browser.Open(t, network.URL)
	admit := network.intercept("sessions", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	tab.Compose("first")
	tab.Shows(".sending .tray-text", "first")
	network.stall("agents")
	tab.Do(chromedp.Reload())
	admit()
	tab.Shows(browser.Answers, "first")
}

// Every tab is visible and shows another running session, which is the worst case for six connections.
func TestConsoleInTenTabs(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tabs := []*browser.Tab{browser.Open(t, s.URL)}
	for len(tabs) < 10 {
		tabs = append(tabs, tabs[0].Another(s.URL))
	}
	for _, tab := range tabs {
		tab.Do(chromedp.EmulateViewport(800, 400)) // Ten large windows are slow to paint without a GPU.
		tab.Until(`$("#message").length === 1`)    // A tab that is still starting would take up the others' draft.
	}
	for _, tab := range tabs {
		tab.Write("#message", "/slow 100000")
	}
	for _, tab := range tabs {
		tab.Enter()
	}
	for _, tab := range tabs {
		tab.Until(`!document.hidden && $(".sessions .state.running").length === 10`)
		counted(tab, ".live .step", counted(tab, ".live .step", 0))
	}
	for i, tab := range tabs {
		tab.Compose(fmt.Sprint("tab ", i))
		tab.Shows(".queue .tray-text", fmt.Sprint("tab ", i))
		tab.Click("Stop")
	}
	consoleSession(t, s, "/tool")
	for i, tab := range tabs {
		tab.Shows(".events .said ~ .said + .step", fmt.Sprint("tab ", i))
		counted(tab, ".events .said:first-child + .step", 0)
		tab.Until(`document.title.startsWith("(1) ")`)
	}
}
