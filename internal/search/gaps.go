package search

import (
	"errors"
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

// gaps are the sessions of which the index lacks some text, because the journal is damaged there. Once in the contents, it never changes.
type gaps map[uuid.UUID]bool

// after returns the gaps that there are once a batch is indexed.
func (g gaps) after(b batch) gaps {
	if len(b.deleted)+len(b.damage) == 0 {
		return g
	}
	next := gaps{}
	maps.Copy(next, g)
	for id := range b.deleted {
		delete(next, id)
	}
	for id := range b.damage {
		next[id] = true
	}
	return next
}

// checkUnrepaired fails if a session with a gap is whole again, as when a backup was put back. Only a new index gets its text.
func (g gaps) checkUnrepaired(j *journal.Journal) error {
	for id := range g {
		if _, err := j.Scan(reader.Stream(id), 0, func(journal.Record) bool { return true }); err == nil {
			return fmt.Errorf("session %s is no longer damaged", id)
		}
	}
	return nil
}

// mayHide reports whether q covers a session with a gap. One whose owner cannot be read is no owner's.
func (g gaps) mayHide(q Query, r *reader.Reader) bool {
	for id := range g {
		if q.Session != uuid.Nil && q.Session != id {
			continue
		}
		row, err := r.Session(id)
		if (err == nil && q.Matches(&row)) || (errors.Is(err, journal.ErrDamaged) && q.Owner == "") {
			return true
		}
	}
	return false
}
