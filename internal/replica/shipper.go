package replica

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

// shipper is the only writer of the log. Each object takes the next number, and the replica gives a number
// once, so two servers cannot both go on. After any failure it joins again, and believes what it finds there.
type shipper struct {
	store  objects.Store
	feed   commits.Feed
	tuning tuning

	shipped     atomic.Pointer[place] // nil until the replica has been joined
	conditional atomic.Bool           // the replica has been seen to refuse a name that is taken

	mu     sync.Mutex // held across requests
	at     place
	joined time.Time // when the replica's end was last seen to be ours; zero after a failure
	probed bool      // it is known whether writes are conditional
	batch  batch
}

// place is where the log stands.
type place struct {
	end
	cursor commits.Cursor // last's, or past it by commits that have no entries
}

// next returns the header of what follows the log's last object.
func (p place) next(name string) header {
	return header{
		Name: name, Store: p.last.Store, Previous: p.last.sum, Time: time.Now().UTC(),
		Cursor: p.cursor, First: p.last.First, Began: p.last.Began, Offset: p.last.Offset + p.last.size,
	}
}

// locked runs step once the replica is known to be ours, by a look that is no older than maxAge.
func (s *shipper) locked(ctx context.Context, maxAge time.Duration, step func() error) (place, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if time.Since(s.joined) >= maxAge {
		err = s.join(ctx)
	}
	if err == nil && step != nil {
		err = step()
	}
	if err != nil {
		s.joined = time.Time{}
		return place{}, err
	}
	s.shipped.Store(new(s.at))
	return s.at, nil
}

// join finds the log's end. If the store's feed does not continue it, a new run begins at the feed's end.
func (s *shipper) join(ctx context.Context) error {
	var known *object
	if s.conditional.Load() && !s.joined.IsZero() {
		known = s.at.last
	}
	found, err := findEnd(ctx, s.store, known)
	if err != nil {
		return err
	}
	continues, err := found.judge(s.feed)
	if err != nil {
		return err
	}
	if s.at.end, s.joined = found, time.Now(); continues {
		s.at.cursor = found.last.Cursor
		return nil
	}
	cursor, err := s.feed.End()
	if err != nil {
		return err
	}
	first, now := found.number+1, time.Now().UTC()
	return s.write(ctx, header{Name: nameOf(logGroup, first), Store: s.feed.StoreID(), Time: now, Cursor: cursor, First: first, Began: now}, nil)
}

func (s *shipper) write(ctx context.Context, h header, entries []byte) error {
	data, sum := encode(h, entries)
	if err := s.store.Create(ctx, h.Name, data); err != nil {
		return err
	}
	s.at.number, s.at.last, s.at.cursor = s.at.number+1, &object{header: h, sum: sum, size: int64(len(data))}, h.Cursor
	if !s.probed {
		err := s.store.Create(ctx, h.Name, data)
		s.conditional.Store(errors.Is(err, objects.ErrTaken))
		s.probed = err == nil || s.conditional.Load()
	}
	return nil
}

// trust is how old a look at the replica's end may be at a write. Without conditional writes, each needs its own.
func (s *shipper) trust() time.Duration {
	if s.conditional.Load() {
		return s.tuning.lookEvery
	}
	return 0
}

// look makes sure that the replica is still ours.
func (s *shipper) look(ctx context.Context) (place, error) { return s.locked(ctx, 0, nil) }

// ship writes one object, if there is something new, and reports whether more is waiting.
func (s *shipper) ship(ctx context.Context) (at place, more bool, err error) {
	at, err = s.locked(ctx, s.trust(), func() (err error) { more, err = s.shipBatch(ctx); return err })
	return at, more, err
}

func (s *shipper) shipBatch(ctx context.Context) (more bool, err error) {
	cursor, more, err := s.batch.fill(ctx, s.feed, s.at.cursor, math.MaxInt64, s.tuning.objectBytes)
	if err != nil {
		return false, err
	}
	if len(s.batch.data) == 0 && !s.at.last.MidCommit {
		s.at.cursor = cursor
		return false, nil
	}
	h := s.at.next(nameOf(logGroup, s.at.number+1))
	h.Cursor, h.MidCommit = cursor, s.batch.midCommit
	return more, s.write(ctx, h, s.batch.data)
}

// mark writes an object with no entries between two commits, for a snapshot to stand after.
// The log's newest object is never deleted, and on an idle server this is the one.
func (s *shipper) mark(ctx context.Context) (place, error) {
	return s.locked(ctx, s.trust(), func() error {
		for s.at.last.MidCommit {
			if _, err := s.shipBatch(ctx); err != nil {
				return err
			}
		}
		return s.write(ctx, s.at.next(nameOf(logGroup, s.at.number+1)), nil)
	})
}
