//go:build e2e

package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

const (
	altKey, shiftKey = 1, 8

	atTheEnd = `$("main .scroll").every((e) => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)`
)

func paragraphs(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "Paragraph **%d**.\n\n", i)
	}
	return text.String()
}

// rendered waits until the running answer shows the last of [paragraphs] as Markdown.
func rendered(tab *browser.Tab, last int) {
	tab.T.Helper()
	tab.Until(`text(".live strong").endsWith(%s)`, fmt.Sprint("|", last))
}

func TestConsoleLeavesFinishedPartsAlone(t *testing.T) {
	s, dictate := startDictated(t)
	network := startConsoleNetwork(t, s)
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "write")))
	dictate <- "Choose me.\n\n```go\n" + strings.Repeat("wide() ", 100) + "\n```\n\n" + paragraphs(0, 2)
	rendered(tab, 1)
	tab.Until(`(getSelection().selectAllChildren($(".live p")[0]), $(".live pre")[0].scrollLeft = 200, window.copy = $(".code button")[0])`)
	const untouched = `String(getSelection()).trim() === "Choose me." && $(".step pre")[0].scrollLeft === 200`

	dictate <- paragraphs(2, 4)
	rendered(tab, 3)
	tab.Until(untouched + ` && copy.isConnected`)
	network.CloseClientConnections() // A new stream tells the answer from its start.
	dictate <- paragraphs(4, 6)
	rendered(tab, 5)
	tab.Until(untouched + ` && copy.isConnected`)
	close(dictate)
	tab.Mentions(browser.Answers, "Paragraph 3.")
	tab.Until(untouched)
}

// Typing is smooth if an answer's growth redraws only its end, and a key redraws nothing but the composer.
func TestConsoleRedrawsLittleWhileALongAnswerStreams(t *testing.T) {
	s, dictate := startDictated(t)
	tab := browser.Open(t, browser.SessionAddress(s.URL, consoleSession(t, s, "write")))
	dictate <- paragraphs(0, 1000)
	rendered(tab, 999)
	tab.Until(`(window.drawn = [], new MutationObserver((changes) => drawn.push(...changes.flatMap((c) => [c.target, ...c.addedNodes, ...c.removedNodes])))
		.observe($("main")[0], {subtree: true, childList: true, characterData: true}), window.finished = $(".live p").slice(0, -1))`)
	const rounds = 3
	for i := range rounds {
		dictate <- paragraphs(1000+i, 1001+i)
		tab.Do(chromedp.KeyEvent("abc"))
		rendered(tab, 1000+i)
	}
	holds(tab, "#message", strings.Repeat("abc", rounds))
	touched := browser.Value[[2]int](tab, `[drawn.length, finished.filter((p) => !p.isConnected || drawn.some((node) => p.contains(node))).length]`)
	if touched[0] == 0 || touched[0] > 40*rounds || touched[1] > 0 {
		t.Errorf("%d paragraphs and their keys touched %d nodes, and %d finished paragraphs", rounds, touched[0], touched[1])
	}
}

func TestConsoleFollowsAnAnswerUntilTheReaderScrolls(t *testing.T) {
	s, dictate := startDictated(t)
	session := consoleSession(t, s, "write")
	sendInput(t, s, session, "waiting")
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	dictate <- paragraphs(0, 60)
	rendered(tab, 59)
	tab.Until(atTheEnd)

	// The answer grows in the moment between the tray's shrinking and the scroll event for that.
	tab.Until(`(new MutationObserver(() => {
		$("main .scroll")[0].scrollTop;
		$(".timeline")[0].append(Object.assign(document.createElement("pre"), {textContent: "\n".repeat(9)}));
	}).observe($(".queue")[0], {childList: true}), true)`)
	tab.Click("Withdraw")
	tab.Shows(".queue li")
	dictate <- paragraphs(60, 70)
	rendered(tab, 69)
	tab.Until(atTheEnd)

	tab.Do(chromedp.MouseClickXY(700, 300))
	pressKey(tab, "PageUp", 33, 0)
	tab.Until(`$(".jump button").length`)
	// Home is pressed once the page's animated scroll has come to rest.
	tab.Until(`(async () => {
		const top = $("main .scroll")[0].scrollTop;
		for (let i = 0; i < 5; i++) await new Promise(requestAnimationFrame);
		return $("main .scroll")[0].scrollTop === top;
	})()`)
	pressKey(tab, "Home", 36, 0)
	tab.Until(`$("main .scroll")[0].scrollTop === 0`)
	dictate <- paragraphs(70, 72)
	rendered(tab, 71)
	tab.Until(`$("main .scroll")[0].scrollTop === 0`)
}

func TestConsoleKeepsTheFocusAndThePlaceInTheInbox(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	for range 12 {
		consoleSession(t, s, "/tool")
	}
	tab := browser.Open(t, s.URL+"/#/inbox")
	tab.Until(`$(".gate").length === 12 && !$("[aria-disabled]").length && ($(".gate .primary")[5].focus(), window.next = $(".gate")[6])`)
	awaitSteady(tab) // The focus scrolls the list, and until the page has heard of that, a press would find the buttons moved.
	tab.Enter()
	tab.Until(`$(".gate").length === 11 && next.contains(document.activeElement) && !document.activeElement.matches("button")`)

	tab.Until(`($("main .scroll")[0].scrollTop = 900, $(".inbox a")[6].click(), true)`)
	tab.Until(`$(".gates .gate").length === 1`)
	tab.Click("Approve")
	tab.Until(`!$(".gate").length && document.activeElement.id === "message"`)
	tab.Until(`(history.back(), true)`)
	tab.Until(`$(".inbox").length && $("main .scroll")[0].scrollTop === 900`)
}

func TestConsoleShowsTheCurrentSessionInALongList(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	for range 103 {
		harness.Must(t, s.Call("POST", "/v1/sessions", nil, nil))
	}
	var list struct {
		Sessions []struct {
			ID string `json:"session_id"`
		}
	}
	harness.Must(t, s.Call("GET", "/v1/overview?limit=200", nil, &list))
	tab := browser.Open(t, browser.SessionAddress(s.URL, list.Sessions[102].ID))
	inView := func(place int) {
		t.Helper()
		tab.Until(`$(".sessions [aria-current]").some((a) => { const r = a.getBoundingClientRect();
			return a.hash.endsWith(%s) && a.contains(document.elementFromPoint(r.x + 20, r.y + 20)); })`, list.Sessions[place].ID)
	}
	inView(102)
	tab.Click("Show more")
	tab.Until(`$(".sessions a").length === 103 && document.activeElement.matches(".sessions a")`)

	goTo(tab, "#/sessions/"+list.Sessions[99].ID)
	tab.Do(chromedp.Reload())
	inView(99)
	pressKey(tab, "ArrowDown", 40, altKey)
	inView(100)
}

func TestConsoleKeepsTheFocusInTheDrawer(t *testing.T) {
	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	tab.Do(chromedp.EmulateViewport(400, 700))
	tab.Click("Show the sessions")
	for range 10 {
		pressKey(tab, "Tab", 9, shiftKey)
		tab.Until(`document.activeElement.closest(".sidebar")`)
	}
	pressKey(tab, "Escape", 27, 0)
	tab.Until(`document.activeElement.ariaLabel === "Show the sessions"`)
}
