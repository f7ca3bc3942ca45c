//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/internal/transcript/transcripttest"
)

// consoleOutline feeds a stream to the page's model, and spells the result as transcripttest.Outline does.
const consoleOutline = `import("/console/session/transcript.js").then(({ Transcript }) => {
	const stream = %s;
	const textOf = (blocks) => blocks.map((block) => block.Text ?? "").join("");
	const partLine = ({ type, Text, Thinking, name, input, answer, result }) => type !== "call" ? type + " " + (Text ?? Thinking)
		: "call " + name + JSON.stringify(input) + (answer ? " " + answer.kind + "(" + answer.action + "," + answer.by + ")" + answer.reason : "")
			+ (result ? (result.isError ? " error " : " result ") + textOf(result.blocks) : "");
	const outline = (items) => items.flatMap((item) => ({
		start: () => (item.followUp ? "follow-up" : "user " + textOf(item.blocks)),
		step: () => ["step", ...item.parts.map(partLine)],
		notice: () => "notice " + item.text,
		ending: () => item.outcome + "(" + item.why + ")",
	})[item.kind]());

	const live = new Transcript(() => {}), Running = [];
	let shown = [];
	for (const item of stream) {
		const added = item.event || item.frame ? live.append(item.frame ?? item) : live.expectRetelling();
		if (added?.kind === "rewind") shown = shown.filter(({ number }) => number < added.from);
		else if (added) shown.push({ added, number: item.journal_seq });
		Running.push(live.running?.parts.map(partLine) ?? []);
	}
	const entries = stream.filter(({ event }) => event);
	const Backwards = [1, 2, 7].map((size) => {
		const paged = new Transcript(() => {}), items = [];
		for (let end = entries.length; end > 0; end -= size) items.unshift(...paged.prepend(entries.slice(Math.max(0, end - size), end)));
		return outline(items.filter(Boolean));
	});
	return { Live: outline(shown.map(({ added }) => added)), Running, Backwards };
})`

// The page's model must agree with Go's after every frame, and also when history comes backwards in pages that cut turns apart.
func TestConsoleBuildsTheSameTranscriptAsGo(t *testing.T) {
	cases := transcripttest.Cases()
	for seed := range uint64(12) {
		cases = append(cases, transcripttest.Case{Name: fmt.Sprint("seed ", seed), Stream: transcripttest.Record(t, seed).Stream})
	}
	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	for _, c := range cases {
		page := browser.Value[struct {
			Live               []string
			Running, Backwards [][]string
		}](tab, consoleOutline, c.Stream)

		var builder transcript.Builder
		var turns []*transcript.Turn
		for i, item := range c.Stream {
			turns = transcript.Collect(turns, item.Feed(&builder))
			if want := transcripttest.OutlineStep(builder.Running()); !slices.Equal(page.Running[i], want) {
				t.Fatalf("%s: the running step after item %d:\npage %q\n  Go %q", c.Name, i, page.Running[i], want)
			}
		}
		for i, got := range append(page.Backwards, page.Live) {
			if want := transcripttest.Outline(turns); !slices.Equal(got, want) {
				t.Fatalf("%s, reading %d:\npage %q\n  Go %q", c.Name, i, got, want)
			}
		}
	}
}

func TestConsoleShowsAWarningAndAFollowUp(t *testing.T) {
	tab := browser.Open(t, startCoderServer(t).URL)
	tab.Shows(".warning", coderWarning)
	tab.Until(`!document.querySelector(".warning b")`)
	choose := func(name string) {
		tab.Until(`($("select")[0].value = %s, $("select")[0].dispatchEvent(new Event("change")))`, name)
	}
	choose("demo")
	tab.Shows(".warning")
	choose("coder")

	tab.Compose("build")
	tab.Shows(browser.Answers, "started build", "the build passed")
	tab.Mentions(".events .step ~ .follow-up", "The agent went on by itself")
	tab.Until(`$(".said").length === 1 && !document.body.textContent.includes(%s)`, transcripttest.KeptMark)

	tab.Until(`location.hash = "#/relays/new"`)
	tab.Until(`$(".field-row select").length === 2`)
	choose("coder")
	tab.Shows(".warning", coderWarning)
}

func TestConsoleOffersToRunATurnThatNeverReachedItsAgent(t *testing.T) {
	s := startCoderServer(t)
	session := s.holdTurn()
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	tab.Click("Run the waiting input")
	tab.Shows(browser.Answers, "started slow")
	tab.Until(`!text("button").includes("Run the waiting input")`)
}
