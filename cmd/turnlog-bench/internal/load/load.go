// Package load repeats operations and times them.
package load

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Result is what a run of operations gave.
type Result struct {
	Took      time.Duration
	Latencies []time.Duration
}

// Drive has each worker repeat op, one at a time, until the time is up.
func Drive(workers int, duration time.Duration, op func(worker int) error) (Result, error) {
	latencies, start := make([][]time.Duration, workers), time.Now()
	err := InParallel(workers, workers, func(worker int) error {
		for at := time.Since(start); at < duration; {
			if err := op(worker); err != nil {
				return err
			}
			end := time.Since(start)
			latencies[worker], at = append(latencies[worker], end-at), end
		}
		return nil
	})
	return Result{time.Since(start), slices.Concat(latencies...)}, err
}

// InParallel calls do count times, width of them at once.
func InParallel(count, width int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(width)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Rate is in operations a second.
func (r Result) Rate() float64 { return float64(len(r.Latencies)) / r.Took.Seconds() }

// Percentile is in milliseconds.
func (r Result) Percentile(p int) float64 {
	if len(r.Latencies) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(r.Latencies))[(len(r.Latencies)-1)*p/100].Seconds() * 1000
}
