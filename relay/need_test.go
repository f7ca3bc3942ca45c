package relay

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// needs checks that the state and both lists agree on what the store's one relay needs.
func (tb table) needs(want any) {
	tb.a.t.Helper()
	tb.owner.ok("get_state").has("needs_owner", want)
	tb.owner.ok("list_relays").has("relays.0.needs_owner", want)
	if waiting := tb.owner.ok("list_relays", "needs_owner", true); want == nil {
		waiting.has("relays.#", 0)
	} else {
		waiting.lists("relays", "needs_owner", want)
	}
}

// told lists what the messages after a cursor said that the owner was needed for.
func (tb table) told(after any) (needs []any) {
	for _, need := range tb.owner.ok("get_messages", "after", after, "limit", 1000).each("messages", "needs_owner") {
		if need != nil {
			needs = append(needs, need)
		}
	}
	return needs
}

func TestARelaySaysWhenItNeedsItsOwner(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		tb := f.seated("max_turns", 1)
		tb.a.ok("ask_question", "to", "owner", "body", "Can wait")
		tb.a.ok("ask_question", "body", "For the other", "blocking", true)
		tb.owner.ok("pause_relay")
		tb.needs(nil)
		tb.owner.ok("resume_relay")

		tb.a.ok("ask_question", "to", "owner", "body", "?", "blocking", true)
		tb.b.ok("ask_question", "to", "owner", "body", "?", "blocking", true)
		tb.owner.ok("answer_question", "question_id", "q3", "body", "!")
		tb.needs("question")
		tb.a.ok("submit_turn", "request_id", "1", "body", "One")
		tb.b.ok("submit_turn", "request_id", "1", "body", "The last")
		f.reopen()
		tb.needs("paused")
		tb.owner.ok("resume_relay")
		tb.needs("question")
		tb.owner.ok("close_relay")
		tb.needs(nil)
		if told := tb.told(0); !sameJSON(told, []string{"question", "question", "paused"}) {
			t.Errorf("the messages say %v", told)
		}
	})
}

func TestWaitingRelaysComeInPages(t *testing.T) {
	f := newFixture(t)
	for i := range 3 {
		f.seated("title", fmt.Sprint(i)).a.ok("ask_question", "to", "owner", "body", "?", "blocking", true)
	}
	f.owner().ok("list_relays", "needs_owner", true, "limit", 2).has("more", true).lists("relays", "title", "2", "1")
	f.owner().ok("list_relays", "needs_owner", true, "limit", 2, "skip", 2).has("more", false).lists("relays", "title", "0")
}

// fill stores events until the relay has room for only so many more.
func (tb table) fill(room int) {
	f, stream := tb.a.fixture, streamOf(uuid.MustParse(tb.a.id))
	head, err := f.journal.Head(stream)
	f.must(err)
	record, err := encode(rules.Event{V: rules.Format, Type: rules.TurnPassed, TurnHolder: "a"})
	f.must(err)
	_, err = f.journal.Append(f.closing, stream, slices.Repeat([]journal.Record{record}, rules.MaxEvents-int(head.Tip)-room)...)
	f.must(err)
	f.reopen()
}

func TestAFullRelaySaysSo(t *testing.T) {
	tb := newFixture(t).seated()
	tb.fill(2)
	cursor := tb.a.ok("ask_question", "body", "One but last").at("seq")
	tb.needs(nil)
	tb.a.ok("ask_question", "body", "The last").has("question_id", "q2")
	tb.a.call("ask_question", "body", "Too many").refused(409, "LIMIT_REACHED")
	tb.needs("full")
	tb.a.ok("get_state").has("full", true, "is_my_turn", false)
	tb.owner.ok("close_relay")
	tb.needs(nil)
	if told := tb.told(cursor); !sameJSON(told, []string{"full"}) {
		t.Errorf("the messages say %v", told)
	}
}

// firstSummary is a summary as the first release stored it.
type firstSummary struct{ summary }

func (s firstSummary) Labels() []journal.Label { return nil }

func (s firstSummary) Snapshot() []byte {
	data, _ := json.Marshal(s.listing)
	return data
}

func (s firstSummary) Next(records []journal.Record) (journal.FoldState, error) {
	next, err := s.summary.Next(records)
	return firstSummary{next.(summary)}, err
}

func TestARelayOfTheFirstReleaseShowsItsNeed(t *testing.T) {
	f := newFixture(t)
	firstFold := func(snapshot []byte) (journal.FoldState, error) {
		var s firstSummary
		_ = json.Unmarshal(snapshot, &s.listing) // An empty one is that of no records.
		return s, nil
	}
	f.store.Folds = map[journal.Kind]journal.Fold{event.RelayStream: firstFold}
	f.reopen()
	tb := f.seated()
	tb.a.ok("ask_question", "to", "owner", "body", "?", "blocking", true)
	f.store.Folds = map[journal.Kind]journal.Fold{event.RelayStream: Fold}
	f.reopen()
	tb.owner.ok("list_relays").has("relays.0.needs_owner", "question", "relays.0.status", "active")
	eventually(t, "its label", func() bool { return tb.owner.ok("list_relays", "needs_owner", true).at("relays.#") == 1 })
}

func TestWhatAReadyRelayLeftOpenIsShownAndCanBeSettled(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.a.ok("raise_finding", "severity", "major", "body", "No paging")
		tb.a.ok("ask_question", "body", "Why?")
		tb.finish()
		tb.owner.ok("get_state").has("open_records", 2, "open_blockers", 0)
		tb.owner.ok("list_open_records").lists("records", "record_id", "f1", "q1").has("records.0.severity", "major", "records.0.blocking", false)
		tb.a.call("resolve_finding", "finding_id", "f1").refused(409, "SESSION_NOT_ACTIVE")
		tb.owner.ok("resolve_finding", "finding_id", "f1").has("status", "ready")
		tb.owner.ok("answer_question", "question_id", "q1", "body", "Because")
		tb.owner.ok("list_open_records").has("records.#", 0)
	})
}
