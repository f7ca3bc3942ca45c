package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const (
	eventsPerTurn   = 6
	turnsPerSession = 15
)

var storeOptions = journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}

// store is a closed store of real sessions, which suites copy.
type store struct {
	dir      string
	sessions []uuid.UUID
	long     uuid.UUID // a session with ten events for each of the others
}

// seeded makes the stores when they are first needed. The large one has 10,000 sessions
// and over a million events, 100,000 of them in one session; the small one a hundredth of each.
func (b *bench) seeded() (err error) {
	if b.large.dir != "" {
		return nil
	}
	if b.small, err = seed(filepath.Join(b.work, "small"), b.scaled(100)); err != nil {
		return err
	}
	b.large, err = seed(filepath.Join(b.work, "large"), b.scaled(10_000))
	return err
}

func seed(dir string, sessions int) (store, error) {
	fmt.Fprintf(os.Stderr, "seeding %d sessions\n", sessions)
	s := store{dir: dir, sessions: make([]uuid.UUID, sessions)}
	j, err := journal.Open(dir, storeOptions)
	if err != nil {
		return s, err
	}
	live, err := registry.Open(j, sse.NewHub(j, sse.Options{}), registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	if err == nil {
		err = errors.Join(s.fill(j, live), live.Close(context.Background()))
	}
	return s, errors.Join(err, j.Close())
}

// fill runs the sessions' turns side by side, as a server would, so that their rows are filed a few at a time.
func (s *store) fill(j *journal.Journal, live *registry.Registry) error {
	turn := func(id *uuid.UUID) error {
		if *id == uuid.Nil {
			created, err := live.Create(context.Background(), "", nil, registry.Origin{})
			if *id = created.SessionID; err != nil {
				return err
			}
		}
		return runTurn(j, live, *id)
	}
	for range turnsPerSession {
		if err := inParallel(len(s.sessions), 512, func(i int) error { return turn(&s.sessions[i]) }); err != nil {
			return err
		}
	}
	for events := 0; events < 10*len(s.sessions); events += eventsPerTurn {
		if err := turn(&s.long); err != nil {
			return err
		}
	}
	return nil
}

func runTurn(j *journal.Journal, live *registry.Registry, id uuid.UUID) error {
	commits := make(chan struct{}, 1)
	defer j.Watch(reader.Stream(id), func(journal.Stream) {
		select {
		case commits <- struct{}{}:
		default:
		}
	})()
	if _, err := live.Submit(context.Background(), id, []event.Block{event.Text(prompt)}, registry.Origin{}); err != nil {
		return err
	}
	for {
		<-commits
		if head, err := j.Head(reader.Stream(id)); err != nil || !head.Summary.Unfinished() {
			return err
		}
	}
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
