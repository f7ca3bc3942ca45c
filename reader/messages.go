package reader

import (
	"errors"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

// ErrTurnNotFound says that a session has no such turn, or that a rewind has set it aside.
var ErrTurnNotFound = errors.New("the conversation has no such turn")

// Messages yields the conversation as it stood when reading began, the newest turn first, and ends after
// an error. It starts with the turn before the one named, or for [uuid.Nil] with the last.
func (r *Reader) Messages(session, before uuid.UUID) iter.Seq2[view.Turn, error] {
	return func(yield func(view.Turn, error) bool) {
		past, phase, err := r.pastBefore(session, before)
		if err != nil {
			yield(view.Turn{}, err)
			return
		}
		for turn, err := range past.Turns() {
			if err != nil {
				yield(view.Turn{}, named(session, err))
				return
			}
			if !yield(viewOfTurn(turn, phase), nil) {
				return
			}
		}
	}
}

// pastBefore returns a session's history up to a turn, or else up to now, and its phase now.
func (r *Reader) pastBefore(session, turn uuid.UUID) (history.Session, Phase, error) {
	head, state, err := r.State(session)
	if err != nil {
		return history.Session{}, "", err
	}
	past := history.Session{Journal: r.journal, Stream: Stream(session), Before: head.Tip + 1}
	if turn != uuid.Nil {
		past.Before, err = past.FindTurn(head.Tip, turn)
		if err == nil && (past.Before == 0 || state.SetAsideFrom(past.Before) != 0) {
			err = ErrTurnNotFound
		}
	}
	return past, r.phase(state), named(session, err)
}

// viewOfTurn needs the session's phase for a turn that is open.
func viewOfTurn(turn *transcript.Turn, phase Phase) view.Turn {
	shown := view.Turn{TurnID: turn.TurnID, CommandID: turn.Command, CreatedAt: turn.At, State: view.TurnRunning, Messages: []event.Message{}}
	for _, m := range turn.Messages() {
		m.Kept = nil
		shown.Messages = append(shown.Messages, m)
	}
	switch {
	case turn.End != nil:
		if shown.State = view.TurnState(turn.End.Outcome); turn.End.Outcome == transcript.Failed {
			shown.Error = turn.End.Why
		}
	case phase == WaitingOnGate || phase == Interrupted:
		shown.State = view.TurnState(phase)
	}
	return shown
}
