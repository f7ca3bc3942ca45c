package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
)

// store is a closed store of real sessions, which stages copy.
type store struct {
	dir string
	load.Seeded
}

func (s store) longPath() string { return "/v1/sessions/" + s.Long.String() }

func (s store) pagePath() string { return s.longPath() + "/journal?limit=1000" }

// seeded makes the stores when they are first needed. The large one has 10,000 sessions
// and over a million events, 100,000 of them in one session; the small one a hundredth of each.
func (b *build) seeded() (err error) {
	if b.large.dir != "" {
		return nil
	}
	if b.small, err = b.seed(b.scaled(100)); err != nil {
		return err
	}
	b.large, err = b.seed(b.scaled(10_000))
	return err
}

func (b *build) seed(sessions int) (s store, err error) {
	fmt.Fprintf(os.Stderr, "%sseeding %d sessions\n", b.label, sessions)
	if s.dir, err = os.MkdirTemp(b.work, "seeded"); err != nil {
		return s, err
	}
	err = b.runWorker(load.Job{Dir: s.dir, Seed: &load.Seed{Sessions: sessions, Prompt: prompt}}, &s.Seeded)
	if err != nil || b.NoSearch {
		return s, err
	}
	return s, b.index(s)
}

// index gives a store the search index that it would have if a server had written it.
func (b *build) index(s store) error {
	server, err := harness.Launch(harness.Options{Binary: b.binary, Data: s.dir})
	if err != nil {
		return err
	}
	if err = awaitIndex(server); err == nil {
		_, err = awaitSavedIndex(server)
	}
	return errors.Join(err, server.Stop())
}

// copyTo copies the store, if there is one, and syncs the copy so that no measurement pays for it.
func (s store) copyTo(dir string) error {
	if s.dir == "" {
		return nil
	}
	if err := os.CopyFS(dir, os.DirFS(s.dir)); err != nil {
		return err
	}
	f, err := os.Open(filepath.Join(dir, journal.FileName))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
