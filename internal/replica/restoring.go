package replica

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
	"github.com/turnlog/turnlog/journal"
)

// readAhead is how many objects a restore fetches at once.
const readAhead = 8

// restoring is one attempt at a restore: it reads a snapshot and the log after it as one feed.
type restoring struct {
	Restore
	ctx      context.Context
	store    objects.Store
	tuning   tuning
	snapshot snapshot
	end      end
	until    int64

	yield func(commits.Entry, error) bool
	// doomed has the streams that were deleted during the snapshot, and when. The snapshot may lack
	// some of their records, so those in the log must not be put after the gap.
	doomed       map[journal.Stream]int64
	snapshotRead bool
	objectsRead  int

	upTo, deletedUpTo int64
	cut               error
}

func (r *restoring) entries(yield func(commits.Entry, error) bool) {
	r.yield = yield
	var err error
	if r.snapshotRead, err = r.readSnapshot(); r.snapshotRead {
		err = r.readLog()
	}
	switch inLog := r.snapshotRead && isDamage(err); {
	case inLog && r.Salvage:
		r.cut = err
	case inLog:
		upTo := stamp(max(r.upTo, r.snapshot.Cursor.At))
		yield(commits.Entry{}, fmt.Errorf("%w; the replica is whole only up to %s, and --salvage restores that much", err, upTo))
	case err != nil:
		yield(commits.Entry{}, err)
	}
}

// give yields an object's entries up to a time, and reports whether more are wanted.
func (r *restoring) give(o *object, until int64) (goOn bool, err error) {
	entries, err := o.entries()
	if err != nil {
		return false, err
	}
	for _, e := range entries {
		stream, deletes := journal.Stream{Kind: journal.Kind(e.Kind), ID: e.ID}, e.Action == commits.Deleted
		switch {
		case e.At > until && deletes:
			r.doomed[stream], r.deletedUpTo = e.At, max(r.deletedUpTo, e.At)
		case e.At > until, e.At < r.doomed[stream] && !deletes:
		case !r.yield(e, nil):
			return false, nil
		case e.Last:
			r.upTo = e.At
		}
	}
	if r.objectsRead++; r.Progress != nil {
		r.Progress(r.objectsRead, r.snapshot.Parts+int(r.end.number-r.snapshot.number))
	}
	return true, nil
}

func (r *restoring) readSnapshot() (whole bool, err error) {
	s := r.snapshot
	for o, err := range r.fetch(s.Parts, func(i int) string { return partName(s.number, i) }) {
		if err != nil {
			return false, err
		}
		if o.Previous != s.Previous {
			return false, damage{o.Name, "is of another snapshot"}
		}
		if goOn, err := r.give(o, s.Cursor.At); !goOn {
			return false, err
		}
	}
	return true, nil
}

func (r *restoring) readLog() error {
	s := r.snapshot
	if s.Cursor.At >= r.until {
		return nil
	}
	previous := s.Previous
	for o, err := range r.fetch(int(r.end.number-s.number), func(i int) string { return nameOf(logGroup, s.number+1+uint64(i)) }) {
		switch {
		case err != nil:
			return err
		case o.First != s.First && o.Began.UnixNano() > r.until:
			return nil
		case o.First != s.First:
			return damage{o.Name, "begins a new run of the log, which has no whole snapshot"}
		case o.Previous != previous:
			return damage{o.Name, "does not follow the one before it"}
		}
		if previous = o.sum; o.Cursor.Known > o.Cursor.At {
			r.deletedUpTo = max(r.deletedUpTo, o.Cursor.Known)
		}
		if goOn, err := r.give(o, r.until); !goOn || o.Cursor.At > r.until || o.Cursor.At == r.until && !o.MidCommit {
			return err
		}
	}
	return nil
}

// fetch yields objects in order.
func (r *restoring) fetch(count int, name func(int) string) iter.Seq2[*object, error] {
	return func(yield func(*object, error) bool) {
		ctx, cancel := context.WithCancel(r.ctx)
		var fetching sync.WaitGroup
		defer fetching.Wait()
		defer cancel()
		var ahead []func() (*object, error)
		for next := 0; next < count || len(ahead) > 0; ahead = ahead[1:] {
			for ; next < count && len(ahead) < readAhead; next++ {
				name := name(next)
				get := sync.OnceValues(func() (o *object, err error) {
					err = r.tuning.insist(ctx, func() (err error) { o, err = read(ctx, r.store, name); return err })
					return o, cmp.Or(ctx.Err(), err)
				})
				ahead = append(ahead, get)
				fetching.Go(func() { _, _ = get() })
			}
			if !yield(ahead[0]()) {
				return
			}
		}
	}
}
