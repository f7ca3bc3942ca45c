package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

func (b *bench) ceiling(name string, server *harness.Server) probe {
	return probe{name, "/s", rateOf(64, b.seconds(3), getter(server, "/v1/capabilities"))}
}

func (b *bench) turns() error {
	const (
		ceiling = "HTTP ceiling"
		many    = "turns, 64 sessions"
		p99     = "turn p99, 64 sessions"
		p50     = "turn p50, 1 session"
		commits = "commits a turn, 1 session"
	)
	if err := b.seeded(); err != nil {
		return err
	}
	server, err := b.serve(b.large)
	if err != nil {
		return err
	}
	talkers, err := b.talkers(server, 64)
	if err != nil {
		return err
	}
	turn := func(i int) error { return talkers[i].turn(prompt) }

	err = b.interleave(
		b.ceiling(ceiling, server),
		probe{many, "/s", func() (float64, error) {
			l, err := drive(len(talkers), b.seconds(10), turn)
			b.record(p99, "ms", l.percentile(99))
			return l.rate(), err
		}},
		probe{p50, "ms", func() (float64, error) {
			before, err := commitCount(server)
			if err != nil {
				return 0, err
			}
			l, err := drive(1, b.seconds(3), turn)
			if err != nil {
				return 0, err
			}
			after, err := commitCount(server)
			b.record(commits, "", (after-before)/float64(len(l.latencies)))
			return l.percentile(50), err
		}},
	)
	if err != nil {
		return err
	}
	b.atLeast(b.ratio(many, ceiling), 0.15)
	b.atMost(b.figure(p99), 100)
	b.atMost(b.figure(p50), 2)
	b.atMost(b.figure(commits), 2)
	return nil
}

func commitCount(server *harness.Server) (float64, error) {
	return metric(server, "turnlog_commit_duration_seconds_count")
}

func metric(server *harness.Server, name string) (float64, error) {
	reply, err := server.Do(http.MethodGet, "/metrics", nil)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(reply.Body)
	if match == nil {
		return 0, fmt.Errorf("/metrics has no %s", name)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
