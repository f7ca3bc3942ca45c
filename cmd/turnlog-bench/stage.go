package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// stage sets up a build for some measurements. It gives the same meters for every build.
type stage func(*build) (plan, error)

type plan struct {
	meters []meter
	judge  func() // sets the targets, once all rounds are over
}

// meter measures one figure once.
type meter struct {
	name, unit string
	measure    func() (float64, error) // nil if it has to be skipped
}

// rateOf is a meter's measure of op's rate.
func rateOf(workers int, duration time.Duration, op func(worker int) error) func() (float64, error) {
	return func() (float64, error) {
		l, err := load.Drive(workers, duration, op)
		return l.Rate(), err
	}
}

// runStage runs the meters in turn, round after round, and each on every build before the next,
// so that a change in the machine's speed hits all alike. The builds take turns to go first.
func (b *bench) runStage(setUp stage, builds []*build) (err error) {
	defer b.cleanUpTo(0)
	plans := make([]plan, len(builds))
	for i, one := range builds {
		if plans[i], err = setUp(one); err != nil {
			return fmt.Errorf("%s%w", one.label, err)
		}
	}
	for round := range b.Rounds {
		for m := range plans[0].meters {
			for turn := range builds {
				i := (round + turn) % len(builds)
				if err := builds[i].read(plans[i].meters[m]); err != nil {
					return err
				}
			}
		}
	}
	plans[0].judge()
	return nil
}

func (b *build) read(m meter) error {
	if m.measure == nil {
		b.series(m.name, m.unit)
		return nil
	}
	defer b.cleanUpTo(len(b.cleanups))
	value, err := m.measure()
	if err != nil {
		return fmt.Errorf("%s%s: %w", b.label, m.name, err)
	}
	b.record(m.name, m.unit, value)
	return nil
}

// later runs cleanup when the measurement ends, or outside of one when the stage does.
func (b *bench) later(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

func (b *bench) cleanUpTo(kept int) {
	for _, cleanup := range slices.Backward(b.cleanups[kept:]) {
		cleanup()
	}
	b.cleanups = b.cleanups[:kept]
}

// folder makes a folder that is removed [bench.later].
func (b *bench) folder() (string, error) {
	dir, err := os.MkdirTemp(b.work, "")
	b.later(func() { _ = os.RemoveAll(dir) })
	return dir, err
}
