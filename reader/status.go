package reader

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Phase is what a session is doing, or how its last turn ended if that was not well.
type Phase string

// The phases of a session.
const (
	Idle          Phase = "idle"
	Running       Phase = "running"
	WaitingOnGate Phase = "waiting_on_gate"
	Failed        Phase = "failed"
	Interrupted   Phase = "interrupted"
)

// Status is the body of a session's status.
type Status struct {
	SessionID      uuid.UUID `json:"session_id"`
	State          Phase     `json:"state"`
	LastJournalSeq uint64    `json:"last_journal_seq"`
	ActiveTurnID   uuid.UUID `json:"active_turn_id,omitzero"`
	WaitingGateID  uuid.UUID `json:"waiting_gate_id,omitzero"`
	LastTurn       *Entry    `json:"last_turn,omitzero"`
	LastStep       *Entry    `json:"last_step,omitzero"`
	UpdatedAt      time.Time `json:"updated_at,omitzero"`
}

// Status returns a session's status, in time that does not grow with its length.
func (r *Reader) Status(session uuid.UUID) (Status, error) {
	head, state, err := r.State(session)
	if err != nil {
		return Status{}, err
	}
	status := Status{SessionID: session, State: r.phase(state), LastJournalSeq: head.LastPublic, UpdatedAt: head.Active}
	if status.State == Running || status.State == WaitingOnGate {
		started, err := r.Event(session, state.OpenTurn)
		if err != nil {
			return Status{}, err
		}
		status.ActiveTurnID = started.TurnID
	}
	if len(state.Gates) > 0 {
		status.WaitingGateID = state.Gates[0].ID
	}
	if status.LastTurn, err = r.entry(session, state.LastTurn); err != nil {
		return Status{}, err
	}
	status.LastStep, err = r.entry(session, state.LastStep)
	return status, err
}

// phase never calls a turn running whose end cannot be stored, as in a read-only copy of a crashed store.
func (r *Reader) phase(state *State) Phase {
	phase := state.Phase()
	if phase == Running && r.journal.Err() != nil {
		return Interrupted
	}
	return phase
}

// Summary is a session's row in the list.
type Summary struct {
	SessionID    uuid.UUID `json:"session_id"`
	State        Phase     `json:"state"`
	Title        string    `json:"title,omitzero"`
	CreatedAt    time.Time `json:"created_at"`
	LastActiveAt time.Time `json:"last_active_at"`
}

// Overview is a [Summary] with the facts that the protocol's list has no room for.
type Overview struct {
	Summary
	Agent          string `json:"agent"`
	OpenGates      int    `json:"open_gates"`
	WaitingInputs  int    `json:"waiting_inputs"`
	LastJournalSeq uint64 `json:"last_journal_seq"`
}

// List returns a page of sessions, the latest active first, and whether more follow.
func (r *Reader) List(skip, limit int) (page []Overview, more bool, err error) {
	heads, more, err := r.journal.Recent(event.SessionStream, skip, limit)
	if err != nil {
		return nil, false, err
	}
	page = make([]Overview, len(heads))
	for i, head := range heads {
		state, err := StateOf(head)
		if err != nil {
			return nil, false, err
		}
		page[i] = r.overview(head, state)
	}
	return page, more, nil
}

// Overview returns one session's row in the list.
func (r *Reader) Overview(session uuid.UUID) (Overview, error) {
	head, state, err := r.State(session)
	if err != nil {
		return Overview{}, err
	}
	return r.overview(head, state), nil
}

func (r *Reader) overview(head journal.Head, state *State) Overview {
	return Overview{
		Summary:        Summary{head.Stream.ID, r.phase(state), state.Title, state.CreatedAt, head.Active},
		Agent:          state.Agent,
		OpenGates:      len(state.Gates),
		WaitingInputs:  len(state.Queue),
		LastJournalSeq: head.LastPublic,
	}
}

// isLost reports whether a session was deleted or is damaged, which must not fail a read across sessions.
func isLost(err error) bool {
	return errors.As(err, &SessionNotFoundError{}) || errors.Is(err, journal.ErrDamaged)
}
