//go:build e2e

package console

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/device"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

// pressAt presses whatever is at a point. The page times such presses itself, so a busy machine cannot stretch the gap between them.
const pressAt = `const pressAt = (x, y) => document.elementFromPoint(x, y).dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1, clientX: x, clientY: y}));
	const after = (ms) => new Promise((done) => setTimeout(done, ms));
	const until = (test) => new Promise((done) => new MutationObserver(() => test() && done()).observe(document, {subtree: true, childList: true}));`

// pressAgain presses a point, and again each time that one of the gaps, in milliseconds, has passed since then.
// Its timers start before the page's own, so they fire first however late.
func pressAgain(tab *browser.Tab, x, y float64, gaps ...int) {
	tab.T.Helper()
	browser.Value[bool](tab, pressAt+`const [x, y] = %s, later = %s.map((gap) => after(gap).then(() => pressAt(x, y)));
		pressAt(x, y);
		Promise.all(later).then(() => after(50)).then(() => true)`, []float64{x, y}, gaps)
}

// awaitSteady waits until every control takes a press. The page dims one that has moved only at its next frame.
func awaitSteady(tab *browser.Tab) {
	tab.T.Helper()
	tab.Until(`new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame)).then(() => !$("[aria-disabled]").length)`)
}

func wantRequests(tab *browser.Tab, part string, want int) {
	tab.T.Helper()
	if got := tab.Asked(part); len(got) != want {
		tab.T.Fatalf("the page asked for %q, want %d such requests", got, want)
	}
}

func TestConsoleRunsNothingInPlaceOfASettledGate(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	first := consoleSession(t, s, "/tool")
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Mentions(".gate", "Approve")
	consoleSession(t, s, "/tool")
	tab.Until(`$(".gate").length === 2`)

	// One press comes when the count falls, and one when the second card has moved up.
	x, y := tab.Find("Approve")
	browser.Value[bool](tab, pressAt+`const [x, y] = %s;
		until(() => (window.told = text(".inbox")).includes("Settled elsewhere. Denied.")).then(() => window.explained = true);
		until(() => document.title.startsWith("(1)")).then(() => pressAt(x, y));
		until(() => $(".gate").length === 1).then(() => after(300)).then(() => (pressAt(x, y), after(50))).then(() => window.pressed = true);
		true`, []float64{x, y})
	var status struct {
		Gate string `json:"waiting_gate_id"`
	}
	harness.Must(t, s.Call("GET", "/v1/sessions/"+first+"/status", nil, &status))
	harness.Must(t, s.Call("POST", "/v1/sessions/"+first+"/gates/"+status.Gate, map[string]string{"action": "Deny"}, nil))
	tab.Until(`window.pressed`)
	wantRequests(tab, "/gates/", 0)
	tab.Until(`window.explained`)

	tab.Click("Approve")
	tab.Shows(".empty h2", "Nothing needs you")
}

func TestConsoleApprovesNothingThatHasJustAppeared(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Shows(".empty h2", "Nothing needs you")
	browser.Value[bool](tab, pressAt+`until(() => $(".gate").length).then(() => {
		const { x, y } = $(".gate .primary")[0].getBoundingClientRect();
		pressAt(x + 9, y + 9);
		return after(50);
	}).then(() => window.pressed = true); true`)
	consoleSession(t, s, "/tool")
	tab.Until(`window.pressed`)
	wantRequests(tab, "/gates/", 0)
	tab.Click("Approve")
	tab.Shows(".empty h2", "Nothing needs you")
}

func TestConsoleApprovesOnceForTwoTaps(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "/tool")
	consoleSession(t, s, "/tool")
	tab := browser.Open(t, "about:blank")
	tab.Do(chromedp.Emulate(device.Pixel2), chromedp.Navigate(s.URL+"/#/inbox"))
	tab.Until(`$(".gate").length === 2`)
	x, y := tab.Find("Approve")
	pressAgain(tab, x, y, 700)
	wantRequests(tab, "/gates/", 1)
	tab.Until(`$(".gate").length === 1`)
}

func TestConsoleApprovesNothingUnderTheDrawer(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "/tool")
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Do(chromedp.EmulateViewport(400, 700))
	x, y := tab.Find("Approve")
	tab.Click("Show the sessions")
	tab.Until(`($(".places a")[1].style.cssText = "position: fixed; inset: 0", true)`) // so that the inbox's link lies over the button
	pressAgain(tab, x, y, 300)
	tab.Shows(".sidebar")
	wantRequests(tab, "/gates/", 0)
}

func TestConsoleWithdrawsOnceForADoubleClick(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	session := consoleSession(t, s, "/slow 100000")
	sendInput(t, s, session, "one")
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	x, y := tab.Find("Withdraw") // The tray grows upwards, so this is where the last one will be.
	sendInput(t, s, session, "two")
	tab.Shows(".queue .tray-text", "one", "two")
	awaitSteady(tab)
	pressAgain(tab, x, y, 150, 450, 800)
	wantRequests(tab, "/queue/", 1)
	tab.Shows(".queue .tray-text", "one")
}

func TestConsoleStopsOneTurnForADoubleClick(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	session := consoleSession(t, s, "/slow 100000")
	sendInput(t, s, session, "/slow 99999")
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	x, y := tab.Find("Stop")
	pressAgain(tab, x, y, 150, 450, 800)
	wantRequests(tab, "/interrupt", 1)
	wantRequests(tab, "/interrupt?turn_id=", 1)
	tab.Shows(browser.Said, "/slow 100000", "/slow 99999")
	tab.Shows(".notice", "Stopped.")
	tab.Click("Stop")
	tab.Shows(".notice", "Stopped.", "Stopped.")
}

func TestConsoleShowsTheAnswerThatIsOnItsWay(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	consoleSession(t, s, "/tool")
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Mentions(".gate", "Approve")
	s.Kill()
	tab.Click("Approve")
	goTo(tab, "#/nowhere")
	tab.Shows("h1", "Not found")
	goTo(tab, "#/inbox")
	tab.Shows(".gate :is(button, .fate)", "Approving…")
	harness.Must(t, s.Restart())
	tab.Shows(".empty h2", "Nothing needs you")
}
