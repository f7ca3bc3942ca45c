package acp

import (
	"context"
	"slices"
	"sync"
	"time"
)

const defaultPoolSize = 8

// Pool caps the processes of the agents that share it. Past the cap, turns wait in
// order, and the processes that have been idle longest are stopped to make room.
// The turns of one owner's sessions get at most half of the places.
type Pool struct {
	size   int
	shares shares

	mu      sync.Mutex
	running int             // places taken; a process keeps its place until it is gone
	idle    []idler         // oldest first
	leaving map[*child]bool // on their way out, so their places will come free
	waiting []chan struct{} // oldest first; closing one grants it a place
}

type idler struct {
	child   *child
	timeout *time.Timer
}

// NewPool returns a pool for size processes, or for 8 if size is not positive.
func NewPool(size int) *Pool {
	if size <= 0 {
		size = defaultPoolSize
	}
	return &Pool{size: size, shares: shares{byOwner: map[string]*share{}}, leaving: map[*child]bool{}}
}

// Running counts the pool's processes.
func (p *Pool) Running() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running
}

// change runs fn under the lock, and then serves the turns that wait.
func (p *Pool) change(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn()
	for len(p.waiting) > 0 && p.running < p.size {
		close(p.waiting[0])
		p.waiting = p.waiting[1:]
		p.running++
	}
	for len(p.waiting) > len(p.leaving) && len(p.idle) > 0 {
		p.evict(p.idle[0].child)
	}
}

// reserve waits for a place, which free gives back. If none is free, it tells waiting when the wait begins and ends.
func (p *Pool) reserve(ctx context.Context, waiting func(bool)) error {
	granted := make(chan struct{})
	p.change(func() { p.waiting = append(p.waiting, granted) })
	select {
	case <-granted:
		return nil
	default:
	}
	waiting(true)
	defer waiting(false)
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	p.change(func() {
		if i := slices.Index(p.waiting, granted); i >= 0 {
			p.waiting = slices.Delete(p.waiting, i, i+1)
		} else {
			p.running--
		}
	})
	return ctx.Err()
}

// free gives back the place of a process that is gone or, with nil, that never started.
func (p *Pool) free(c *child) {
	p.change(func() {
		p.removeIdle(c)
		delete(p.leaving, c)
		p.running--
	})
}

// park keeps c for its session's next turn, until timeout or until its place is needed.
func (p *Pool) park(c *child, timeout time.Duration) {
	expire := func() { p.change(func() { p.evict(c) }) }
	p.change(func() {
		if c.alive.Err() == nil {
			p.idle = append(p.idle, idler{c, time.AfterFunc(timeout, expire)})
		}
	})
}

// claim takes c back from park. If it cannot, c is gone or on its way out.
func (p *Pool) claim(c *child) (claimed bool) {
	p.change(func() { claimed = c.alive.Err() == nil && p.removeIdle(c) })
	return claimed
}

// evict stops c if it is still idle.
func (p *Pool) evict(c *child) {
	if p.removeIdle(c) {
		p.leaving[c] = true
		c.quit(errStopped)
	}
}

func (p *Pool) removeIdle(c *child) bool {
	i := slices.IndexFunc(p.idle, func(each idler) bool { return each.child == c })
	if i < 0 {
		return false
	}
	p.idle[i].timeout.Stop()
	p.idle = slices.Delete(p.idle, i, i+1)
	return true
}
