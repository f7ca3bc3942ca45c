package main

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// latencyOf is a meter of one client's median latency.
func (b *bench) latencyOf(name string, op func(int) error) meter {
	return meter{name, "ms", func() (float64, error) {
		l, err := load.Drive(1, b.seconds(1), op)
		return l.Percentile(50), err
	}}
}

func (b *build) reads() (plan, error) {
	const (
		ceiling     = "HTTP ceiling, beside the reads"
		page        = "pages of 1,000 events"
		xrange      = "Redis XRANGE of 1,000"
		backfill    = "SSE backfill"
		status      = "status"
		smallStatus = "status, 1% of the events"
		list        = "list of 100"
		smallList   = "list of 100, 1% of the sessions"
		roundTrip   = "round trip"
		lists       = "lists of 100"
	)
	large, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	small, err := b.serve(b.small)
	if err != nil {
		return plan{}, err
	}
	pagePath := b.large.pagePath()
	rangeRate, err := b.redisPages(large, pagePath)
	if err != nil {
		return plan{}, err
	}

	meters := []meter{
		b.ceiling(ceiling, large),
		{page, "/s", rateOf(1, b.seconds(2), getter(large, pagePath))},
		{xrange, "/s", rangeRate},
		{backfill, "events/s", func() (float64, error) { return b.backfillRate(large) }},
		b.roundTrip(roundTrip, large),
		b.latencyOf(status, getter(large, b.large.longPath()+"/status")),
		b.latencyOf(smallStatus, getter(small, b.small.longPath()+"/status")),
		b.latencyOf(list, getter(large, "/v1/sessions")),
		b.latencyOf(smallList, getter(small, "/v1/sessions")),
		{lists, "/s", rateOf(1, b.seconds(1), getter(large, "/v1/sessions"))},
	}
	return plan{meters, func() {
		b.atLeast(b.ratio(page, xrange), 1)
		b.atLeast(b.ratio(page, ceiling), 0.02)
		b.atLeast(b.ratio(backfill, ceiling), 20)
		b.atMost(b.ratio(status, roundTrip), 5)
		b.atMost(b.ratio(status, smallStatus), 2)
		b.atMost(b.ratio(list, roundTrip), 5)
		b.atMost(b.ratio(list, smallList), 2)
		b.atLeast(b.ratio(lists, ceiling), 0.05)
	}}, nil
}

// redisPages gives Redis the events of a page, and returns a measure of reading them back.
func (b *build) redisPages(server *harness.Server, pagePath string) (func() (float64, error), error) {
	redis, err := b.startRedis()
	if redis == nil {
		return nil, err
	}
	events, err := pageEvents(server, pagePath)
	if err != nil {
		return nil, err
	}
	for _, event := range events {
		if err := redis.fill("page", 1, event); err != nil {
			return nil, err
		}
	}
	xrange, err := redis.conn.reread(redisCommand("XRANGE", "page", "-", "+", "COUNT", "1000"))
	return rateOf(1, b.seconds(2), xrange), err
}

func pageEvents(server *harness.Server, pagePath string) (events []json.RawMessage, err error) {
	var page struct {
		Events []struct{ Event json.RawMessage }
	}
	err = server.Call(http.MethodGet, pagePath, nil, &page)
	for _, entry := range page.Events {
		events = append(events, entry.Event)
	}
	return events, err
}

func (b *build) backfillRate(server *harness.Server) (float64, error) {
	start := time.Now()
	events, err := b.subscribe(server, b.large.longPath()+"/events?from_journal_seq=0")
	if err != nil {
		return 0, err
	}
	frames, err := events.until(caughtUp)
	return float64(frames) / time.Since(start).Seconds(), err
}
