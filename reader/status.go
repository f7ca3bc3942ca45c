package reader

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Status returns a session's status, in time that does not grow with its length.
func (r *Reader) Status(session uuid.UUID) (Status, error) {
	head, state, err := r.State(session)
	if err != nil {
		return Status{}, err
	}
	status := Status{SessionID: session, State: r.phase(state), LastJournalSeq: head.LastPublic, UpdatedAt: head.Active}
	if status.State == Running || status.State == WaitingOnGate {
		if status.ActiveTurnID, err = r.turnID(session, state.OpenTurn); err != nil {
			return Status{}, err
		}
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

// turnID reads the id in a TurnStarted, and neither decodes nor copies the input beside it.
func (r *Reader) turnID(session uuid.UUID, started uint64) (id uuid.UUID, err error) {
	readErr := r.peek(session, started, func(data []byte) { err = json.Unmarshal(jsonscan.Get(data, "turn_id"), &id) })
	return id, cmp.Or(readErr, err)
}

// phase never calls a turn running whose end cannot be stored, as in a read-only copy of a crashed store.
func (r *Reader) phase(state *State) Phase {
	phase := state.Phase()
	if phase == Running && r.journal.Err() != nil {
		return Interrupted
	}
	return phase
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
	dir, branch := state.Folder()
	return Overview{
		Summary:        Row{SessionID: head.Stream.ID, State: r.phase(state), Title: state.Title, CreatedAt: state.CreatedAt, LastActiveAt: head.Active},
		Agent:          state.Agent,
		OpenGates:      len(state.Gates),
		WaitingInputs:  len(state.Queue),
		LastJournalSeq: head.LastPublic,
		Dir:            dir,
		Branch:         branch,

		WaitingForProcess: state.WaitsForProcess && r.phase(state) == Running,
	}
}

// isLost reports whether a session was deleted or is damaged, which must not fail a read across sessions.
func isLost(err error) bool {
	return errors.As(err, &SessionNotFoundError{}) || errors.Is(err, journal.ErrDamaged)
}
