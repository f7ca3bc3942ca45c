// Package quota counts what each owner uses, in bounded memory. Its types are safe for concurrent use.
package quota

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"
)

const (
	// maxWindows is how many owners a rate remembers. Past it, one at random starts afresh, so that a crowd locks nobody out.
	maxWindows    = 1 << 18
	sweepInterval = time.Minute
)

// Rate limits what an owner uses in a period, which begins with their first use.
type Rate struct {
	limit  int64
	period time.Duration
	seed   maphash.Seed

	mu      sync.Mutex
	windows map[uint64]window // by the owner's hash
	swept   time.Time
}

type window struct {
	ends time.Time
	used int64
}

// NewRate returns a rate that gives each owner limit in a period.
func NewRate(limit int64, period time.Duration) *Rate {
	return &Rate{limit: limit, period: period, seed: maphash.MakeSeed(), windows: map[uint64]window{}}
}

// Take uses n and returns 0, or uses nothing and returns the time until the next period.
// Even an n of 0 is refused once the limit is reached.
func (r *Rate) Take(owner string, n int64) (wait time.Duration) {
	r.update(owner, func(w *window, now time.Time) {
		if max(n, 1) > r.limit-w.used {
			wait = w.ends.Sub(now)
		} else {
			w.used += n
		}
	})
	return wait
}

// Add counts what has been used already, even past the limit. A negative n gives some back.
func (r *Rate) Add(owner string, n int64) {
	r.update(owner, func(w *window, _ time.Time) { w.used = max(w.used+n, 0) })
}

func (r *Rate) update(owner string, change func(w *window, now time.Time)) {
	key, now := maphash.String(r.seed, owner), time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	w, known := r.windows[key]
	if !known {
		r.makeRoom(now)
	}
	if !now.Before(w.ends) {
		w = window{ends: now.Add(r.period)}
	}
	change(&w, now)
	r.windows[key] = w
}

func (r *Rate) makeRoom(now time.Time) {
	if now.Sub(r.swept) >= sweepInterval {
		r.swept = now
		maps.DeleteFunc(r.windows, func(_ uint64, w window) bool { return !now.Before(w.ends) })
	}
	if len(r.windows) >= maxWindows {
		for key := range r.windows {
			delete(r.windows, key)
			break
		}
	}
}

// Share limits what an owner holds at one time. It remembers only those who hold something.
type Share struct {
	limit int64

	mu   sync.Mutex
	held map[string]int64
}

// NewShare returns a share of which each owner may hold limit.
func NewShare(limit int64) *Share { return &Share{limit: limit, held: map[string]int64{}} }

// Take holds n more, if that is within the limit.
func (s *Share) Take(owner string, n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held[owner] + n
	if held <= s.limit {
		s.held[owner] = held
	}
	return held <= s.limit
}

// Give gives back what Take took.
func (s *Share) Give(owner string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[owner] -= n; s.held[owner] <= 0 {
		delete(s.held, owner)
	}
}
