// Turnlog-soak runs the real server under a steady mixed load, with retention,
// deletes, backups and reconnecting subscribers. It fails unless memory, goroutines,
// open files and the store's size end level, and the store and every backup verify.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
)

const (
	users     = 16
	pace      = 400 * time.Millisecond // between one user's sessions
	retention = 5 * time.Second        // short, so that the store turns over many times
	backups   = 6
)

// soak is one run.
type soak struct {
	duration time.Duration
	seed     uint64
	folder   string
	server   *harness.Server
	client   *client.Client
	done     tally

	// copying is held through an import or a backup. The server asks an import to retry
	// while too many run, or while a backup keeps the rows of its deleted namesake.
	copying sync.Mutex
}

func main() {
	s := new(soak)
	flag.DurationVar(&s.duration, "duration", 10*time.Minute, "how long the load runs, 1m or more")
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the users' choices")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak failed:", err)
		os.Exit(1)
	}
	fmt.Println("soak passed")
}

func (s *soak) run(ctx context.Context) (err error) {
	if s.duration < time.Minute {
		return errors.New("-duration must be 1m or more, or the server is still warming up")
	}
	if s.folder, err = os.MkdirTemp("", "turnlog-soak-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.folder)
	s.server, err = harness.Launch(harness.Options{
		Data: filepath.Join(s.folder, "data"),
		Args: []string{"--retention", retention.String(), "--log-level", "error", "--relay-redeem-rate", "1000", "--relay-address-rate", "1000"},
	})
	if err != nil {
		return err
	}
	defer s.server.Kill()
	if s.client, err = client.New(s.server.URL, client.Options{HTTP: s.server.Client}); err != nil {
		return err
	}

	fmt.Printf("%d users for %s, retention %s, seed %d\n\n", users, s.duration, retention, s.seed)
	err = errors.Join(s.measure(ctx), s.server.Stop(), s.server.Verify(s.server.Data))
	if log := s.server.Log(); log != "" {
		err = errors.Join(err, fmt.Errorf("the server logged errors:\n%s", log))
	}
	return err
}

// measure applies the load, and compares the server before, during and after it.
func (s *soak) measure(ctx context.Context) error {
	fresh, err := s.server.Metrics()
	if err != nil {
		return err
	}
	release, err := s.holdAtGate(ctx)
	if err != nil {
		return err
	}
	samples, err := s.load(ctx)
	if err != nil {
		return err
	}
	if err := release(); err != nil {
		return fmt.Errorf("the session that waited at a gate throughout: %w", err)
	}
	fmt.Printf("\n%s\n\n", &s.done)
	return errors.Join(checkLevel(os.Stdout, samples), s.checkRest(ctx, fresh))
}

// load runs the users and the backups to the end of the run, and samples the server meanwhile.
func (s *soak) load(ctx context.Context) (samples []sample, err error) {
	end := time.Now().Add(s.duration)
	ctx, cancel := context.WithDeadline(ctx, end.Add(harness.Patience))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	every := func(period time.Duration, work func(context.Context) error) {
		group.Go(func() error { return repeat(ctx, period, end, work) })
	}
	for i := range uint64(users) {
		every(pace, s.newUser(group, i).converse)
	}
	every(pace, s.passRelay)
	every(s.duration/backups-time.Second, s.backUp)
	every(s.duration/samplesPerRun, func(context.Context) error {
		now, err := s.server.Metrics()
		if err != nil {
			return err
		}
		samples = append(samples, now)
		printProgress(s.duration-time.Until(end), samples)
		return nil
	})
	err = group.Wait()
	return samples, err
}

// repeat calls work once a period until end. It does not catch up when work is slow.
func repeat(ctx context.Context, period time.Duration, end time.Time, work func(context.Context) error) error {
	ticker, over := time.NewTicker(period), time.After(time.Until(end))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-over:
			return nil
		case <-ticker.C:
			if err := work(ctx); err != nil {
				return err
			}
		}
	}
}

// backUp takes a backup as an operator does, and verifies it.
func (s *soak) backUp(context.Context) error {
	folder, err := os.MkdirTemp(s.folder, "backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	s.copying.Lock()
	result, err := harness.Output(s.server.Command("backup", filepath.Join(folder, "journal.db")))
	s.copying.Unlock()
	if err != nil {
		return err
	}
	if result.Code != 0 {
		return fmt.Errorf("backup: %s", result.Stderr)
	}
	s.done.backups.Add(1)
	return s.server.Verify(folder)
}
