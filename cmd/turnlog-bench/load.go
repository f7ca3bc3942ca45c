package main

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// load is what a run of operations gave.
type load struct {
	took      time.Duration
	latencies []time.Duration // sorted
}

// drive has each worker repeat op, one at a time, until the time is up.
func drive(workers int, duration time.Duration, op func(worker int) error) (load, error) {
	latencies, start := make([][]time.Duration, workers), time.Now()
	err := inParallel(workers, workers, func(worker int) error {
		for at := time.Since(start); at < duration; {
			if err := op(worker); err != nil {
				return err
			}
			end := time.Since(start)
			latencies[worker], at = append(latencies[worker], end-at), end
		}
		return nil
	})
	l := load{time.Since(start), slices.Concat(latencies...)}
	slices.Sort(l.latencies)
	return l, err
}

func inParallel(count, width int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(width)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func (l load) rate() float64 { return float64(len(l.latencies)) / l.took.Seconds() }

// percentile is in milliseconds.
func (l load) percentile(p int) float64 {
	if len(l.latencies) == 0 {
		return 0
	}
	return l.latencies[(len(l.latencies)-1)*p/100].Seconds() * 1000
}

// rateOf is a probe's measure of op's rate.
func rateOf(workers int, duration time.Duration, op func(worker int) error) func() (float64, error) {
	return func() (float64, error) {
		l, err := drive(workers, duration, op)
		return l.rate(), err
	}
}
