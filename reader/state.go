package reader

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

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
	Allowed []string  // tools that are approved for good, and entries that only AllowedCommands reads

	Owner    string
	Name     string // the caller's own id for the session
	Metadata map[string]string
	Archived bool
	Files    int32 // uploaded so far

	WaitsForProcess bool // the open turn does, or did when the server stopped

	revised  *revisions // nil if there are none, since every idle session holds a State
	reported *reports   // likewise
	spent    *spending  // likewise

	mark event.Type // how LastTurn ended or, if that is later, how far a held turn has come
}

// revisions are what settings, rewinds and folders have made of a session. States share them, so they never change in place.
type revisions struct {
	settings     settingsAt // for the next turn
	turnSettings settingsAt // of the open turn
	setAside     []span     // by rewinds, oldest first
	folder       folder
}

func (s *State) revisions() revisions {
	if s.revised == nil {
		return revisions{}
	}
	return *s.revised
}

func (s *State) revise(change func(*revisions)) {
	r := s.revisions()
	change(&r)
	if s.revised = &r; r.settings == (settingsAt{}) && len(r.setAside) == 0 && r.folder == (folder{}) {
		s.revised = nil
	}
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
	case s.mark == event.TurnParked:
		return Idle // like any stored session whose input waits
	case s.OpenTurn != 0:
		return Running
	case s.mark == event.TurnFailed:
		return Failed
	case s.mark == event.TurnInterrupted:
		return Interrupted
	}
	return Idle
}

// Unfinished reports whether the session has an open turn or waiting input.
func (s *State) Unfinished() bool { return s.OpenTurn != 0 || len(s.Queue) > 0 }

// Held reports whether the open turn's input has yet to reach its agent.
func (s *State) Held() bool { return s.mark == event.TurnHeld || s.mark == event.TurnParked }

// AnswersHeld reports whether the open turn has gates, open or not, whose answers have yet to reach its remote agent.
func (s *State) AnswersHeld() bool { return s.mark == event.AnswersHeld }

func isPending(pending []Pending, id uuid.UUID) bool {
	return slices.ContainsFunc(pending, func(p Pending) bool { return p.ID == id })
}

// with and without return a new slice, as earlier states share the old one.
func with[T any](list []T, item T) []T { return append(slices.Clip(list), item) }

func without(pending []Pending, id uuid.UUID) []Pending {
	return slices.DeleteFunc(slices.Clone(pending), func(p Pending) bool { return p.ID == id })
}
