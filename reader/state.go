package reader

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const maxTitleRunes = 80

// State is the one fold of a session's records, shared by the live session, the
// reader and recovery. It points at records instead of copying them, so it stays
// small, and most records are folded by their tag alone. It must not be modified.
type State struct {
	Agent     string
	LoopID    uuid.UUID
	Title     string
	CreatedAt time.Time
	Turns     int // started so far

	OpenTurn uint64 // the TurnStarted of the turn that has not ended, or 0
	LastTurn uint64 // the end event of the last turn that has
	LastStep uint64
	Memo     uint64

	Queue   []Pending // InputQueued events, by command id, oldest first
	Gates   []Pending // GateOpened events, by gate id, oldest first
	Allowed []string  // tools that are approved for good

	lastEnd event.Type // of LastTurn
}

// Pending is an event that waits for another to settle it.
type Pending struct {
	Seq uint64
	ID  uuid.UUID
}

// Stream names a session's stream in the journal.
func Stream(session uuid.UUID) journal.Stream {
	return journal.Stream{Kind: event.SessionStream, ID: session}
}

// StateOf returns the state in the head of a session's stream.
func StateOf(head journal.Head) (*State, error) {
	state, ok := head.Summary.(*State)
	if !ok {
		return nil, errors.New("the journal was opened without reader.Fold for its sessions")
	}
	return state, nil
}

// Phase is the state that a status reports.
func (s *State) Phase() Phase {
	switch {
	case len(s.Gates) > 0:
		return WaitingOnGate
	case s.OpenTurn != 0:
		return Running
	case s.lastEnd == event.TurnFailed:
		return Failed
	case s.lastEnd == event.TurnInterrupted:
		return Interrupted
	}
	return Idle
}

// Unfinished reports whether the session has an open turn or waiting input.
func (s *State) Unfinished() bool { return s.OpenTurn != 0 || len(s.Queue) > 0 }

// Next returns the state after records.
func (s *State) Next(records []journal.Record) (journal.Summary, error) {
	next := *s
	for _, r := range records {
		if err := next.apply(r); err != nil {
			return nil, fmt.Errorf("record %d: %w", r.Seq, err)
		}
	}
	return &next, nil
}

// apply shares its slices with earlier states, so it replaces them instead of changing them.
func (s *State) apply(r journal.Record) error {
	switch t := event.TypeOf(r.Tag); t {
	case event.StepDone:
		s.LastStep = r.Seq
	case event.MemoSaved:
		s.Memo = r.Seq
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		s.OpenTurn, s.Gates = 0, nil
		s.LastTurn, s.lastEnd = r.Seq, t
	case event.TurnStarted:
		s.OpenTurn = r.Seq
		s.Turns++
		if s.Title == "" || len(s.Queue) > 0 {
			return s.applyFields(t, r)
		}
	case event.SessionStarted, event.LoopStarted, event.InputQueued, event.InputCancelled, event.GateOpened, event.GateResolved:
		return s.applyFields(t, r)
	}
	return nil
}

func (s *State) applyFields(t event.Type, r journal.Record) error {
	var e event.Event
	if err := json.Unmarshal(r.Data, &e); err != nil {
		return err
	}
	switch t {
	case event.SessionStarted:
		s.CreatedAt = e.CreatedAt.UTC()
	case event.LoopStarted:
		s.Agent, s.LoopID = e.AgentName, e.LoopID
	case event.TurnStarted:
		s.Queue = without(s.Queue, e.Cause.CommandID)
		if s.Title == "" {
			s.Title = titleOf(e.Blocks())
		}
	case event.InputQueued:
		s.Queue = append(slices.Clip(s.Queue), Pending{r.Seq, e.Cause.CommandID})
	case event.InputCancelled:
		s.Queue = without(s.Queue, e.Cause.CommandID)
	case event.GateOpened:
		if e.Gate == nil || s.OpenTurn == 0 {
			return errors.New("GateOpened needs a gate and an open turn")
		}
		s.Gates = append(slices.Clip(s.Gates), Pending{r.Seq, e.Gate.ID})
	case event.GateResolved:
		s.Gates = without(s.Gates, e.GateID)
		if e.Action == event.ActionApproveAlways && !slices.Contains(s.Allowed, e.ToolName) {
			s.Allowed = append(slices.Clip(s.Allowed), e.ToolName)
		}
	}
	return nil
}

func without(pending []Pending, id uuid.UUID) []Pending {
	return slices.DeleteFunc(slices.Clone(pending), func(p Pending) bool { return p.ID == id })
}

// titleOf is the first line of text that is not blank, cut to maxTitleRunes.
func titleOf(blocks []event.Block) string {
	text := strings.TrimSpace(strings.TrimPrefix(event.TextOf(blocks), "\ufeff"))
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		text = strings.TrimSpace(text[:end])
	}
	return fmt.Sprintf("%.*s", maxTitleRunes, text)
}
