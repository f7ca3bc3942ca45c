package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
	"github.com/turnlog/turnlog/journal"
)

// Restore says what store to build from a replica, which is only read.
type Restore struct {
	Dir     string
	Journal journal.Options
	// At, if set, leaves out the commits after it.
	At time.Time
	// Salvage ends at an object of the log that is missing or damaged, where the restore would otherwise fail.
	Salvage bool
	// Settle is given the store, with its numbers raised, before that is verified and put in place.
	Settle func(*journal.Journal) error
	// Progress is called after each object.
	Progress func(done, total int)
}

// Restored tells what a restored store holds.
type Restored struct {
	// UpTo is the time of its last commit, and zero if it has none.
	UpTo time.Time
	// DeletedUpTo, if set, is a later time. The streams that were deleted up to then may be missing, or lack their last records.
	DeletedUpTo time.Time
	// PassedOver is the damage of snapshots, for which an older one stood in.
	PassedOver []error
	// Cut is the damage at which a salvage ended.
	Cut error
}

// From builds the store, whole or not at all.
func (how Restore) From(ctx context.Context, location string) (Restored, error) {
	store, err := objects.Open(location)
	if err != nil {
		return Restored{}, err
	}
	return how.from(ctx, store, defaultTuning)
}

func (how Restore) from(ctx context.Context, store objects.Store, t tuning) (Restored, error) {
	if hasStore(how.Dir) {
		return Restored{}, fmt.Errorf("%s already has a store; restore into an empty folder, or move its %s away", how.Dir, journal.FileName)
	}
	snapshots, err := readSnapshots(ctx, store)
	if err != nil {
		return Restored{}, fmt.Errorf("reading the replica: %w", err)
	}
	found, err := findEnd(ctx, store, nil)
	if err != nil {
		return Restored{}, fmt.Errorf("reading the replica: %w", err)
	}
	until := int64(math.MaxInt64)
	if !how.At.IsZero() {
		until = int64(how.At.Sub(time.Unix(0, 0))) // which, unlike UnixNano, stops at the ends of its range
	}

	var passedOver []error
	var earliest int64
	for _, s := range snapshots {
		if from := max(s.Until, s.Began.UnixNano()); s.damage == nil && from > until {
			earliest = from
			continue
		}
		if err = s.damage; err == nil {
			r := &restoring{Restore: how, ctx: ctx, store: store, tuning: t, snapshot: s, end: found, until: until, doomed: map[journal.Stream]int64{}}
			source := commits.Source{StoreID: s.Store, Forgotten: s.Forgotten, Entries: r.entries}
			if err = journal.Replay(how.Dir, how.Journal, source, r.finish); err == nil {
				return r.result(passedOver), nil
			} else if r.snapshotRead || !isDamage(err) {
				return Restored{}, err
			}
		}
		passedOver = append(passedOver, err)
	}
	switch {
	case len(passedOver) > 0:
		return Restored{}, fmt.Errorf("the replica has no whole snapshot to begin from: %w", passedOver[0])
	case earliest != 0:
		return Restored{}, fmt.Errorf("the replica goes back only to %s", stamp(earliest))
	case found.last != nil:
		return Restored{}, errors.New("the replica has no snapshot: its first was never finished, or is missing")
	}
	return Restored{}, errors.New("there is no replica there")
}

func (r *restoring) finish(j *journal.Journal) error {
	if j.Commits().Check(r.end.last.Cursor) != nil {
		if err := leaveBehind(r.ctx, j, r.end.last.Cursor); err != nil {
			return err
		}
	}
	if r.Settle == nil {
		return nil
	}
	return r.Settle(j)
}

// leaveBehind lets a store that has stopped short of the replica's end take the replica over, unless that has moved on by then.
// It gives the store a commit of its own, so that the original, which has all its others, cannot take the replica back.
func leaveBehind(ctx context.Context, j *journal.Journal, end commits.Cursor) error {
	fleeting := journal.Stream{Kind: 0xff, ID: uuid.New()}
	if _, err := j.Append(ctx, fleeting, journal.Record{Private: true}); err != nil {
		return err
	}
	return errors.Join(j.Delete(fleeting), j.Commits().SaveCursor(leftBehind, end))
}

func (r *restoring) result(passedOver []error) Restored {
	result := Restored{PassedOver: passedOver, Cut: r.cut}
	if r.upTo != 0 {
		result.UpTo = time.Unix(0, r.upTo).UTC()
	}
	if r.deletedUpTo > r.upTo {
		result.DeletedUpTo = time.Unix(0, r.deletedUpTo).UTC()
	}
	return result
}
