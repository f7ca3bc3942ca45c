package replica

import (
	"context"
	"slices"

	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

const listPage = 1000

// snapshot is the store's whole feed up to an object of the log.
type snapshot struct {
	number uint64
	header       // zero if it is damaged
	damage error // why it cannot be used
}

// readSnapshots returns them newest first.
func readSnapshots(ctx context.Context, store objects.Store) (snapshots []snapshot, err error) {
	for found, err := range list(ctx, store, snapshotGroup, listPage) {
		if err != nil {
			return nil, err
		}
		s := snapshot{number: found.number}
		switch o, err := read(ctx, store, found.Name); {
		case isDamage(err):
			s.damage = err
		case err != nil:
			return nil, err
		default:
			s.header = o.header
		}
		snapshots = append(snapshots, s)
	}
	return snapshots, nil
}

// survey is what a replica holds, as far as the names and sizes of its objects tell.
type survey struct {
	snapshots []snapshot // newest first
	parts     []listed
	log       []logged
	bytes     int64
}

// logged is kept small, as a log may have millions of objects.
type logged struct {
	number uint64
	size   int64
}

func takeSurvey(ctx context.Context, store objects.Store) (v *survey, err error) {
	v = &survey{}
	if v.snapshots, err = readSnapshots(ctx, store); err != nil {
		return nil, err
	}
	for _, group := range []string{partGroup, logGroup} {
		for found, err := range list(ctx, store, group, listPage) {
			if err != nil {
				return nil, err
			}
			if v.bytes += found.Size; group == partGroup {
				v.parts = append(v.parts, found)
			} else {
				v.log = append(v.log, logged{found.number, found.Size})
			}
		}
	}
	for i := range v.snapshots {
		s := &v.snapshots[i]
		count, bytes := 0, int64(0)
		for _, part := range v.parts {
			if part.number == s.number {
				count, bytes = count+1, bytes+part.Size
			}
		}
		if s.damage == nil && (count != s.Parts || bytes != s.PartBytes) {
			s.damage = damage{s.Name, "has a part that is missing or cut short"}
		}
	}
	return v, nil
}

// reaches reports whether the newest snapshot is whole, and the log after it too, up to an end that was found before the survey.
func (v *survey) reaches(e end) bool {
	i := slices.IndexFunc(v.snapshots, func(s snapshot) bool { return s.number <= e.number })
	if i < 0 || !e.isWhole() {
		return false
	}
	s := v.snapshots[i]
	number, offset := s.number, s.Offset
	for _, o := range v.log {
		if o.number > s.number && o.number <= e.number {
			number, offset = number+1, offset+o.size
		}
	}
	return s.damage == nil && s.First == e.last.First && number == e.number && offset == e.last.Offset+e.last.size
}

// before names what a snapshot replaces, and the parts that no snapshot has. Snapshots come first, so
// that deleting in this order never leaves one that lacks something.
func (v *survey) before(number uint64) (snapshots, rest []string) {
	kept := map[uint64]bool{}
	for _, s := range v.snapshots {
		if kept[s.number] = s.number >= number; !kept[s.number] {
			snapshots = append(snapshots, nameOf(snapshotGroup, s.number))
		}
	}
	for _, part := range v.parts {
		if !kept[part.number] {
			rest = append(rest, part.Name)
		}
	}
	for _, o := range v.log {
		if o.number < number {
			rest = append(rest, nameOf(logGroup, o.number))
		}
	}
	return snapshots, rest
}
