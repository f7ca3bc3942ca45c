// Package retention deletes, in the background, what has been idle for too long.
package retention

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/sleep"
)

// An Expirer deletes what has not been active since a time, and counts it.
type Expirer func(ctx context.Context, since time.Time) (deleted int, err error)

// Start sweeps now, and then ten times per period, but at least once a minute, until stop returns.
func Start(period time.Duration, log zerolog.Logger, expirers ...Expirer) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for ctx.Err() == nil {
			for _, expire := range expirers {
				deleted, err := expire(ctx, time.Now().Add(-period))
				if deleted > 0 {
					log.Info().Int("deleted", deleted).Msg("retention")
				}
				if err != nil && ctx.Err() == nil {
					log.Error().Err(err).Msg("retention failed")
				}
			}
			_ = sleep.For(ctx, min(period/10, time.Minute))
		}
	})
	return func() { cancel(); sweeper.Wait() }
}
