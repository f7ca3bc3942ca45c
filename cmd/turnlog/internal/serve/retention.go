package serve

import (
	"context"
	"sync"
	"time"
)

// An expirer deletes what has not been active since a time, and counts it.
type expirer func(ctx context.Context, since time.Time) (deleted int, err error)

// startRetention sweeps now, and then ten times per retention period, but at least once a minute.
func (s *server) startRetention() error {
	if s.Retention == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for ctx.Err() == nil {
			s.sweep(ctx)
			select {
			case <-time.After(min(s.Retention/10, time.Minute)):
			case <-ctx.Done():
			}
		}
	})
	s.onClose(func() error { cancel(); sweeper.Wait(); return nil })
	return nil
}

func (s *server) sweep(ctx context.Context) {
	for _, expire := range s.expirers {
		deleted, err := expire(ctx, time.Now().Add(-s.Retention))
		if deleted > 0 {
			s.log.Info().Int("deleted", deleted).Msg("retention")
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error().Err(err).Msg("retention failed")
		}
	}
}
