package reader

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// OpenGate is a gate that waits for an answer.
type OpenGate struct {
	SessionID  uuid.UUID  `json:"session_id"`
	Title      string     `json:"title,omitzero"` // the session's
	Agent      string     `json:"agent"`
	JournalSeq uint64     `json:"journal_seq"`
	OpenedAt   time.Time  `json:"opened_at"`
	Gate       event.Gate `json:"gate"`
}

// Gates returns the open gates of all sessions, live or stored, oldest first.
func (r *Reader) Gates() ([]OpenGate, error) {
	heads, err := r.journal.Unfinished(event.SessionStream)
	if err != nil {
		return nil, err
	}
	gates := []OpenGate{}
	for _, head := range heads {
		state, err := StateOf(head)
		if err != nil {
			return nil, err
		}
		for _, gate := range state.Gates {
			switch opened, err := r.Event(head.Stream.ID, gate.Seq); {
			case err == nil:
				gates = append(gates, OpenGate{head.Stream.ID, state.Title, state.Agent, gate.Seq, opened.CreatedAt, *opened.Gate})
			case !isLost(err):
				return nil, err
			}
		}
	}
	slices.SortStableFunc(gates, func(a, b OpenGate) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return gates, nil
}

// WaitingInput is input that will run as a turn of its own.
type WaitingInput struct {
	CommandID  uuid.UUID     `json:"command_id"`
	JournalSeq uint64        `json:"journal_seq"`
	QueuedAt   time.Time     `json:"queued_at"`
	Blocks     []event.Block `json:"blocks"`
}

// Queue returns a session's waiting input, in the order in which it will run.
func (r *Reader) Queue(session uuid.UUID) ([]WaitingInput, error) {
	_, state, err := r.State(session)
	if err != nil {
		return nil, err
	}
	queue := make([]WaitingInput, len(state.Queue))
	for i, input := range state.Queue {
		if queue[i], err = r.Input(session, input); err != nil {
			return nil, err
		}
	}
	return queue, nil
}

// Input reads one entry of [State.Queue].
func (r *Reader) Input(session uuid.UUID, input Pending) (WaitingInput, error) {
	queued, err := r.Event(session, input.Seq)
	return WaitingInput{input.ID, input.Seq, queued.CreatedAt, queued.Blocks()}, err
}
