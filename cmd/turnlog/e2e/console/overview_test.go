//go:build e2e

package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/journal/event"
)

// say sends input, and waits until the session has answered all that it was sent.
func (f *fleet) say(session string, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		harness.Must(f.t, f.Call("POST", "/v1/sessions/"+session+"/input", object{"blocks": []event.Block{event.Text(text)}}, nil))
	}
	harness.Eventually(f.t, "the session rests", func() bool {
		var status struct{ State string }
		return f.Call("GET", "/v1/sessions/"+session+"/status", nil, &status) == nil && status.State != "running"
	})
}

// awaitIndex waits until a word is found.
func (f *fleet) awaitIndex(word string) {
	f.t.Helper()
	harness.Eventually(f.t, "the word is found", func() bool {
		var found struct{ Hits []any }
		return f.Call("GET", "/v1/search?q="+word, nil, &found) == nil && len(found.Hits) > 0
	})
}

// approveAll answers a session's gates until its turn has ended.
func (f *fleet) approveAll(session string) {
	f.t.Helper()
	harness.Eventually(f.t, "the turn ends", func() bool {
		var status struct {
			State string
			Gate  string `json:"waiting_gate_id"`
		}
		harness.Must(f.t, f.Call("GET", "/v1/sessions/"+session+"/status", nil, &status))
		if status.State == "waiting_on_gate" {
			harness.Must(f.t, f.Call("POST", "/v1/sessions/"+session+"/gates/"+status.Gate, object{"action": "Approve"}, nil))
		}
		return status.State == "idle"
	})
}

func TestConsoleSearchOpensAtTheHit(t *testing.T) {
	f := startFleet(t, harness.Options{})
	session := f.start("demo", "A long talk", nil)
	fill := func(from int) {
		var texts []string
		for i := range 40 {
			texts = append(texts, fmt.Sprint("message ", from+i))
		}
		f.say(session, texts...)
	}
	fill(0)
	f.say(session, strings.Repeat("filler\n\n", 60)+"😀 the <b> Quokka sleeps")
	fill(40)
	fill(80)
	f.awaitIndex("quokka")

	tab := browser.Open(t, f.URL)
	tab.Click("Search")
	tab.Write("[name=q]", "quokka")
	tab.Until(`text(".results mark").startsWith("Quokka") && text(".results .snippet").includes("😀 the <b> Quokka sleeps")`)
	tab.Do(chromedp.KeyEvent(kb.ArrowDown))
	tab.Enter()
	tab.Until(`((range) => {
		const { x, y, height } = range.getBoundingClientRect();
		return String(range) === "Quokka" && document.elementFromPoint(x + 2, y + height / 2).closest(".found");
	})([...CSS.highlights.get("found")][0])`)
	if said := browser.Value[string](tab, `text(%s)`, browser.Said); strings.Contains(said, "message 119") || len(tab.Asked("/events")) > 0 {
		t.Error("the page read on to the session's end")
	}

	tab.Until(`($(".later button")[0]?.click(), $(".later").length === 0)`)
	tab.Compose("and now")
	tab.Until(`text(%s).endsWith(%s + Array.from({ length: 80 }, (_, i) => "|message " + (40 + i)).join("") + "|and now")`, browser.Answers, "Quokka sleeps")

	tab.Until(`(history.back(), true)`)
	tab.Until(`$("[name=q]")[0].value === "quokka" && $(".results mark").length > 0`)
}

func TestConsoleFiltersSessions(t *testing.T) {
	f := startFleet(t, harness.Options{Args: []string{"--no-search"}})
	f.say(f.start("demo", "/fail", object{"owner": "bob & co"}))
	f.say(f.start("demo", "shelved", nil))
	f.say(f.start("graph", "remote", nil))
	tab := browser.Open(t, f.URL)
	tab.Click("shelved")
	tab.Shows("h1", "shelved")
	tab.Click("More")
	tab.Click("Archive")
	tab.Mentions(".bar", "Archived")
	tab.Click("All sessions")
	tab.Shows(".results b", "remote", "/fail")
	tab.Until(`$("[name=q]").length === 0`)

	for _, filter := range [][3]string{{"state", "failed", "/fail"}, {"agent", "graph", "remote"}, {"archived", "true", "shelved"}} {
		choose(tab, "[name="+filter[0]+"]", filter[1])
		tab.Shows(".results b", filter[2])
		choose(tab, "[name="+filter[0]+"]", "")
	}
	tab.Write("[name=owner]", "bob & co")
	tab.Shows(".results b", "/fail")
	tab.Do(chromedp.Reload())
	tab.Shows(".results b, .results bdi", "/fail", "bob & co")
}

func TestConsoleShowsActivityAndUsage(t *testing.T) {
	f := startFleet(t, harness.Options{})
	first := f.start("coder", "Fix it", nil)
	f.approveAll(first)
	f.say(first, "Again")
	tab := browser.Open(t, f.URL+"/#/activity")
	tab.Shows(`[aria-label="Waiting for you"] a > :not(.detail)`, "Fix it", "12K tokens · $0.25", "Edit retry.go")

	thinker := f.start("coder", "Think", nil)
	tab.Shows(`[aria-label="Working"] .doing`, "Find where requests give up (0 of 3 done)")
	tab.Shows(".tiles dd", "1", "1", "0", "$0.25")
	f.approveAll(first)
	harness.Must(t, f.Call("DELETE", "/v1/sessions/"+thinker, nil, nil))
	tab.Shows(".calm, .group h2, .spent", "No session is working now.", "Last to finish", "24K tokens · $0.50")

	f.say(f.start("demo", "free", nil))
	tab.Click("Usage")
	tab.Shows(".tiles dd", "$0.50", "22K", "2K", "3")
	tab.Shows("tbody :is(th, td:last-child)", "coder", "$0.50", "demo", "Unknown")
	tab.Until(`$(".chart-bars i").length === 30 && $(".chart-bars i").reduce((sum, bar) => sum + bar.offsetHeight, 0) > 150`)
	choose(tab, "[name=days]", "7")
	choose(tab, "[name=by]", "session")
	tab.Shows("tbody a", "Fix it", "free")
	tab.Until(`$(".chart-bars i").length === 7 && ($(".chart-bars")[0].focus(), true)`)
	tab.Do(chromedp.KeyEvent(kb.Home))
	tab.Shows(".chart-reading b", "$0.00")
}
