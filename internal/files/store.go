package files

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Store adds and removes the files of a journal, which has only one. It is safe for concurrent use.
type Store struct {
	Reader
	closing <-chan struct{}
	log     zerolog.Logger

	mu    sync.Mutex        // held from the verdict that no session has a file until it is deleted
	inUse map[uuid.UUID]int // by changes that are under way
}

// NewStore returns j's store. Once closing is closed, changes leave their clearing up to the next [Store.Recover].
func NewStore(j *journal.Journal, closing <-chan struct{}, log zerolog.Logger) *Store {
	return &Store{Reader: Reader{j}, closing: closing, log: log, inUse: map[uuid.UUID]int{}}
}

// Change is whatever gives files to one session or takes them away: an upload, a fork, an import or a deletion.
// It first notes the files durably, then takes the session's own atomic step, and last is settled, whether
// or not that step was taken. It is for one goroutine.
type Change struct {
	store   *Store
	session uuid.UUID
	note    journal.Stream
	files   []uuid.UUID
}

// Begin starts a change of a session's files. It stores nothing yet, and one that notes no file never does.
func (s *Store) Begin(session uuid.UUID) *Change {
	return &Change{store: s, session: session, note: journal.Stream{Kind: event.FileNoteStream, ID: uuid.New()}}
}

// Note records that the change may leave files with no session, and keeps them from being deleted until it is settled.
func (c *Change) Note(ctx context.Context, list ...File) error {
	if len(list) == 0 {
		return nil
	}
	var ids []byte
	for _, f := range list {
		ids = append(ids, f.ID[:]...)
	}
	if _, err := c.store.Journal.Append(ctx, c.note, journal.Record{Private: true, Data: ids}); err != nil {
		return err
	}
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	for _, f := range list {
		c.store.inUse[f.ID]++
		c.files = append(c.files, f.ID)
	}
	return nil
}

// Settle deletes the noted files that no session has. If that fails, the note stays for the next [Store.Recover].
func (c *Change) Settle() {
	if len(c.files) == 0 {
		return
	}
	s := c.store
	s.mu.Lock()
	for _, id := range c.files {
		if s.inUse[id]--; s.inUse[id] == 0 {
			delete(s.inUse, id)
		}
	}
	s.mu.Unlock()
	s.settle(c.note, c.files)
}

// Recover settles the changes that a crash or a shutdown cut off. It comes before any other.
func (s *Store) Recover() error {
	notes, _, err := s.Journal.Recent(event.FileNoteStream, 0, 1<<16)
	for _, note := range notes {
		var ids []uuid.UUID
		_, err := s.Journal.Scan(note.Stream, 1, func(record journal.Record) bool {
			for id := range slices.Chunk(record.Data, len(uuid.Nil)) {
				ids = append(ids, uuid.UUID(id))
			}
			return true
		})
		if err != nil {
			s.log.Error().Err(err).Msg("a note of files to clear away cannot be read")
			continue
		}
		s.settle(note.Stream, ids)
	}
	return err
}

func (s *Store) settle(note journal.Stream, ids []uuid.UUID) {
	var err error
	for _, id := range ids {
		select {
		case <-s.closing:
			return
		default:
		}
		if failed := s.deleteIfUnused(id); err == nil {
			err = failed
		}
	}
	if err == nil {
		err = s.Journal.Delete(note)
	}
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		s.log.Error().Err(err).Msg("files that no session has may be left in the store; the next start will try again")
	}
}

// deleteIfUnused leaves a file that is in use to the change that uses it, whose note names it too.
func (s *Store) deleteIfUnused(id uuid.UUID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inUse[id] > 0 {
		return nil
	}
	var sessions []uuid.UUID
	_, err := s.Journal.ScanBack(streamOf(id), math.MaxUint64, func(record journal.Record) bool {
		sessions = append(sessions, uuid.UUID(record.Data))
		return record.Tag != uploaderTag
	})
	if errors.Is(err, journal.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for _, session := range sessions {
		if _, err := s.Find(session, id); !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return s.Journal.Delete(streamOf(id))
}
