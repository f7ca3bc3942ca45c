package reader

import (
	"errors"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Chats is what is stored, as the HTTP API's routes for stock chat clients read it.
func (r *Reader) Chats() chats.Histories { return storedChats{r} }

type storedChats struct{ *Reader }

func (c storedChats) Named(owner, agent, name string) (uuid.UUID, error) {
	stream, _, err := c.journal.Find(event.SessionStream, (&State{Owner: owner, Agent: agent, Name: name}).NameKey())
	if errors.Is(err, journal.ErrNotFound) {
		return uuid.Nil, nil
	}
	return stream.ID, err
}

func (c storedChats) Replay(session uuid.UUID, before uint64) iter.Seq2[*piece.Turn, error] {
	past := history.Session{Journal: c.journal, Stream: Stream(session), Before: before}
	if before != 0 {
		return past.Pieces(nil)
	}
	return func(yield func(*piece.Turn, error) bool) {
		var running []event.Message
		past := past
		head, state, err := c.State(session)
		if err == nil && state.OpenTurn != 0 {
			past.Before = head.Tip + 1
			running, err = past.SavedStep(state.OpenTurn)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		past.Pieces(running)(yield)
	}
}

func (c storedChats) Postponed(session uuid.UUID) iter.Seq2[*event.Message, error] {
	return func(yield func(*event.Message, error) bool) {
		_, state, err := c.State(session)
		if err != nil {
			yield(nil, err)
			return
		}
		if state.OpenTurn != 0 {
			return
		}
		for _, input := range state.Queue {
			queued, err := c.Event(session, input.Seq)
			if err != nil {
				yield(nil, err)
				return
			}
			if isStockMessage(queued.Message) && !yield(queued.Message, nil) {
				return
			}
		}
	}
}

// isStockMessage is false for input that gets its id only with its turn, or that just goes on with an answer.
func isStockMessage(m *event.Message) bool {
	if m == nil || m.ID == "" {
		return false
	}
	_, goesOn := piece.GoesOnFrom(m.ID)
	return !goesOn
}
