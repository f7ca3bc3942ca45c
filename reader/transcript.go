package reader

import (
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/journal/event"
)

// Turns yields a session's messages turn by turn, the newest turn first: the
// user's message, then those of its steps. It reads only as far back as the caller goes.
func (r *Reader) Turns(session uuid.UUID) iter.Seq2[[]event.Message, error] {
	return func(yield func([]event.Message, error) bool) {
		for turn, err := range (history.Session{Journal: r.journal, Stream: Stream(session)}).Turns() {
			if err != nil {
				yield(nil, named(session, err))
				return
			}
			if !yield(turn.Messages(), nil) {
				return
			}
		}
	}
}
