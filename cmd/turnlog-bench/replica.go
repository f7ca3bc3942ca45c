package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	plainTurns, replicatedTurns = "turns with no replica", "turns with a replica"
	p99OfTurns, cpuOfTurns      = ": p99", ": CPU for each"

	firstSnapshot = "replica: first snapshot"
	highestLag    = "replica: highest lag"
	lostAtKill    = "replica: lost at a kill"
	restoreTime   = "replica: restore"

	lagMetric = "turnlog_replica_lag_seconds"
)

// replica runs the load of the part "turns" without and with a replica in a folder. The
// lag is sampled from the metric, and checked by what a restore lacks after a kill.
func (b *build) replica() (plan, error) {
	if err := b.seeded(); err != nil {
		return plan{}, err
	}
	meters := []meter{
		{plainTurns, "/s", func() (float64, error) {
			server, err := b.serve(b.large)
			if err != nil {
				return 0, err
			}
			return b.driveTurns(plainTurns, server)
		}},
		{replicatedTurns, "/s", b.replicatedTurns},
	}
	return plan{meters, func() {
		b.atMost(b.figure(highestLag), 2)
		b.atMost(b.figure(lostAtKill), 2)
		b.atLeast(b.ratio(replicatedTurns, plainTurns), 0.8)
	}}, nil
}

func (b *build) driveTurns(name string, server *harness.Server) (rate float64, err error) {
	talkers, err := b.talkers(server, 64)
	if err != nil {
		return 0, err
	}
	const cpuMetric = "process_cpu_seconds_total"
	before, beforeErr := metric(server, cpuMetric)
	l, err := load.Drive(len(talkers), b.seconds(10), func(i int) error { return talkers[i].turn(prompt) })
	after, afterErr := metric(server, cpuMetric)
	b.record(name+p99OfTurns, "ms", l.Percentile(99))
	b.record(name+cpuOfTurns, "µs", (after-before)*1e6/float64(len(l.Latencies)))
	return l.Rate(), errors.Join(beforeErr, err, afterErr)
}

func (b *build) replicatedTurns() (rate float64, err error) {
	dir, err := b.folder()
	if err != nil {
		return 0, err
	}
	replica := filepath.Join(dir, "replica")
	server, err := b.serve(b.large, "--replica", replica)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	for lag := 1.0; lag > 0; time.Sleep(10 * time.Millisecond) {
		if lag, err = metric(server, lagMetric); err != nil || time.Since(began) > harness.Patience {
			return 0, errors.Join(errors.New("the replica did not catch up"), err)
		}
	}
	b.record(firstSnapshot, "s", time.Since(began).Seconds())

	ctx, stopSampling := context.WithCancel(context.Background())
	var sampling errgroup.Group
	var highest float64
	sampling.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			lag, err := metric(server, lagMetric)
			if highest = max(highest, lag); err != nil {
				return err
			}
		}
		return nil
	})
	rate, err = b.driveTurns(replicatedTurns, server)
	stopSampling()
	if err = errors.Join(err, sampling.Wait()); err != nil {
		return 0, err
	}
	killed := time.Now()
	server.Kill()
	b.record(highestLag, "s", highest)
	return rate, b.restore(replica, filepath.Join(dir, "restored"), killed)
}

var restoredUpTo = regexp.MustCompile(`up to its commit of (\S+)`)

func (b *build) restore(replica, data string, killed time.Time) error {
	began := time.Now()
	result, err := harness.Output(harness.Command(b.binary, "restore", "--from", replica, "--data", data))
	match := restoredUpTo.FindStringSubmatch(result.Stdout)
	if err != nil || match == nil {
		return errors.Join(fmt.Errorf("the restore failed: %s", result.Stderr), err)
	}
	b.record(restoreTime, "s", time.Since(began).Seconds())
	upTo, err := time.Parse(time.RFC3339, match[1])
	b.record(lostAtKill, "s", killed.Sub(upTo).Seconds())
	return err
}
