package acp

import (
	"context"
	"sync"
)

// shares keeps one owner's turns from taking all of a pool's places, as they would by waiting at gates.
type shares struct {
	mu      sync.Mutex
	byOwner map[string]*share // while the owner has a turn
}

type share struct {
	running chan struct{} // holds one value for each turn
	turns   int           // running or waiting
}

// admit waits until the owner's turns hold less than half of the places, or none. Sessions with no owner do not wait.
func (p *Pool) admit(ctx context.Context, owner string, waiting func(bool)) (done func(), err error) {
	if owner == "" {
		return func() {}, nil
	}
	own := p.shares.join(owner, max(1, p.size/2))
	done = func() {
		<-own.running
		p.shares.leave(owner)
	}
	select {
	case own.running <- struct{}{}:
		return done, nil
	default:
	}
	waiting(true)
	defer waiting(false)
	select {
	case own.running <- struct{}{}:
		return done, nil
	case <-ctx.Done():
		p.shares.leave(owner)
		return nil, ctx.Err()
	}
}

func (s *shares) join(owner string, size int) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byOwner[owner] == nil {
		s.byOwner[owner] = &share{running: make(chan struct{}, size)}
	}
	s.byOwner[owner].turns++
	return s.byOwner[owner]
}

func (s *shares) leave(owner string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byOwner[owner].turns--; s.byOwner[owner].turns == 0 {
		delete(s.byOwner, owner)
	}
}
