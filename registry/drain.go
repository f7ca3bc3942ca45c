package registry

import (
	"context"
	"maps"
	"slices"
	"time"
)

// drainPoll is how often Drain looks for running turns.
const drainPoll = 20 * time.Millisecond

// Drain lets the running turns finish, ahead of [Registry.Close]. From its call on, input is stored
// to run after a restart. It returns when each open turn can wait through one, or when ctx ends.
func (r *Registry) Drain(ctx context.Context) error {
	r.draining.Store(true)
	for {
		r.mu.RLock()
		sessions := slices.Collect(maps.Values(r.sessions))
		r.mu.RUnlock()
		if !slices.ContainsFunc(sessions, (*session).isWorking) {
			return nil
		}
		select {
		case <-time.After(drainPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) isWorking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn.running() != nil && !s.turn.canPark()
}
