package main

import (
	"crypto/sha256"
	"errors"
	"slices"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestChecksCanFail gives the checks each fault that they are there for.
func TestChecksCanFail(t *testing.T) {
	command, turn, gate, execution := uuid.New(), uuid.New(), uuid.New(), uuid.New()
	good := []event.Event{
		{Type: event.TurnStarted, TurnID: turn, Cause: event.Cause{CommandID: command}, Message: &event.Message{Blocks: blocks("/tool")}},
		{Type: event.GateOpened, Gate: &event.Gate{ID: gate, Subject: event.GateSubject{ToolExecutionID: execution}}},
		{Type: event.GateResolved, GateID: gate, Action: event.ActionApprove, Reason: event.ReasonAnswered},
		{Type: event.StepDone, Messages: []event.Message{{Role: event.RoleTool, ToolExecutionID: execution, Blocks: blocks("deploy ok")}}},
		{Type: event.TurnDone, TurnID: turn},
		{Type: event.GateResolved, GateID: gate, Action: event.ActionResult, Reason: event.ReasonAnswered},
		{Type: event.StepDone, Messages: []event.Message{{Role: event.RoleTool, ToolExecutionID: execution, Blocks: blocks(outputFor(gate))}}},
		{Type: event.Rewound, TurnID: turn},
		{Type: event.FileAdded},
	}
	check := func(order []int, change func(*ledger)) error {
		l := &ledger{inputs: []input{{command, "/tool"}}, answers: map[uuid.UUID]string{gate: event.ActionApprove}}
		var entries []reader.Entry
		for i, n := range order {
			data, err := event.Marshal(good[n])
			if err != nil {
				t.Fatal(err)
			}
			entries, l.streamed = append(entries, reader.Entry{JournalSeq: uint64(i + 1), Event: data}), append(l.streamed, sightingOf(uint64(i+1), data))
		}
		change(l)
		_, err := l.check(entries)
		return err
	}
	whole, unchanged := []int{0, 1, 2, 3, 4}, func(*ledger) {}
	byClient := func(l *ledger) { l.answers[gate] = event.ActionResult }
	if err := errors.Join(check(whole, unchanged), check([]int{0, 1, 5, 6, 4}, byClient)); err != nil {
		t.Fatal(err)
	}
	saved := []byte(`{"parts":[{"call":{"tool_execution_id":"` + execution.String() + `","started":true}}]}`)
	for fault, err := range map[string]error{
		"two turns for an input": check([]int{0, 1, 2, 3, 4, 0, 4}, unchanged),
		"no end":                 check([]int{0, 1, 2, 3}, unchanged),
		"two ends":               check([]int{0, 1, 2, 3, 4, 4}, unchanged),
		"two results":            check([]int{0, 1, 2, 3, 3, 4}, unchanged),
		"run before approval":    check([]int{0, 1, 3, 2, 4}, unchanged),
		"lost answer":            check([]int{0, 4}, unchanged),
		"lost input":             check(whole, func(l *ledger) { l.inputs = append(l.inputs, input{}) }),
		"lost interrupt":         check(whole, func(l *ledger) { l.interrupts++ }),
		"lost client result":     check([]int{0, 1, 5, 4}, byClient),
		"lost rewind":            check(whole, func(l *ledger) { l.rewinds = []uuid.UUID{turn} }),
		"a rewind too many":      check([]int{0, 1, 2, 3, 4, 7}, unchanged),
		"a file too many":        check([]int{0, 1, 2, 3, 4, 8}, unchanged),
		"lost settings":          check(whole, func(l *ledger) { l.models = []string{"m"} }),
		"lost event":             check(whole, func(l *ledger) { l.streamed = append(l.streamed, sighting{seq: 6}) }),
		"reused number":          check(whole, func(l *ledger) { l.paged = sightings{sightingOf(1, []byte("other"))} }),
		"skipped in the stream":  check(whole, func(l *ledger) { l.streamed = slices.Delete(l.streamed, 1, 2) }),
		"no stored start":        checkStarted([]uuid.UUID{execution}, nil),
		"two starts":             noteStarts(saved, map[uuid.UUID]bool{execution: true}),
	} {
		if err == nil {
			t.Errorf("%s went unnoticed", fault)
		}
	}
}

func TestChecksOfRewindsForksAndFilesCanFail(t *testing.T) {
	turnOf := func(texts ...string) (t turn) {
		for _, text := range texts {
			t.ID, t.Messages = uuid.New(), append(t.Messages, event.Message{Blocks: blocks(text)})
		}
		return t
	}
	a, b, again := turnOf("a", "answer"), turnOf("b"), turnOf("b")
	rewound, fork := &ledger{kept: []string{"a", "b"}, rewinds: []uuid.UUID{b.ID}}, &ledger{copied: []turn{a}}
	described := &ledger{settings: settings{"m", 3}, files: map[uuid.UUID][sha256.Size]byte{uuid.New(): sha256.Sum256([]byte("whole"))}}
	read := func(content string, err error) error {
		return described.checkFiles(func(uuid.UUID) ([]byte, error) { return []byte(content), err })
	}
	stored := func(kinds ...journal.Kind) error {
		streams := map[string]bool{}
		for i, kind := range kinds {
			streams[string([]byte{byte(kind), byte(i)})] = true
		}
		return checkStreams(streams, totals{sessions: 1, files: 1})
	}
	err := errors.Join(rewound.checkConversation([]turn{a, again}), fork.checkConversation([]turn{a}), read("whole", nil),
		described.checkSettings(`{"settings":{"model":"m"},"instructions_bytes":3}`), stored(event.SessionStream, event.FileStream))
	if err != nil {
		t.Fatal(err)
	}
	for fault, err := range map[string]error{
		"a turn is back":         rewound.checkConversation([]turn{a, b, again}),
		"the wrong one is kept":  rewound.checkConversation([]turn{a, b}),
		"too much is set aside":  rewound.checkConversation([]turn{again}),
		"a fork goes too far":    fork.checkConversation([]turn{a, b}),
		"a fork lacks an answer": fork.checkConversation([]turn{{ID: a.ID, Messages: a.Messages[:1]}}),
		"a file is cut":          read("who", nil),
		"a file is gone":         read("whole", journal.ErrNotFound),
		"lost instructions":      described.checkSettings(`{"settings":{"model":"m"}}`),
		"the rest of a fork":     stored(event.SessionStream, event.FileStream, event.SessionStream),
		"the rest of an upload":  stored(event.SessionStream, event.FileStream, event.FileStream),
		"an upload is unsettled": stored(event.SessionStream, event.FileStream, event.FileNoteStream),
	} {
		if err == nil {
			t.Errorf("%s went unnoticed", fault)
		}
	}
}
