// Package reader answers questions about sessions from the journal alone. It
// needs no live session, and every answer reflects every acknowledged request.
package reader

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Reader reads a journal that was opened with [Fold]. It is safe for concurrent use.
type Reader struct {
	journal *journal.Journal
}

// New returns a reader of j.
func New(j *journal.Journal) *Reader { return &Reader{j} }

// SessionNotFoundError says that a session is not stored or, for a request that needs it live, not live.
type SessionNotFoundError struct {
	SessionID uuid.UUID
}

func (e SessionNotFoundError) Error() string { return "session not found: " + e.SessionID.String() }

// named turns the journal's word for a missing stream into ours.
func named(session uuid.UUID, err error) error {
	if errors.Is(err, journal.ErrNotFound) {
		return SessionNotFoundError{session}
	}
	return err
}

// State returns a session's head and its fold.
func (r *Reader) State(session uuid.UUID) (journal.Head, *State, error) {
	head, err := r.journal.Head(Stream(session))
	if err != nil {
		return head, nil, named(session, err)
	}
	state, err := StateOf(head)
	return head, state, err
}

// Event decodes the event with the number seq.
func (r *Reader) Event(session uuid.UUID, seq uint64) (e event.Event, err error) {
	record, err := r.journal.Get(Stream(session), seq)
	if err != nil {
		return e, named(session, err)
	}
	if err := json.Unmarshal(record.Data, &e); err != nil {
		return e, fmt.Errorf("event %d of session %s: %w", seq, session, err)
	}
	return e, nil
}

// entry is nil for the number 0.
func (r *Reader) entry(session uuid.UUID, seq uint64) (*Entry, error) {
	if seq == 0 {
		return nil, nil
	}
	record, err := r.journal.Get(Stream(session), seq)
	if err != nil {
		return nil, named(session, err)
	}
	return new(entryOf(record)), nil
}

// Watch calls changed with each session that is appended to, imported or deleted,
// until stop returns. changed must not block or read.
func (r *Reader) Watch(changed func(session uuid.UUID)) (stop func()) {
	return r.journal.Watch(Stream(uuid.Nil), func(s journal.Stream) { changed(s.ID) })
}
