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
func (r *Reader) Chats() chats.Histories { return storedChats{r.journal} }

type storedChats struct{ journal *journal.Journal }

func (c storedChats) Named(owner, agent, name string) (uuid.UUID, error) {
	stream, _, err := c.journal.Find(event.SessionStream, (&State{Owner: owner, Agent: agent, Name: name}).NameKey())
	if errors.Is(err, journal.ErrNotFound) {
		return uuid.Nil, nil
	}
	return stream.ID, err
}

func (c storedChats) Replay(session uuid.UUID, before uint64) iter.Seq2[*piece.Turn, error] {
	return history.Session{Journal: c.journal, Stream: Stream(session), Before: before}.Pieces(nil)
}
