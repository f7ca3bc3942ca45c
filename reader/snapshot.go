package reader

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/binscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// snapshotVersion changes with State's fields or meaning. The journal then folds older streams again.
const snapshotVersion = 3

// The parts that a snapshot has only if it needs them, as bits.
const (
	hasDescription = 1 << iota // or settings, files or rewinds
	hasSpending
	hasReports
	hasFolder
)

var errSnapshot = errors.New("the session snapshot is malformed or of another version")

// Fold is the [journal.Fold] for streams of the kind [event.SessionStream].
func Fold(snapshot []byte) (journal.FoldState, error) {
	s := &State{}
	if len(snapshot) == 0 {
		return s, nil
	}
	d := decoder{binscan.Cursor{Rest: snapshot}}
	if d.Uvarint() != snapshotVersion {
		return nil, errSnapshot
	}
	parts := d.Uvarint()
	if parts&hasDescription != 0 {
		d.description(s)
	}
	if parts&hasSpending != 0 {
		s.spent = &spending{d.Uvarint(), d.Uvarint(), d.Uvarint(), d.Uvarint(), d.Uvarint(), d.Uvarint()}
	}
	if parts&hasReports != 0 {
		d.reports(s)
	}
	if parts&hasFolder != 0 {
		s.revise(func(r *revisions) { r.folder = folder{d.text(), d.text()} })
	}
	s.Agent, s.LoopID, s.Title = d.text(), d.id(), d.text()
	s.CreatedAt = time.Unix(int64(d.Uvarint()), int64(d.Uvarint())).UTC()
	s.Turns = int(d.Uvarint())
	s.OpenTurn, s.LastTurn, s.LastStep, s.Memo = d.Uvarint(), d.Uvarint(), d.Uvarint(), d.Uvarint()
	s.mark = event.TypeOf(uint8(d.Uvarint()))
	s.Queue, s.Gates = d.pending(), d.pending()
	for len(d.Rest) > 0 {
		s.Allowed = append(s.Allowed, d.text())
	}
	if d.Failed {
		return nil, errSnapshot
	}
	return s, nil
}

// Snapshot encodes s for [Fold]. It is binary because a list page decodes a hundred of them.
func (s *State) Snapshot() []byte {
	buf := append(make([]byte, 0, 160), snapshotVersion, 0)
	if s.Owner+s.Name != "" || s.Archived || s.Files != 0 || len(s.Metadata) != 0 || s.revised != nil {
		buf[1] |= hasDescription
		buf = s.appendDescription(buf)
	}
	if spent := s.spent; spent != nil {
		buf[1] |= hasSpending
		buf = appendNumbers(buf, spent.input, spent.output, spent.cost, spent.priced, spent.unpriced, spent.copied)
	}
	if s.reported != nil || s.WaitsForProcess {
		buf[1] |= hasReports
		buf = s.appendReports(buf)
	}
	if dir, branch := s.Folder(); dir != "" {
		buf[1] |= hasFolder
		buf = appendText(appendText(buf, dir), branch)
	}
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

func (s *State) appendDescription(buf []byte) []byte {
	var archived uint64
	if s.Archived {
		archived = 1
	}
	buf = appendText(appendText(buf, s.Owner), s.Name)
	r := s.revisions()
	buf = appendNumbers(buf, archived, r.settings.instructions, r.settings.others, r.turnSettings.instructions, r.turnSettings.others)
	buf = appendNumbers(buf, uint64(s.Files), uint64(len(s.Metadata)))
	for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
		buf = appendText(appendText(buf, key), s.Metadata[key])
	}
	buf = appendNumbers(buf, uint64(len(r.setAside)))
	var last uint64
	for _, aside := range r.setAside {
		buf, last = appendNumbers(buf, aside.from-last, aside.rewound-aside.from), aside.rewound
	}
	return buf
}

func (d *decoder) description(s *State) {
	s.Owner, s.Name, s.Archived = d.text(), d.text(), d.Uvarint() == 1
	r := revisions{settings: settingsAt{d.Uvarint(), d.Uvarint()}, turnSettings: settingsAt{d.Uvarint(), d.Uvarint()}}
	s.Files = int32(d.Uvarint())
	for n := d.Uvarint(); n > 0 && !d.Failed; n-- {
		if s.Metadata == nil {
			s.Metadata = map[string]string{}
		}
		key := d.text()
		s.Metadata[key] = d.text()
	}
	for n, last := d.Uvarint(), uint64(0); n > 0 && !d.Failed; n-- {
		from := last + d.Uvarint()
		last = from + d.Uvarint()
		r.setAside = append(r.setAside, span{from, last})
	}
	s.revise(func(blank *revisions) { *blank = r })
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

// decoder reads the fields of snapshots and cursors.
type decoder struct{ binscan.Cursor }

func (d *decoder) text() string { return string(d.Take(d.Uvarint())) }

func (d *decoder) id() (id uuid.UUID) {
	copy(id[:], d.Take(uint64(len(id))))
	return id
}

func (d *decoder) pending() (pending []Pending) {
	for n := d.Uvarint(); n > 0 && !d.Failed; n-- {
		pending = append(pending, Pending{d.Uvarint(), d.id()})
	}
	return pending
}
