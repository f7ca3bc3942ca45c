package reader

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// snapshotVersion changes with State's fields or meaning. The journal then folds older streams again.
const snapshotVersion = 1

var errSnapshot = errors.New("the session snapshot is malformed or of another version")

// Fold is the [journal.Fold] for streams of the kind [event.SessionStream].
func Fold(snapshot []byte) (journal.FoldState, error) {
	s := &State{}
	if len(snapshot) == 0 {
		return s, nil
	}
	d := decoder{rest: snapshot}
	if d.number() != snapshotVersion {
		return nil, errSnapshot
	}
	s.Agent, s.LoopID, s.Title = d.text(), d.id(), d.text()
	s.CreatedAt = time.Unix(int64(d.number()), int64(d.number())).UTC()
	s.Turns = int(d.number())
	s.OpenTurn, s.LastTurn, s.LastStep, s.Memo = d.number(), d.number(), d.number(), d.number()
	s.mark = event.TypeOf(uint8(d.number()))
	s.Queue, s.Gates = d.pending(), d.pending()
	for len(d.rest) > 0 {
		s.Allowed = append(s.Allowed, d.text())
	}
	if d.failed {
		return nil, errSnapshot
	}
	return s, nil
}

// Snapshot encodes s for [Fold]. It is binary because a list page decodes a hundred of them.
func (s *State) Snapshot() []byte {
	buf := appendNumbers(make([]byte, 0, 160), snapshotVersion)
	buf = append(appendText(buf, s.Agent), s.LoopID[:]...)
	buf = appendText(buf, s.Title)
	buf = appendNumbers(buf, uint64(s.CreatedAt.Unix()), uint64(s.CreatedAt.Nanosecond()), uint64(s.Turns))
	buf = appendNumbers(buf, s.OpenTurn, s.LastTurn, s.LastStep, s.Memo, uint64(s.mark.Tag()))
	for _, pending := range [][]Pending{s.Queue, s.Gates} {
		buf = appendNumbers(buf, uint64(len(pending)))
		for _, p := range pending {
			buf = append(appendNumbers(buf, p.Seq), p.ID[:]...)
		}
	}
	for _, tool := range s.Allowed {
		buf = appendText(buf, tool)
	}
	return buf
}

func appendNumbers(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

func appendText(buf []byte, text string) []byte {
	return append(appendNumbers(buf, uint64(len(text))), text...)
}

// decoder gives zero values once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) text() string { return string(d.take(d.number())) }

func (d *decoder) id() (id uuid.UUID) {
	copy(id[:], d.take(uint64(len(id))))
	return id
}

func (d *decoder) pending() (pending []Pending) {
	for n := d.number(); n > 0 && !d.failed; n-- {
		pending = append(pending, Pending{d.number(), d.id()})
	}
	return pending
}
