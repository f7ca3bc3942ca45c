package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
	"github.com/turnlog/turnlog/internal/sleep"
)

// keeper takes the snapshots, and deletes what they replace. It is for one goroutine.
//
// A snapshot is due when the newest is half the retention old, and replaces all before it when it is that old
// itself. So text leaves within the retention of its deletion, and a restore can go back half as far.
type keeper struct {
	store   objects.Store
	feed    commits.Feed
	shipper *shipper
	health  *health
	half    time.Duration // of the retention
	tuning  tuning
	log     zerolog.Logger

	// What the last survey found. It is remembered so that an idle server need not ask.
	surveyed time.Time // zero after a failure
	newest   snapshot
	pruneAt  time.Time // zero if nothing waits to be replaced
}

// tend does what is due, and returns the time until it should look again.
func (k *keeper) tend(ctx context.Context) (time.Duration, error) {
	if at := k.shipper.shipped.Load(); at == nil || k.isDue(*at) {
		k.surveyed = time.Time{}
		at, whole, err := k.prune(ctx)
		if err == nil && (!whole || k.isOutdated(at)) {
			if err = k.takeSnapshot(ctx, whole); err == nil {
				if _, whole, err = k.prune(ctx); err == nil && !whole {
					err = errors.New("the replica has lost objects that were just written")
				}
			}
		}
		if err != nil {
			return 0, err
		}
		k.surveyed = time.Now()
	}
	pause := min(k.half/5, k.tuning.lookEvery)
	for _, due := range []time.Time{k.pruneAt, k.newest.Time.Add(k.half)} {
		if wait := time.Until(due); wait > 0 {
			pause = min(pause, wait)
		}
	}
	return pause, nil
}

func (k *keeper) isDue(at place) bool {
	return time.Since(k.surveyed) >= k.tuning.surveyEvery || at.snapshot != k.newest.number || at.last.First != k.newest.First ||
		k.isOutdated(at) || !k.pruneAt.IsZero() && !time.Now().Before(k.pruneAt)
}

// isOutdated also holds for a snapshot from the far future, which a wrong clock leaves.
func (k *keeper) isOutdated(at place) bool {
	return at.number != k.newest.number && time.Since(k.newest.Time).Abs() >= k.half
}

// prune surveys the replica, deletes what is replaced, and reports whether a restore would reach the log's end.
func (k *keeper) prune(ctx context.Context) (at place, whole bool, err error) {
	if at, err = k.shipper.look(ctx); err != nil {
		return at, false, err
	}
	v, err := takeSurvey(ctx, k.store)
	if err != nil {
		return at, false, err
	}
	for _, s := range v.snapshots { // The log's end can be ours all the same, if a disk was mounted between a look and a write.
		if s.Name != "" && s.Store != k.feed.StoreID() {
			k.health.setRestorable(0)
			return at, false, fmt.Errorf("the replica's object %s is another store's, so nothing is deleted; name an empty replica", s.Name)
		}
	}
	if whole = v.reaches(at.end); whole {
		k.newest = v.snapshots[0]
		k.health.setRestorable(at.last.First)
	} else if k.health.setRestorable(0); len(v.snapshots) > 0 && v.snapshots[0].number >= at.last.First {
		k.log.Warn().Msg("objects of the replica are missing or cut short; a new snapshot will replace them")
	}

	var replacing uint64
	k.pruneAt = time.Time{}
	for _, s := range v.snapshots {
		if s.damage != nil {
			continue
		}
		if due := s.Time.Add(k.half); !time.Now().Before(due) {
			replacing = s.number
			break
		} else if k.pruneAt.IsZero() || due.Before(k.pruneAt) {
			k.pruneAt = due
		}
	}
	snapshots, rest := v.before(replacing)
	if len(snapshots)+len(rest) == 0 {
		return at, whole, nil
	}
	if _, err = k.shipper.look(ctx); err == nil { // The survey may have taken long.
		if err = k.store.Delete(ctx, snapshots...); err == nil {
			err = k.store.Delete(ctx, rest...)
		}
	}
	return at, whole, err
}

// takeSnapshot copies the feed from its beginning to a mark in the log, which goes on meanwhile. A stream that
// is deleted before it is copied leaves a gap, so the copy ends with those deletions, for a restore to know.
// If the replica can do without it, it rests as long as it works.
func (k *keeper) takeSnapshot(ctx context.Context, gently bool) error {
	mark, err := k.shipper.mark(ctx)
	if err != nil {
		return err
	}
	h := mark.next(nameOf(snapshotGroup, mark.number))
	var b batch
	var cursor commits.Cursor
	for done := false; !done; {
		// The last read begins past the mark, so it finds each deletion that has hidden records from the others.
		began, isPast, more := time.Now(), cursor.At >= h.Cursor.At && cursor.Seq == 0, false
		if cursor, more, err = b.fill(ctx, k.feed, cursor, h.Cursor.At, k.tuning.objectBytes); err != nil {
			return err
		}
		if done = isPast && !more; len(b.data) == 0 {
			continue
		}
		name := partName(mark.number, h.Parts)
		data, _ := encode(header{Name: name, Store: h.Store, Previous: h.Previous}, b.data)
		if gently {
			_ = sleep.For(ctx, time.Since(began))
		}
		if err := k.create(ctx, name, data); err != nil {
			return err
		}
		h.Parts, h.PartBytes = h.Parts+1, h.PartBytes+int64(len(data))
	}
	if now, err := k.shipper.look(ctx); err != nil {
		return err
	} else if now.last.First != h.First || now.number < mark.number {
		return errors.New("the replica's log began anew during a snapshot")
	}
	h.Until, h.Forgotten = cursor.At, k.feed.Forgotten()
	data, _ := encode(h, nil)
	if err := k.create(ctx, h.Name, data); err != nil {
		return err
	}
	k.log.Info().Int64("bytes", h.PartBytes).Dur("took", time.Since(h.Time)).Msg("the replica has a new snapshot")
	return nil
}

// create tries several times, so that one lost request does not cost a whole snapshot.
func (k *keeper) create(ctx context.Context, name string, data []byte) error {
	tried := false
	return k.tuning.insist(ctx, func() error {
		err := k.store.Create(ctx, name, data)
		if tried && errors.Is(err, objects.ErrTaken) { // Its answer was lost. Whoever wrote the mark owns the name.
			return nil
		}
		tried = true
		return err
	})
}
