package main

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/goleak"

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
	if err := check(whole, unchanged); err != nil {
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
