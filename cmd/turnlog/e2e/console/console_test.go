//go:build e2e

package console

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/device"
	"github.com/chromedp/chromedp/kb"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/journal/event"
)

const consoleToken = "console-test-token-0123456789"

// consoleSession creates a session that starts with text, and returns its id.
func consoleSession(t *testing.T, s *harness.Server, text string) string {
	t.Helper()
	var created struct {
		SessionID string `json:"session_id"`
	}
	harness.Must(t, s.Call("POST", "/v1/sessions", map[string]any{"blocks": []event.Block{event.Text(text)}}, &created))
	return created.SessionID
}

func TestConsoleSignsInAndChats(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	tab := browser.Open(t, s.URL)
	tab.SignIn("wrong")
	tab.Mentions(".problem", "does not know this token")
	tab.SignIn(consoleToken)

	tab.Compose("hello **there**")
	tab.Shows(browser.Answers+" strong", "there")
	tab.Shows(".sessions .title", "hello **there**")
	tab.Shows(".sessions .detail > *", "Idle", "demo")

	tab.Compose("/ask")
	tab.Click("blue")
	tab.Shows(browser.Answers, "hello there", "tool said: blue")
	tab.Compose("/fail")
	tab.Shows(".notice", "The demo agent failed, as asked.")
	tab.Shows(".bar .state", "Failed")

	if kept := browser.Value[string](tab, `document.cookie + JSON.stringify([localStorage, sessionStorage])`); strings.Contains(kept, consoleToken) || strings.Contains(kept, "turnlog_") {
		t.Errorf("scripts can read the sign-in: %s", kept)
	}
	if urls := tab.Asked(consoleToken); len(urls) > 0 {
		t.Errorf("the token is in %q", urls)
	}
	if all, own := tab.Asked(""), tab.Asked(s.URL+"/"); len(own) == 0 || len(all) != len(own) {
		t.Errorf("the page asked for %q, want only its own server", all)
	}

	tab.Click("More")
	tab.Click("Delete the session")
	tab.Click("Delete")
	tab.Shows(".sessions .footnote", "No sessions yet.")
	tab.Click("Sign out")
	tab.Shows("h1", "Sign in")
}

func TestConsoleWithALimitedToken(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	session := consoleSession(t, s, "/tool")
	consoleSession(t, s, "another session")
	var created struct{ Token string }
	harness.Must(t, s.Call("POST", "/v1/tokens", map[string]string{"name": "guest", "scope": "read", "session_id": session}, &created))

	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	tab.SignIn(created.Token)
	tab.Mentions(".gate", "Answering needs write access")
	tab.Shows(".sessions .title", "/tool")
	tab.Until(`$("#message, .gate button").length === 0`)

	harness.Must(t, s.Call("DELETE", "/v1/tokens/guest", nil, nil))
	tab.Shows("h1", "Sign in")
}

func TestConsoleInbox(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	stored := consoleSession(t, s, "/tool")
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.SignIn(consoleToken)
	tab.Until(`document.title === "(1) Inbox · Turnlog"`)

	harness.Must(t, s.Restart())
	consoleSession(t, s, "/ask")
	tab.Until(`document.title === "(2) Inbox · Turnlog"`)
	tab.Shows(".inbox .gate dd", "staging")
	tab.Click("Approve")
	tab.Until(`document.title === "(1) Inbox · Turnlog"`)
	tab.Click("red")
	tab.Shows(".empty h2", "Nothing needs you")
	tab.Until(`document.title === "Inbox · Turnlog"`)

	tab.Do(chromedp.Evaluate[chromedp.Void](`location.hash = "#/sessions/` + stored + `"`))
	tab.Shows(browser.Answers, "tool said: deploy ok")
	tab.Mentions(".tool-decision", "Approved by ")
	tab.Click("deploy")
	tab.Shows(".tool-body pre", "staging", "deploy ok")
}

func TestConsoleWithdrawsAndStops(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, browser.SessionAddress(s.URL, consoleSession(t, s, "/slow 100000")))
	tab.Compose("never mind")
	tab.Compose("afterwards")
	tab.Shows(".queue .tray-text", "never mind", "afterwards")
	tab.Click("Withdraw")
	tab.Shows(".queue .tray-text", "afterwards")
	tab.Click("Stop")
	tab.Shows(browser.Said, "/slow 100000", "afterwards")
	tab.Shows(".notice", "Stopped.")
	tab.Shows(".queue li, .stop")
}

func TestConsoleKeepsARefusedMessage(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--max-body-bytes", "2048"}})
	tab := browser.Open(t, s.URL)
	long := strings.Repeat("x", 3000)
	tab.Compose(long)
	tab.Mentions(".refused", "Not sent")
	tab.Do(chromedp.Reload())
	tab.Click("Edit")
	tab.Until(`$("#message")[0].value === %s`, long)
}

func TestConsoleShowsImages(t *testing.T) {
	var picture bytes.Buffer
	harness.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 37, 20))))
	path := filepath.Join(t.TempDir(), "picture.png")
	harness.Must(t, os.WriteFile(path, picture.Bytes(), 0o600))

	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	tab.Do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
	tab.Until(`$(".previews img").length === 1`)
	tab.Compose("look")
	tab.Until(`$(".said img")[0].naturalWidth === 37`)
}

func TestConsoleFoldsThinking(t *testing.T) {
	model := scripted.Start(t, nil)
	tab := browser.Open(t, harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}}).URL)
	tab.Compose("/think Let me see.\n/stall")
	tab.Shows(".live .step .prose", "waiting")
	tab.Click("Thinking")
	tab.Click("Stop")
	tab.Shows(".events .fold .prose", "Let me see.")
	tab.Do(chromedp.Reload())
	tab.Shows(".events .fold :is(summary, .prose)", "Thinking")
}

func TestConsoleWithoutSharedWorkers(t *testing.T) {
	tab := browser.Open(t, "about:blank")
	_, err := chromedp.Call(tab.Ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "delete window.SharedWorker"})
	harness.Must(t, err)
	tab.Do(chromedp.Navigate(harness.Start(t, harness.Options{}).URL))
	tab.Compose("/slow 100000")
	counted(tab, ".live .step", 10)
	tab.Shows(".sessions .state", "Working")
	tab.Until(`!window.SharedWorker`)
}

func TestConsoleKeepsHostileTextInert(t *testing.T) {
	var visits atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	hostile := strings.ReplaceAll(`<img src=x onerror="window.ran=1">

<script>window.ran = 1</script>

[plain](javascript:window.ran=1) [encoded](JaVa&#115;cript:window.ran=1) <javascript:window.ran=1> [data](data:text/html,x)

![tracker](ELSEWHERE/pixel.png) <iframe src="ELSEWHERE/frame"></iframe> <style>@import "ELSEWHERE/style";</style>

[fine](ELSEWHERE/page "\" onmouseover=\"window.ran=1") **rendered**`, "ELSEWHERE", elsewhere.URL)

	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL)
	tab.Compose(hostile)
	tab.Shows(browser.Answers+" strong", "rendered")
	tab.Shows(browser.Said, hostile)
	tab.Shows("h1, .sessions .title", `<img src=x onerror="window.ran=1">`, `<img src=x onerror="window.ran=1">`)
	tab.Mentions(browser.Answers, "<script>window.ran = 1</script>")
	tab.Shows(".prose a[href]", "Image: tracker", "fine")
	tab.Click("plain")
	tab.Click("encoded")
	tab.Until(`!document.querySelector(".shell :is(script, iframe, style, [onerror], [onmouseover], img:not(.brand img))")`)

	// Even markup that reached the page would be stopped, by the policy.
	tab.Until(`new Promise((done) => {
		const stopped = new Set();
		addEventListener("securitypolicyviolation", (e) => stopped.add(e.effectiveDirective).size === 3 && done(true));
		document.body.insertAdjacentHTML("beforeend", '<img onerror="window.ran=1" src="' + %s + '">');
		fetch(%s).catch(() => {});
	})`, elsewhere.URL+"/image", elsewhere.URL+"/fetch")
	if ran := browser.Value[bool](tab, `"ran" in window`); ran || visits.Load() != 0 {
		t.Errorf("a script ran: %t; requests to another host: %d", ran, visits.Load())
	}
}

func TestConsoleSpellsOutHiddenCharactersInAGate(t *testing.T) {
	model := scripted.Start(t, nil)
	tab := browser.Open(t, harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}}).URL)
	tab.Compose(`/call ask_user {"question": "Run \u202etxt.sh?", "choices": ["y\u200bes", "no"]}`)
	tab.Shows(".gate .plain, .gate button", `Run \u{202e}txt.sh?`, `y\u{200b}es`, "no")
	tab.Click("ask_user")
	tab.Mentions(".tool-body", `Run \u{202e}txt.sh?`)
}

func TestConsoleOnAPhone(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "wide\n\n```\n"+strings.Repeat("code ", 100)+"\n```\n\n"+strings.Repeat("w", 300))
	tab := browser.Open(t, "about:blank")
	tab.Do(chromedp.Emulate(device.Pixel2), chromedp.Navigate(s.URL))
	tab.Click("Show the sessions")
	tab.Click("wide")
	tab.Until(`$(".code").length === 2 && $(".sidebar").length === 0`)
	tab.Write("#message", "/tool")
	tab.Click("Send")
	tab.Click("Deny")
	tab.Shows(".tool-decision, .tool-status", "Denied")
	tab.Until(`$("html, .scroll, .bar, .dock").every((e) => e.scrollWidth <= screen.width)`)
}

func TestConsoleByKeyboard(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "/tool")
	tab := browser.Open(t, s.URL)
	tab.Until(`document.activeElement.id === "message" && $(".sessions a").length === 1`)
	tab.Do(chromedp.KeyEvent("i", chromedp.KeyModifiers(kb.ModifierAlt)))
	tab.Mentions(".inbox", "Approve")
	tab.Until(`$(".inbox [aria-disabled=true]").length === 0`) // A gate that has just appeared takes no press.
	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Enter))
	tab.Shows(".empty h2", "Nothing needs you")

	tab.Do(chromedp.KeyEvent(kb.ArrowDown, chromedp.KeyModifiers(kb.ModifierAlt)))
	tab.Shows(browser.Answers, "tool said: deploy ok")
	tab.Do(chromedp.KeyEvent("typed" + kb.Enter))
	tab.Shows(browser.Said, "/tool", "typed")
}

func TestConsoleKeepsItsPlaceInAChangingList(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	older := consoleSession(t, s, "older")
	tab := browser.Open(t, browser.SessionAddress(s.URL, older))
	tab.Shows(browser.Answers, "older")
	consoleSession(t, s, "newer")
	tab.Shows(".sessions .title", "newer", "older")
	tab.Until(`($(".sessions a")[1].focus(), window.link = document.activeElement)`)

	harness.Must(t, s.Call("POST", "/v1/sessions/"+older+"/input", map[string]any{"blocks": []event.Block{event.Text("/tool")}}, nil))
	tab.Shows(".sessions a:first-child :is(.title, .state)", "older", "Needs you")
	tab.Until(`document.activeElement === window.link && window.link.ariaCurrent`)
}
