package main

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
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

func seed(j *journal.Journal, job load.Seed) (load.Seeded, error) {
	s := load.Seeded{Sessions: make([]uuid.UUID, job.Sessions)}
	live, err := registry.Open(j, sse.NewHub(j, sse.Options{}), registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	if err == nil {
		err = errors.Join(fill(&s, j, live, job.Prompt), live.Close(context.Background()))
	}
	return s, err
}

// fill runs the sessions' turns side by side, as a server would, so that their rows are filed a few at a time.
func fill(s *load.Seeded, j *journal.Journal, live *registry.Registry, prompt string) error {
	turn := func(id *uuid.UUID) error {
		if *id == uuid.Nil {
			created, err := live.Create(context.Background(), "", nil, registry.Origin{})
			if *id = created.SessionID; err != nil {
				return err
			}
		}
		return runTurn(j, live, *id, prompt)
	}
	for range turnsPerSession {
		if err := load.InParallel(len(s.Sessions), 512, func(i int) error { return turn(&s.Sessions[i]) }); err != nil {
			return err
		}
	}
	for events := 0; events < 10*len(s.Sessions); events += eventsPerTurn {
		if err := turn(&s.Long); err != nil {
			return err
		}
	}
	return nil
}

func runTurn(j *journal.Journal, live *registry.Registry, id uuid.UUID, prompt string) error {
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
