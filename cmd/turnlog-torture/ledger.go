package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// ledger is what the server has acknowledged and shown of one session.
type ledger struct {
	session    uuid.UUID
	inputs     []input
	answers    map[uuid.UUID]string // by gate, the action
	interrupts int
	deleted    bool

	rewinds  []uuid.UUID // the turns that they went back to
	kept     []string    // the inputs that no rewind has set aside
	models   []string    // one for each change of the settings
	settings settings    // the latest
	files    map[uuid.UUID][sha256.Size]byte
	copied   []turn // what a fork took from its source; it gets no input of its own

	streamed, paged sightings
}

func newLedger() *ledger {
	return &ledger{answers: map[uuid.UUID]string{}, files: map[uuid.UUID][sha256.Size]byte{}}
}

func (l *ledger) isFork() bool { return l.copied != nil }

func (l *ledger) addInput(command uuid.UUID, text string) {
	l.inputs, l.kept = append(l.inputs, input{command, text}), append(l.kept, text)
}

// outputFor is what a client tool gives at a gate.
func outputFor(gate uuid.UUID) string { return "output of " + gate.String() }

type input struct {
	command uuid.UUID
	text    string
}

type sighting struct {
	seq  uint64
	hash [sha256.Size]byte
}

func sightingOf(seq uint64, data []byte) sighting { return sighting{seq, sha256.Sum256(data)} }

// sightings are a session's events from its first on.
type sightings []sighting

func (s sightings) next() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].seq + 1
}

func decode(entry reader.Entry) (e event.Event, err error) {
	err = json.Unmarshal(entry.Event, &e)
	return e, err
}

// check compares the ledger with the journal of a session that has no work left.
func (l *ledger) check(entries []reader.Entry) (*history, error) {
	var stored sightings
	h := &history{
		answers: map[uuid.UUID]string{}, outputs: map[uuid.UUID]string{}, gates: map[uuid.UUID]uuid.UUID{},
		approved: map[uuid.UUID]bool{}, results: map[uuid.UUID]bool{},
	}
	for _, entry := range entries {
		if entry.JournalSeq < stored.next() {
			return nil, fmt.Errorf("the number %d is out of order", entry.JournalSeq)
		}
		stored = append(stored, sightingOf(entry.JournalSeq, entry.Event))
		e, err := decode(entry)
		if err == nil {
			err = h.add(&e)
		}
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", entry.JournalSeq, err)
		}
	}
	for by, seen := range map[string]sightings{"stream": l.streamed, "journal route": l.paged} {
		for i, s := range seen {
			if i >= len(stored) || stored[i] != s {
				return nil, fmt.Errorf("the %s showed an event %d that is now gone, changed or in another place", by, s.seq)
			}
		}
	}
	switch {
	case !slices.Equal(h.inputs, l.inputs):
		return nil, fmt.Errorf("its %d turns are not those of its %d acknowledged inputs, in order", len(h.inputs), len(l.inputs))
	case h.openTurn != uuid.Nil:
		return nil, fmt.Errorf("turn %s has no end", h.openTurn)
	case !maps.Equal(h.answers, l.answers):
		return nil, fmt.Errorf("it holds the answers %v, and %v were acknowledged", h.answers, l.answers)
	case !slices.Equal(h.rewinds, l.rewinds):
		return nil, fmt.Errorf("it holds rewinds to %v, and %v were acknowledged", h.rewinds, l.rewinds)
	case !slices.Equal(h.models, l.models):
		return nil, fmt.Errorf("it holds changes to the models %v, and %v were acknowledged", h.models, l.models)
	case h.files != len(l.files):
		return nil, fmt.Errorf("it holds %d files, and %d were acknowledged", h.files, len(l.files))
	case h.interrupted < l.interrupts:
		return nil, fmt.Errorf("it holds %d interrupts, and %d were acknowledged", h.interrupted, l.interrupts)
	}
	return h, nil
}

// history is what a session's events say happened.
type history struct {
	inputs               []input
	rewinds              []uuid.UUID
	models               []string
	files, clientCalls   int
	outputs              map[uuid.UUID]string // of client tools, by execution, until they are results
	openTurn             uuid.UUID
	interrupted, crashed int
	gates                map[uuid.UUID]uuid.UUID // the open ones' tool executions
	answers              map[uuid.UUID]string
	approved, results    map[uuid.UUID]bool // by tool execution
	ran                  []uuid.UUID        // the executions whose results show that the tool ran
}

func (h *history) add(e *event.Event) error {
	switch e.Type {
	case event.TurnStarted:
		if h.openTurn != uuid.Nil {
			return fmt.Errorf("turn %s has no end", h.openTurn)
		}
		h.openTurn, h.inputs = e.TurnID, append(h.inputs, input{e.Cause.CommandID, event.TextOf(e.Blocks())})
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		return h.endTurn(e)
	case event.GateOpened:
		h.gates[e.Gate.ID] = e.Gate.Subject.ToolExecutionID
	case event.GateResolved:
		execution, open := h.gates[e.GateID]
		if !open {
			return fmt.Errorf("gate %s is resolved and was not open", e.GateID)
		}
		delete(h.gates, e.GateID)
		if h.approved[execution] = e.Action == event.ActionApprove; e.Reason == event.ReasonAnswered {
			h.answers[e.GateID] = e.Action
		}
		if e.Action == event.ActionResult {
			h.outputs[execution], h.clientCalls = outputFor(e.GateID), h.clientCalls+1
		}
	case event.Rewound:
		h.rewinds = append(h.rewinds, e.TurnID)
	case event.SessionUpdated:
		if e.Settings != nil {
			h.models = append(h.models, e.Settings.Model)
		}
	case event.FileAdded:
		h.files++
	case event.StepDone:
		return h.addResults(e.Messages)
	}
	return nil
}

func (h *history) endTurn(e *event.Event) error {
	if e.TurnID != h.openTurn || len(h.gates) > 0 {
		return fmt.Errorf("turn %s ends, and is not open or has an open gate", e.TurnID)
	}
	if len(h.outputs) > 0 {
		return fmt.Errorf("turn %s ends without the results that its client gave: %v", e.TurnID, h.outputs)
	}
	h.openTurn = uuid.Nil
	switch e.Reason {
	case event.ReasonUser:
		h.interrupted++
	case event.ReasonCrash:
		h.crashed++
	}
	return nil
}

func (h *history) addResults(messages []event.Message) error {
	for _, m := range messages {
		switch id, ran := m.ToolExecutionID, event.TextOf(m.Blocks) == "deploy ok"; {
		case m.Role != event.RoleTool:
		case h.results[id]:
			return fmt.Errorf("the tool call %s has a second result", id)
		case ran && !h.approved[id]:
			return fmt.Errorf("the tool call %s ran without approval", id)
		default:
			if event.TextOf(m.Blocks) == h.outputs[id] {
				delete(h.outputs, id)
			}
			if h.results[id] = true; ran {
				h.ran = append(h.ran, id)
			}
		}
	}
	return nil
}
