package registry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/turnlog/turnlog/internal/sleep"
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
		if err := sleep.For(ctx, drainPoll); err != nil {
			return err
		}
	}
}

func (s *session) isWorking() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn.running() != nil && !s.turn.canPark()
}
