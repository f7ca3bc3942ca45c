package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 2 * time.Second
)

// retry repeats attempt after passing failures, for as long as the options allow.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	deadline := time.Now().Add(c.opts.RetryFor)
	for failures := 0; ; failures++ {
		err := attempt()
		if err == nil || !c.isPassing(err) {
			return err
		}
		if pause := pauseAfter(failures, err); time.Until(deadline) < pause || !sleep(ctx, pause) {
			return err
		}
	}
}

// isPassing reports whether the same request may succeed later.
func (c *Client) isPassing(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		// 502 to 504 are also what a proxy says while the server restarts.
		return refused.Retryable || (refused.Status >= http.StatusBadGateway && refused.Status <= http.StatusGatewayTimeout)
	}
	return c.reached.Load() && !errors.Is(err, ErrMalformed)
}

// pauseAfter is random, so that the clients of a restarted server do not return together.
func pauseAfter(failures int, err error) time.Duration {
	pause := min(firstPause<<min(failures, 16), longestPause)
	pause -= rand.N(pause / 2)
	if refused, ok := errors.AsType[*Error](err); ok {
		return max(pause, refused.RetryAfter)
	}
	return pause
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
