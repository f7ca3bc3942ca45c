//go:build e2e

package e2e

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
	"github.com/turnlog/turnlog/journal/event"
)

const (
	consoleToken = "console-test-token-0123456789"

	// What the user said, and what the agent has finished saying.
	consoleSaid    = ".said .bubble"
	consoleAnswers = ".events .step > .prose"
)

// consoleSession creates a session that starts with text, and returns its id.
func consoleSession(t *testing.T, s *harness.Server, text string) string {
	t.Helper()
	var created struct {
		SessionID string `json:"session_id"`
	}
	harness.Must(t, s.Call("POST", "/v1/sessions", map[string]any{"blocks": []event.Block{event.Text(text)}}, &created))
	return created.SessionID
}

func consoleAddress(base, session string) string { return base + "/#/sessions/" + session }

func TestConsoleSignsInAndChats(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	tab := openBrowser(t, s.URL)
	tab.signIn("wrong")
	tab.mentions(".problem", "does not know this token")
	tab.signIn(consoleToken)

	tab.say("hello **there**")
	tab.shows(consoleAnswers+" strong", "there")
	tab.shows(".sessions .title", "hello **there**")
	tab.shows(".sessions .detail > *", "Idle", "demo")

	tab.say("/ask")
	tab.click("blue")
	tab.shows(consoleAnswers, "hello there", "tool said: blue")
	tab.say("/fail")
	tab.shows(".notice", "The demo agent failed, as asked.")
	tab.shows(".bar .state", "Failed")

	if kept := browserValue[string](tab, `document.cookie + JSON.stringify([localStorage, sessionStorage])`); strings.Contains(kept, consoleToken) || strings.Contains(kept, "turnlog_") {
		t.Errorf("scripts can read the sign-in: %s", kept)
	}
	if urls := tab.asked(consoleToken); len(urls) > 0 {
		t.Errorf("the token is in %q", urls)
	}
	if all, own := tab.asked(""), tab.asked(s.URL+"/"); len(own) == 0 || len(all) != len(own) {
		t.Errorf("the page asked for %q, want only its own server", all)
	}

	tab.click("Delete the session")
	tab.click("Delete")
	tab.shows(".sessions .footnote", "No sessions yet.")
	tab.click("Sign out")
	tab.shows("h1", "Sign in")
}

func TestConsoleWithALimitedToken(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	session := consoleSession(t, s, "/tool")
	consoleSession(t, s, "another session")
	var created struct{ Token string }
	harness.Must(t, s.Call("POST", "/v1/tokens", map[string]string{"name": "guest", "scope": "read", "session_id": session}, &created))

	tab := openBrowser(t, consoleAddress(s.URL, session))
	tab.signIn(created.Token)
	tab.mentions(".gate", "Answering needs write access")
	tab.shows(".sessions .title", "/tool")
	tab.until(`$("#message, .gate button").length === 0`)

	harness.Must(t, s.Call("DELETE", "/v1/tokens/guest", nil, nil))
	tab.shows("h1", "Sign in")
}

func TestConsoleInbox(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	stored := consoleSession(t, s, "/tool")
	tab := openBrowser(t, s.URL+"/#/inbox")
	tab.signIn(consoleToken)
	tab.until(`document.title === "(1) Inbox · Turnlog"`)

	harness.Must(t, s.Restart())
	consoleSession(t, s, "/ask")
	tab.until(`document.title === "(2) Inbox · Turnlog"`)
	tab.shows(".inbox .gate dd", "staging")
	tab.click("Approve")
	tab.until(`document.title === "(1) Inbox · Turnlog"`)
	tab.click("red")
	tab.shows(".empty h2", "Nothing needs you")
	tab.until(`document.title === "Inbox · Turnlog"`)

	tab.do(chromedp.Evaluate[chromedp.Void](`location.hash = "#/sessions/` + stored + `"`))
	tab.shows(consoleAnswers, "tool said: deploy ok")
	tab.mentions(".tool-decision", "Approved by ")
	tab.click("deploy")
	tab.shows(".tool-body pre", "staging", "deploy ok")
}

func TestConsoleWithdrawsAndStops(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := openBrowser(t, consoleAddress(s.URL, consoleSession(t, s, "/slow 100000")))
	tab.say("never mind")
	tab.say("afterwards")
	tab.shows(".queue .tray-text", "never mind", "afterwards")
	tab.click("Withdraw")
	tab.shows(".queue .tray-text", "afterwards")
	tab.click("Stop")
	tab.shows(consoleSaid, "/slow 100000", "afterwards")
	tab.shows(".notice", "Stopped.")
	tab.shows(".queue li, .stop")
}

func TestConsoleKeepsARefusedMessage(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--max-body-bytes", "2048"}})
	tab := openBrowser(t, s.URL)
	long := strings.Repeat("x", 3000)
	tab.say(long)
	tab.mentions(".refused", "Not sent")
	tab.do(chromedp.Reload())
	tab.click("Edit")
	tab.until(`$("#message")[0].value === %s`, long)
}

func TestConsoleShowsImages(t *testing.T) {
	var picture bytes.Buffer
	harness.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 37, 20))))
	path := filepath.Join(t.TempDir(), "picture.png")
	harness.Must(t, os.WriteFile(path, picture.Bytes(), 0o600))

	tab := openBrowser(t, harness.Start(t, harness.Options{}).URL)
	tab.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}))
	tab.until(`$(".previews img").length === 1`)
	tab.say("look")
	tab.until(`$(".said img")[0].naturalWidth === 37`)
}

func TestConsoleFoldsThinking(t *testing.T) {
	model := startModel(t, nil)
	tab := openBrowser(t, harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}}).URL)
	tab.say("/think Let me see.\n/stall")
	tab.shows(".live .step .prose", "waiting")
	tab.click("Thinking")
	tab.click("Stop")
	tab.shows(".events .fold .prose", "Let me see.")
	tab.do(chromedp.Reload())
	tab.shows(".events .fold :is(summary, .prose)", "Thinking")
}

func TestConsoleWithoutSharedWorkers(t *testing.T) {
	tab := openBrowser(t, "about:blank")
	_, err := chromedp.Call(tab.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "delete window.SharedWorker"})
	harness.Must(t, err)
	tab.do(chromedp.Navigate(harness.Start(t, harness.Options{}).URL))
	tab.say("/slow 100000")
	tab.counted(".live .step", 10)
	tab.shows(".sessions .state", "Working")
	tab.until(`!window.SharedWorker`)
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
	tab := openBrowser(t, s.URL)
	tab.say(hostile)
	tab.shows(consoleAnswers+" strong", "rendered")
	tab.shows(consoleSaid, hostile)
	tab.shows("h1, .sessions .title", `<img src=x onerror="window.ran=1">`, `<img src=x onerror="window.ran=1">`)
	tab.mentions(consoleAnswers, "<script>window.ran = 1</script>")
	tab.shows(".prose a[href]", "Image: tracker", "fine")
	tab.click("plain")
	tab.click("encoded")
	tab.until(`!document.querySelector(".shell :is(script, iframe, style, [onerror], [onmouseover], img:not(.brand img))")`)

	// Even markup that reached the page would be stopped, by the policy.
	tab.until(`new Promise((done) => {
		const stopped = new Set();
		addEventListener("securitypolicyviolation", (e) => stopped.add(e.effectiveDirective).size === 3 && done(true));
		document.body.insertAdjacentHTML("beforeend", '<img onerror="window.ran=1" src="' + %s + '">');
		fetch(%s).catch(() => {});
	})`, elsewhere.URL+"/image", elsewhere.URL+"/fetch")
	if ran := browserValue[bool](tab, `"ran" in window`); ran || visits.Load() != 0 {
		t.Errorf("a script ran: %t; requests to another host: %d", ran, visits.Load())
	}
}

func TestConsoleSpellsOutHiddenCharactersInAGate(t *testing.T) {
	model := startModel(t, nil)
	tab := openBrowser(t, harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}}).URL)
	tab.say(`/call ask_user {"question": "Run \u202etxt.sh?", "choices": ["y\u200bes", "no"]}`)
	tab.shows(".gate .plain, .gate button", `Run \u{202e}txt.sh?`, `y\u{200b}es`, "no")
	tab.click("ask_user")
	tab.mentions(".tool-body", `Run \u{202e}txt.sh?`)
}

func TestConsoleOnAPhone(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "wide\n\n```\n"+strings.Repeat("code ", 100)+"\n```\n\n"+strings.Repeat("w", 300))
	tab := openBrowser(t, "about:blank")
	tab.do(chromedp.Emulate(device.Pixel2), chromedp.Navigate(s.URL))
	tab.click("Show the sessions")
	tab.click("wide")
	tab.until(`$(".code").length === 1 && $(".sidebar").length === 0`)
	tab.write("#message", "/tool")
	tab.click("Send")
	tab.click("Deny")
	tab.shows(".tool-decision, .tool-status", "Denied", "Failed")
	tab.until(`$("html, .scroll, .bar, .dock").every((e) => e.scrollWidth <= screen.width)`)
}

func TestConsoleByKeyboard(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "/tool")
	tab := openBrowser(t, s.URL)
	tab.until(`document.activeElement.id === "message" && $(".sessions a").length === 1`)
	tab.do(chromedp.KeyEvent("i", chromedp.KeyModifiers(kb.ModifierAlt)))
	tab.mentions(".inbox", "Approve")
	tab.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Enter))
	tab.shows(".empty h2", "Nothing needs you")

	tab.do(chromedp.KeyEvent(kb.ArrowDown, chromedp.KeyModifiers(kb.ModifierAlt)))
	tab.shows(consoleAnswers, "tool said: deploy ok")
	tab.do(chromedp.KeyEvent("typed" + kb.Enter))
	tab.shows(consoleSaid, "/tool", "typed")
}

func TestConsoleKeepsItsPlaceInAChangingList(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	older := consoleSession(t, s, "older")
	tab := openBrowser(t, consoleAddress(s.URL, older))
	tab.shows(consoleAnswers, "older")
	consoleSession(t, s, "newer")
	tab.shows(".sessions .title", "newer", "older")
	tab.until(`($(".sessions a")[1].focus(), window.link = document.activeElement)`)

	harness.Must(t, s.Call("POST", "/v1/sessions/"+older+"/input", map[string]any{"blocks": []event.Block{event.Text("/tool")}}, nil))
	tab.shows(".sessions a:first-child :is(.title, .state)", "older", "Needs you")
	tab.until(`document.activeElement === window.link && window.link.ariaCurrent`)
}
