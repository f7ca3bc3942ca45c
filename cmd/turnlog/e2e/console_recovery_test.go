//go:build e2e

package e2e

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
)

// counted waits until an element holds more than least of the demo agent's chunks, and returns
// how many. Each look must find them in order from the first, with none lost or repeated.
func (b *browserTab) counted(selector string, least int) (n int) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprintf("more than %d chunks in %s", least, selector), func() bool {
		text, _ := browserEval[string](b, `text(%s)`, selector) // It fails while the page reloads.
		chunks := strings.Fields(text)
		for i, chunk := range chunks {
			if chunk != "c"+strconv.Itoa(i) {
				b.t.Fatalf("chunk %d is %q in: %s", i, chunk, text)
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
	tab := openBrowser(t, harness.Start(t, harness.Options{}).URL)
	tab.say("/slow 100000")
	seen := tab.counted(".live .step", 20)
	tab.write("#message", "half a thought")
	tab.do(chromedp.Reload())
	seen = tab.counted(".live .step", seen+20)
	tab.until(`$("#message")[0].value === "half a thought"`)

	tab.click("Stop")
	tab.counted(consoleAnswers, seen-1)
	tab.shows(".live .step")
	tab.shows(consoleSaid, "/slow 100000")
}

func TestConsoleRidesThroughAKill(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	tab := openBrowser(t, s.URL)
	tab.signIn(consoleToken)
	tab.say("/slow 100000")
	tab.counted(".live .step", 10)
	tab.say("queued before")
	tab.shows(".queue .tray-text", "queued before")
	tab.counted(".live .step", 250) // The server saves a running answer once a second.

	s.Kill()
	tab.shows(".connection", "Reconnecting…")
	tab.say("sent meanwhile")
	tab.shows(".sending .tray-text", "sent meanwhile")
	harness.Must(t, s.Restart())

	tab.shows(consoleSaid, "/slow 100000", "queued before", "sent meanwhile")
	tab.shows(".events .said ~ .said + .step", "queued before", "sent meanwhile")
	tab.counted(".events .said:first-child + .step", 0)
	tab.mentions(".notice", "The server went down")
	tab.shows(".connection", "")
	tab.shows(".live .step, .tray li")

	before := browserValue[string](tab, `text(".events > *")`)
	tab.do(chromedp.Reload())
	tab.shows(".events > *", before)
}

func TestConsoleRidesThroughADroppedNetwork(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := openBrowser(t, consoleAddress(network.URL, consoleSession(t, s, "/slow 100000")))
	seen := tab.counted(".live .step", 20)

	network.cut()
	tab.shows(".connection", "Reconnecting…")
	consoleSession(t, s, "made meanwhile")
	network.down.Store(false)
	tab.counted(".live .step", seen+100)
	tab.mentions(".sessions", "made meanwhile")
	tab.shows(".connection", "")
}

func TestConsoleStaysLiveWhenItsWorkerFailsToLoad(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	network.intercept("worker.js", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	tab := openBrowser(t, network.URL)
	tab.shows(".sessions .footnote", "No sessions yet.")
	consoleSession(t, s, "made later")
	tab.shows(".sessions .title", "made later")
}

func TestConsoleRunsARetriedMessageOnce(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := openBrowser(t, consoleAddress(network.URL, consoleSession(t, s, "first")))
	network.loseReplies.Store(true)
	tab.say("only once")
	harness.Eventually(t, "a retry", func() bool { return network.lost.Load() >= 2 })
	tab.do(chromedp.Reload())
	tab.shows(".sending .tray-text", "only once")
	network.loseReplies.Store(false)

	tab.say("last")
	tab.shows(consoleAnswers, "first", "only once", "last")
}

// While it stops, or is too busy, the server answers 500 and says that a retry may help.
func TestConsoleWaitsForABusyServer(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	busy := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"code":"internal","message":"the server is shutting down","retryable":true}}`, http.StatusInternalServerError)
	}
	admitStreams, admitInput := network.intercept("events", busy), network.intercept("input", busy)
	tab := openBrowser(t, consoleAddress(network.URL, consoleSession(t, s, "/slow 100000")))
	tab.say("patient")
	harness.Eventually(t, "retries", func() bool { return len(tab.asked("/events")) > 1 && len(tab.asked("/input")) > 1 })
	admitStreams()
	admitInput()
	tab.shows(".queue .tray-text", "patient")
	tab.counted(".live .step", 0)
}

func TestConsoleOpensTheSessionThatItStartedBeforeAReload(t *testing.T) {
	network := startConsoleNetwork(t, harness.Start(t, harness.Options{}))
	tab := openBrowser(t, network.URL)
	admit := network.intercept("sessions", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	tab.say("first")
	tab.shows(".sending .tray-text", "first")
	network.stall("agents")
	tab.do(chromedp.Reload())
	admit()
	tab.shows(consoleAnswers, "first")
}

// Every tab is visible and shows another running session, which is the worst case for six connections.
func TestConsoleInTenTabs(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tabs := []*browserTab{openBrowser(t, s.URL)}
	for len(tabs) < 10 {
		tabs = append(tabs, tabs[0].another(s.URL))
	}
	for _, tab := range tabs {
		tab.do(chromedp.EmulateViewport(800, 400)) // Ten large windows are slow to paint without a GPU.
		tab.write("#message", "/slow 100000")
	}
	for _, tab := range tabs {
		tab.enter()
	}
	for _, tab := range tabs {
		tab.until(`!document.hidden && $(".sessions .state.running").length === 10`)
		tab.counted(".live .step", tab.counted(".live .step", 0))
	}
	for i, tab := range tabs {
		tab.say(fmt.Sprint("tab ", i))
		tab.shows(".queue .tray-text", fmt.Sprint("tab ", i))
		tab.click("Stop")
	}
	consoleSession(t, s, "/tool")
	for i, tab := range tabs {
		tab.shows(".events .said ~ .said + .step", fmt.Sprint("tab ", i))
		tab.counted(".events .said:first-child + .step", 0)
		tab.until(`document.title.startsWith("(1) ")`)
	}
}
