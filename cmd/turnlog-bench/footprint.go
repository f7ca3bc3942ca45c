package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
)

// subscriberKB is the budget of an idle subscriber.
const subscriberKB = 35

func (b *build) start() (plan, error) {
	const clean, killed = "start after a clean stop", "start after a kill"
	const smallClean, smallKilled = clean + ", 1% of the events", killed + ", 1% of the events"
	const cold, smallCold = "cold " + clean, "cold " + smallClean
	const coldKilled = "cold " + killed
	large, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	small, err := b.serve(b.small)
	meters := []meter{
		startAfter(clean, large, (*harness.Server).Stop),
		startAfter(smallClean, small, (*harness.Server).Stop),
		coldStartAfter(cold, large, (*harness.Server).Stop),
		coldStartAfter(smallCold, small, (*harness.Server).Stop),
		startAfter(killed, large, b.killUnderLoad),
		startAfter(smallKilled, small, b.killUnderLoad),
		coldStartAfter(coldKilled, large, b.killUnderLoad),
	}
	return plan{meters, func() {
		b.atMost(b.ratio(clean, smallClean), 2)
		b.atMost(b.ratio(cold, smallCold), 2)
		b.atMost(b.ratio(killed, smallKilled), 5)
	}}, err
}

// startAfter is a meter of the time from a launch to the first list.
func startAfter(name string, server *harness.Server, end func(*harness.Server) error) meter {
	return meter{name, "s", func() (float64, error) {
		if err := end(server); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := server.Restart(); err != nil {
			return 0, err
		}
		server.Client.CloseIdleConnections()
		err := getter(server, "/v1/sessions")(0)
		return time.Since(start).Seconds(), err
	}}
}

// coldStartAfter is startAfter with none of the store in the kernel's cache.
func coldStartAfter(name string, server *harness.Server, end func(*harness.Server) error) meter {
	m := startAfter(name, server, func(s *harness.Server) error {
		return errors.Join(end(s), dropFromCache(filepath.Join(s.Data, journal.FileName)))
	})
	if !canDropFromCache {
		m.measure = nil
	}
	return m
}

// killUnderLoad leaves a log to replay and 64 turns to end.
func (b *bench) killUnderLoad(server *harness.Server) error {
	talkers, err := b.talkers(server, 64)
	if err != nil {
		return err
	}
	if _, err := load.Drive(len(talkers), b.seconds(1), func(i int) error { return talkers[i].turn(prompt) }); err != nil {
		return err
	}
	defer server.Kill()
	return load.InParallel(len(talkers), len(talkers), func(i int) error {
		return send(server, http.MethodPost, talkers[i].path+"/input", inputBody("/slow 1000"))
	})
}

func (b *build) memory() (plan, error) {
	const session, subscriber = "memory of an idle session", "memory of a subscriber"
	server, err := b.serveLarge()
	if err != nil {
		return plan{}, err
	}
	paths := make([]string, len(b.large.Sessions))
	for i, id := range b.large.Sessions {
		paths[i] = "/v1/sessions/" + id.String()
	}
	// growth is what do adds to the server's memory for each session, garbage included.
	growth := func(do func(i int) error) (float64, error) {
		before, beforeErr := anonymousBytes(server.PID())
		err := load.InParallel(len(paths), 16, do)
		after, afterErr := anonymousBytes(server.PID())
		return (after - before) / float64(len(paths)) / 1000, errors.Join(beforeErr, err, afterErr)
	}
	meters := []meter{
		{session, "KB", func() (float64, error) {
			if err := errors.Join(server.Stop(), server.Restart()); err != nil {
				return 0, err
			}
			return growth(func(i int) error { return send(server, http.MethodPost, paths[i]+"/restore", nil) })
		}},
		{subscriber, "KB", func() (float64, error) {
			bodies := make([]io.Closer, len(paths))
			defer closeAll(bodies)
			return growth(func(i int) (err error) {
				bodies[i], err = open(server, http.MethodGet, paths[i]+"/events", nil)
				return err
			})
		}},
	}
	if !canReadMemory() {
		meters[0].measure, meters[1].measure = nil, nil
	}
	return plan{meters, func() {
		b.atMost(b.figure(session), 4)
		b.atMost(b.figure(subscriber), subscriberKB)
	}}, nil
}

func closeAll(bodies []io.Closer) {
	for _, body := range bodies {
		if body != nil {
			_ = body.Close()
		}
	}
}

// anonymousBytes is a server's resident memory without the mapped store, which is the kernel's cache.
func anonymousBytes(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`RssAnon:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.New("the process's status has no RssAnon")
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024, err
}
