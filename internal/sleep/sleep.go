// Package sleep is [time.Sleep] for work that can be cancelled.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed or ctx ends. It returns ctx's error, also if both have happened.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
