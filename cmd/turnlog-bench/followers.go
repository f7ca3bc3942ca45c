package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	unfollowedTurn, followedTurn   = "turn p50 with no followers", "turn p50 with search and a webhook"
	unfollowedTurns, followedTurns = "turns with no followers", "turns with search and a webhook"

	hookDelay, loadedHookDelay = "webhook: p50 from its commit", "webhook: p50 from its commit, at full load"
	hookCatchUp, searchCatchUp = "webhook: catching up after full load", "search: catching up after full load"
)

// followers measures what search and a webhook together cost a turn, and how far they fall behind. Each measurement has a new server.
func (b *build) followers() (plan, error) {
	single := func(server *harness.Server) (float64, error) {
		talkers, err := b.talkers(server, 1)
		if err != nil {
			return 0, err
		}
		l, err := load.Drive(1, b.seconds(3), func(int) error { return talkers[0].turn(prompt) })
		return l.Percentile(50), err
	}
	meters := []meter{
		{unfollowedTurn, "ms", b.unfollowed(single)},
		{followedTurn, "ms", b.followed(func(f *followed) (float64, error) {
			p50, err := single(f.server)
			if err == nil {
				_, _, err = f.catchUp()
			}
			b.record(hookDelay, "ms", f.received().Percentile(50))
			return p50, err
		})},
		{unfollowedTurns, "/s", b.unfollowed(func(server *harness.Server) (float64, error) { return b.driveTurns(unfollowedTurns, server) })},
		{followedTurns, "/s", b.followed(func(f *followed) (float64, error) {
			rate, err := b.driveTurns(followedTurns, f.server)
			if err != nil {
				return 0, err
			}
			hook, search, err := f.catchUp()
			b.record(loadedHookDelay, "ms", f.received().Percentile(50))
			b.record(hookCatchUp, "s", hook.Seconds())
			b.record(searchCatchUp, "s", search.Seconds())
			return rate, err
		})},
	}
	return plan{meters, func() {
		b.atMost(b.ratio(followedTurn, unfollowedTurn), 1.1)
		b.atMost(b.figure(hookDelay), 100)
	}}, nil
}

func (b *build) unfollowed(measure func(*harness.Server) (float64, error)) func() (float64, error) {
	return func() (float64, error) {
		server, err := b.serve(store{}, "--no-search")
		if err != nil {
			return 0, err
		}
		return measure(server)
	}
}

// followed is a server with search, and the receiver of its webhook.
type followed struct {
	server *harness.Server

	mu     sync.Mutex
	delays []time.Duration // from each message's commit to its arrival
}

func (b *build) followed(measure func(*followed) (float64, error)) func() (float64, error) {
	return func() (float64, error) {
		f := new(followed)
		receiver := httptest.NewServer(f)
		b.later(receiver.Close)
		dir, err := b.folder()
		if err != nil {
			return 0, err
		}
		config := filepath.Join(dir, "turnlog.toml")
		if err := os.WriteFile(config, fmt.Appendf(nil, "[webhooks.all]\nurl = %q\nsecret_env = 'HOOK_SECRET'\n", receiver.URL), 0o600); err != nil {
			return 0, err
		}
		f.server, err = harness.Launch(harness.Options{
			Binary: b.binary, Data: filepath.Join(dir, "data"), Args: []string{"--config", config}, Env: []string{"HOOK_SECRET=whsec_YmVuY2htYXJr"},
		})
		if err != nil {
			return 0, err
		}
		b.later(f.server.Kill)
		return measure(f)
	}
}

func (f *followed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct{ Timestamp time.Time }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	delay := time.Since(message.Timestamp)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delays = append(f.delays, delay)
}

func (f *followed) received() load.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return load.Result{Latencies: f.delays}
}

// catchUp times, from now, how long the receiver takes to have a message for every turn, and search to find a word that is sent last.
func (f *followed) catchUp() (hook, search time.Duration, err error) {
	const lastWord = "zymurgy"
	began := time.Now()
	turns, err := metric(f.server, `turnlog_turns_total{outcome="done"}`)
	if err = errors.Join(err, send(f.server, http.MethodPost, "/v1/sessions", inputBody(lastWord))); err != nil {
		return 0, 0, err
	}
	await := func(what string, took *time.Duration, done func() (bool, error)) error {
		for ; time.Since(began) < 5*time.Minute; time.Sleep(10 * time.Millisecond) {
			if isDone, err := done(); isDone || err != nil {
				*took = time.Since(began)
				return err
			}
		}
		return errors.New(what + " did not catch up")
	}
	var waits errgroup.Group
	waits.Go(func() error {
		return await("the webhook", &hook, func() (bool, error) { return len(f.received().Latencies) > int(turns), nil })
	})
	waits.Go(func() error {
		return await("search", &search, func() (bool, error) {
			found, err := find(f.server, lastWord)
			return len(found.Hits) > 0, err
		})
	})
	err = waits.Wait()
	return hook, search, err
}
