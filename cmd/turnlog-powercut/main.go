// Turnlog-powercut records the real binary's writes and syncs with strace, builds the disks that a
// power cut could have left, and checks each against what had been acknowledged by then.
// docs/guarantees.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	disks := flag.Int("disks", 10_000, "how many disks to check")
	seed := flag.Uint64("seed", 1, "seeds the load, the moments of the cuts and what each one loses")
	only := flag.String("only", "", "run only this scenario: serving, filing, migration, compact or restore")
	flag.Parse()
	if err := run(*disks, *seed, *only); err != nil {
		fmt.Fprintf(os.Stderr, "powercut: FAILED with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
}

func run(disks int, seed uint64, only string) error {
	work, err := os.MkdirTemp("", "turnlog-powercut-")
	if err == nil {
		work, err = filepath.EvalSymlinks(work) // as strace prints it
	}
	if err != nil {
		return err
	}
	began, checked := time.Now(), 0
	for _, s := range scenarios {
		if only != "" && only != s.name {
			continue
		}
		share := max(disks*s.percent/100, 1)
		if err := s.run(filepath.Join(work, s.name), share, seed); err != nil {
			return fmt.Errorf("%s: %w\nthe traces are kept in %s", s.name, err, work)
		}
		checked += share
	}
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if checked == 0 {
		return fmt.Errorf("no scenario is named %q", only)
	}
	fmt.Printf("powercut: %d disks passed in %s\n", checked, time.Since(began).Round(time.Second))
	return nil
}

func (s scenario) run(root string, disks int, seed uint64) error {
	w, err := newWorld(root, seed)
	if err != nil {
		return err
	}
	defer w.server.Kill()
	r, err := s.record(w)
	if err != nil {
		return err
	}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(runtime.NumCPU())
	for n := 0; n < disks && failed.Err() == nil; n++ {
		group.Go(func() error { return w.tryCut(r, rand.New(rand.NewPCG(seed, uint64(n)))) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("powercut: %s: %d disks, from %d steps on %d sessions\n", s.name, disks, len(r.steps), len(ledgersOf(w.users)))
	for _, c := range controls {
		if c.scenario == s.name {
			if err := c.run(w, r, seed); err != nil {
				return err
			}
		}
	}
	return nil
}
