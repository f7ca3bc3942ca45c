//go:build e2e

package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// consoleStore makes a data folder with one session of finished turns, three events
// each. Their numbers have wide holes, and end at 2^52, the highest that can be imported.
func consoleStore(t *testing.T, turns int) (data, session string) {
	events := []event.Event{{Type: event.SessionStarted}, {Type: event.LoopStarted, LoopID: uuid.New(), AgentName: "demo"}}
	for i := range turns {
		turn, blocks := uuid.New(), []event.Block{event.Text(fmt.Sprint("turn ", i))}
		events = append(events,
			event.Event{Type: event.TurnStarted, TurnID: turn, Message: &event.Message{Role: event.RoleUser, Blocks: blocks}},
			event.Event{Type: event.StepDone, TurnID: turn, Messages: []event.Message{{Role: event.RoleAssistant, Blocks: blocks}}},
			event.Event{Type: event.TurnDone, TurnID: turn})
	}
	data, id := t.TempDir(), uuid.New()
	j, err := journal.Open(data, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	harness.Must(t, err)
	_, err = j.Import(reader.Stream(id), func(yield func(journal.Record, error) bool) {
		for i, e := range events {
			e.V, e.SessionID, e.EventID, e.CreatedAt = 1, id, uuid.New(), time.Now()
			encoded, err := event.Marshal(&e)
			if !yield(journal.Record{Seq: 1<<52 - uint64(len(events)-1-i)<<33, Time: e.CreatedAt, Tag: e.Type.Tag(), Data: encoded}, err) {
				return
			}
		}
	})
	harness.Must(t, err)
	harness.Must(t, j.Close())
	return data, id.String()
}

// showsLastTurns checks that the page has the last of a consoleStore's turns, each once and in order.
func showsLastTurns(b *browser.Tab, turns int) {
	b.T.Helper()
	said := strings.Split(browser.Value[string](b, `text(%s)`, browser.Said), "|")
	for i, text := range said {
		if want := fmt.Sprint("turn ", turns-len(said)+i); text != want {
			b.T.Fatalf("message %d is %q, want %q", i, text, want)
		}
	}
}

func TestConsoleOpensALongSessionAtItsEnd(t *testing.T) {
	const turns = 3334 // over 10,000 events
	data, session := consoleStore(t, turns)
	tab := browser.Open(t, browser.SessionAddress(harness.Start(t, harness.Options{Data: data}).URL, session))
	tab.Until(`$(%s).slice(-1).some((e) => e.innerText === %s && e.getBoundingClientRect().bottom < innerHeight)`, browser.Answers, fmt.Sprint("turn ", turns-1))

	fetched := browser.Value[int](tab, `performance.getEntriesByType("resource").filter((r) => r.name.includes("/v1/")).reduce((sum, r) => sum + r.decodedBodySize, 0)`)
	if pages := tab.Asked("/history?"); len(pages) != 1 || fetched == 0 || fetched > 128<<10 {
		t.Errorf("opening fetched %d bytes and the pages %q, want one page and at most 128 KiB", fetched, pages)
	}

	tab.Until(`($(".scroll")[0].scrollTop = 0, $(".said").length > 120)`)
	showsLastTurns(tab, turns)
	tab.Compose(fmt.Sprint("turn ", turns))
	tab.Mentions(browser.Answers, fmt.Sprint("turn ", turns))
	showsLastTurns(tab, turns+1)
}

func TestConsoleAsksForASessionAndItsHistoryTogether(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	network.stall("overview")
	tab := browser.Open(t, browser.SessionAddress(network.URL, consoleSession(t, s, "hello")))
	harness.Eventually(t, "a request for the history", func() bool { return len(tab.Asked("/history?")) > 0 })
}

func TestConsoleOnAReadOnlyServer(t *testing.T) {
	const turns = 120
	data, session := consoleStore(t, turns)
	tab := browser.Open(t, browser.SessionAddress(harness.Start(t, harness.Options{Data: data, Args: []string{"--read-only"}}).URL, session))
	tab.Until(`($(".scroll")[0].scrollTop = 0, $(".said").length === %s)`, turns)
	showsLastTurns(tab, turns)
	tab.Shows(".who", "Read-only server")
	tab.Shows("#message, .earlier, .toast, .connection:not(:empty)")

	tab.Do(chromedp.Evaluate[chromedp.Void](`location.hash = "#/sessions/` + uuid.NewString() + `"`))
	tab.Shows(".empty h2", "No such session")
}
