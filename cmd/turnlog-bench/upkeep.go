package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// backups takes backups of the large store, one after the other, beside a small turn every 10 ms.
func (b *build) backups() (plan, error) {
	const took, idle, busy = "a backup beside small turns", "p99 of a small turn, idle", "p99 of a small turn, during backups"
	server, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	talkers, err := b.talkers(server, 1)
	if err != nil {
		return plan{}, err
	}
	period := b.seconds(8) // for enough turns to have a p99
	measure := func() (float64, error) {
		alone, err := talkers[0].probe(func() error { time.Sleep(period); return nil })
		if err != nil {
			return 0, err
		}
		var taken load.Result
		beside, err := talkers[0].probe(func() (err error) {
			taken, err = load.Drive(1, period, getter(server, "/v1/backup"))
			return err
		})
		if err != nil {
			return 0, err
		}
		b.record(idle, "ms", alone.turns.Percentile(99))
		b.record(busy, "ms", beside.turns.Percentile(99))
		return taken.Percentile(50) / 1000, nil
	}
	return plan{[]meter{{took, "s", measure}}, func() { b.atMost(b.ratio(busy, idle), 2) }}, nil
}

// deletes has no target of its own. Its figures are for --beside.
func (b *build) deletes() (plan, error) {
	meters := []meter{{"retention", "sessions/s", b.retentionRate}, {"deleting sessions of 600 kB", "sessions/s", b.largeDeleteRate}}
	return plan{meters, func() {}}, b.seeded()
}

// retentionRate starts a server on the large store, all of which has expired.
func (b *build) retentionRate() (float64, error) {
	server, err := b.serveLarge()
	if err != nil {
		return 0, err
	}
	if err := server.Stop(); err != nil {
		return 0, err
	}
	server.Args = []string{"--retention", "1s"}
	return rateOfEmptying(server, len(b.large.Sessions)+1, server.Restart)
}

// largeDeleteRate deletes with one client, as a script would.
func (b *build) largeDeleteRate() (float64, error) {
	server, err := b.serve(store{})
	if err != nil {
		return 0, err
	}
	talkers, err := b.talkers(server, b.scaled(300))
	if err != nil {
		return 0, err
	}
	const storedBytes = 600_000
	body := imageInput("", storedBytes*3/4)
	err = load.InParallel(len(talkers), 4, func(i int) error { return talkers[i].postUntil(body, turnDone) })
	if err = errors.Join(err, server.Stop(), server.Restart()); err != nil {
		return 0, err
	}
	server.Client.CloseIdleConnections()
	return rateOfEmptying(server, len(talkers), func() error {
		return load.InParallel(len(talkers), 1, func(i int) error { return send(server, http.MethodDelete, talkers[i].path, nil) })
	})
}

// rateOfEmptying counts the time until no session is listed and the space that they took is free, but for a megabyte.
func rateOfEmptying(server *harness.Server, sessions int, begin func() error) (float64, error) {
	start := time.Now()
	if err := begin(); err != nil {
		return 0, err
	}
	server.Client.CloseIdleConnections()
	for ; time.Since(start) < 10*time.Minute; time.Sleep(20 * time.Millisecond) {
		var list struct{ Sessions []struct{} }
		if err := server.Call(http.MethodGet, "/v1/sessions?limit=1", nil, &list); err != nil {
			return 0, err
		} else if len(list.Sessions) > 0 {
			continue
		}
		if used, err := metric(server, "turnlog_store_used_bytes"); err != nil || used < 1<<20 {
			return float64(sessions) / time.Since(start).Seconds(), err
		}
	}
	return 0, errors.New("the store was not emptied")
}
