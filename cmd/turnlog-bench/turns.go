package main

import (
	"fmt"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

func (b *build) turns() (plan, error) {
	const (
		ceiling = "HTTP ceiling"
		many    = "turns, 64 sessions"
		p99     = "turn p99, 64 sessions"
		p50     = "turn p50, 1 session"
		commits = "commits a turn, 1 session"
		bare    = "bare turn"
	)
	server, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	talkers, err := b.talkers(server, 64)
	if err != nil {
		return plan{}, err
	}
	turn := func(i int) error { return talkers[i].turn(prompt) }

	meters := []meter{
		b.ceiling(ceiling, server),
		{many, "/s", func() (float64, error) {
			l, err := load.Drive(len(talkers), b.seconds(10), turn)
			b.record(p99, "ms", l.Percentile(99))
			return l.Rate(), err
		}},
		b.bareTurn(bare, server),
		{p50, "ms", func() (float64, error) {
			before, err := commitCount(server)
			if err != nil {
				return 0, err
			}
			l, err := load.Drive(1, b.seconds(3), turn)
			if err != nil {
				return 0, err
			}
			after, err := commitCount(server)
			b.record(commits, "", (after-before)/float64(len(l.Latencies)))
			return l.Percentile(50), err
		}},
	}
	return plan{meters, func() {
		b.atLeast(b.ratio(many, ceiling), 0.15)
		wait := &series{Name: "a request's time at the ceiling"}
		for _, rate := range b.figure(ceiling).Samples {
			wait.add(ceilingClients * 1000 / rate)
		}
		b.atMost(divide(b.figure(p99), wait), 40)
		b.atMost(b.ratio(p50, bare), 1.8)
		b.atMost(b.figure(commits), 2)
	}}, nil
}

func commitCount(server *harness.Server) (float64, error) {
	return metric(server, "turnlog_commit_duration_seconds_count")
}

func metric(server *harness.Server, name string) (float64, error) {
	metrics, err := server.Metrics()
	value, ok := metrics[name]
	if err == nil && !ok {
		err = fmt.Errorf("/metrics has no %s", name)
	}
	return value, err
}
