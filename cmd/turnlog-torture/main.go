// Turnlog-torture kills the real server again and again under mixed load, and checks
// what is left against its clients' own record. docs/guarantees.md lists the checks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
)

const (
	userCount   = 6
	longestLife = 250 * time.Millisecond
	verifyEvery = 100 // kills
	reportEvery = 25
)

func main() {
	kills := flag.Int("kills", 500, "how often to kill the server")
	seed := flag.Uint64("seed", 1, "seeds the load and the moments of the kills")
	flag.Parse()
	if err := run(*kills, *seed); err != nil {
		fmt.Fprintf(os.Stderr, "torture: FAILED with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
}

func run(kills int, seed uint64) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	data, err := os.MkdirTemp("", "turnlog-torture-")
	if err != nil {
		return err
	}
	server, err := harness.New(harness.Options{Data: data})
	if err != nil {
		return err
	}
	defer server.Kill()
	api, err := client.New(server.URL, client.Options{HTTP: server.Client})
	if err != nil {
		return err
	}
	t := &torture{server: server, api: api, random: rand.New(rand.NewPCG(seed, 0)), filing: make(chan struct{})}
	if err := t.run(ctx, kills, seed); err != nil {
		log := server.Log()
		return fmt.Errorf("%w\nthe store is kept in %s; the server's log ends:\n%s", err, data, log[max(0, len(log)-2000):])
	}
	return os.RemoveAll(data)
}

type torture struct {
	server *harness.Server
	api    *client.Client
	filing chan struct{} // takes a signal when a round of filing is about to start
	ending atomic.Bool   // users finish their sessions and stop

	inFork, inUpload atomic.Int64 // requests that a kill has cut off

	// The killer's own.
	random               *rand.Rand
	startTook            time.Duration
	inFiling, inRecovery int // kills that are known to have cut these off
}

func (t *torture) run(ctx context.Context, kills int, seed uint64) error {
	began := time.Now()
	if err := t.start(); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	users := make([]*user, userCount)
	for i := range users {
		users[i] = &user{torture: t, random: rand.New(rand.NewPCG(seed, uint64(1+i))), bulky: i == 0}
		group.Go(func() error { return users[i].run(groupCtx) })
	}
	group.Go(func() error {
		defer t.ending.Store(true)
		return t.killLoop(groupCtx, kills)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	var ledgers []*ledger
	for _, u := range users {
		ledgers = append(ledgers, u.ledgers...)
	}
	totals, err := t.finalAudit(ctx, ledgers)
	if err != nil {
		return err
	}
	fmt.Printf("torture: passed in %s: %d kills (%d in filing, %d in recovery), which cut off %d forks and %d uploads; %s\n",
		time.Since(began).Round(time.Second), kills, t.inFiling, t.inRecovery, t.inFork.Load(), t.inUpload.Load(), totals)
	if kills >= verifyEvery && (t.inFiling == 0 || t.inRecovery == 0 || t.inFork.Load() == 0 || t.inUpload.Load() == 0) {
		return errors.New("the kills missed filing, recovery, forks or uploads, so the run proves too little")
	}
	return nil
}

// killLoop leaves the server running.
func (t *torture) killLoop(ctx context.Context, kills int) error {
	for n := 1; n <= kills && ctx.Err() == nil; n++ {
		if err := t.killOnce(ctx); err != nil {
			return fmt.Errorf("kill %d: %w", n, err)
		}
		if n%verifyEvery == 0 {
			if err := t.server.Verify(t.server.Data); err != nil {
				return fmt.Errorf("after kill %d: %w", n, err)
			}
		}
		if n%reportEvery == 0 {
			fmt.Printf("torture: %d of %d kills\n", n, kills)
		}
	}
	return errors.Join(ctx.Err(), t.start())
}

func (t *torture) killOnce(ctx context.Context) error {
	aim := t.random.IntN(5)
	if aim == 0 && !t.server.Running() {
		return t.killInRecovery()
	}
	if err := t.start(); err != nil {
		return err
	}
	life := t.upTo(longestLife)
	if aim == 1 {
		select {
		case <-t.filing:
			life /= 20
		case <-time.After(8 * longestLife):
		case <-ctx.Done():
		}
	}
	time.Sleep(life)
	if err := t.kill(); err != nil {
		return err
	}
	cut, err := isInMidFiling(t.server.Data)
	if cut {
		t.inFiling++
	}
	return err
}

func (t *torture) killInRecovery() error {
	if err := t.server.Spawn(); err != nil {
		return err
	}
	time.Sleep(t.startTook/2 + t.upTo(t.startTook/2)) // The first half goes to starting the process.
	err := t.kill()
	if !strings.Contains(t.server.Stdout(), "listening on") {
		t.inRecovery++
	}
	return err
}

func (t *torture) kill() error {
	if !t.server.Running() {
		return errors.New("the server ended by itself")
	}
	t.server.Kill()
	return nil
}

// start starts the server unless it runs, with or without --auto-restore.
func (t *torture) start() error {
	if t.server.Running() {
		return nil
	}
	t.server.Args = []string{fmt.Sprint("--auto-restore=", t.random.IntN(2) == 0)}
	began := time.Now()
	err := t.server.Restart()
	t.startTook = time.Since(began)
	return err
}

func (t *torture) upTo(d time.Duration) time.Duration {
	return time.Duration(t.random.Float64() * float64(d))
}
