package replica

import (
	"context"
	"time"

	"github.com/turnlog/turnlog/internal/sleep"
)

// insistTries is how often a request of a snapshot or a restore is made.
const insistTries = 6

// pause waits for a time or a wake-up, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// backOff doubles with each failure before, up to a multiple of the first.
func (t tuning) backOff(failures, longest int) time.Duration {
	return t.retryAfter * time.Duration(min(1<<min(failures, 30), longest))
}

// insist repeats a request whose failure may pass.
func (t tuning) insist(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		if err == nil || isDamage(err) || isRefusal(err) || failures+1 == insistTries || sleep.For(ctx, t.backOff(failures, longestShipRetry)) != nil {
			return err
		}
	}
}

// within gives up on work that outlasts its time, also if that is stuck in a call to a file system that has gone.
func within[T any](limit time.Duration, work func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	done := make(chan func() (T, error), 1)
	go func() {
		result, err := work(ctx)
		done <- func() (T, error) { return result, err }
	}()
	select {
	case outcome := <-done:
		return outcome()
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

// stamp writes a time as "turnlog restore --at" takes it.
func stamp(unixNano int64) string { return time.Unix(0, unixNano).UTC().Format(time.RFC3339Nano) }
