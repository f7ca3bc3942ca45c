package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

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
	pageRows     = 20     // the sessions of each owner, and the gates of a page
	liveAtOnce   = 20_000 // sessions, while seeding
	seedingWidth = 512
)

// population is a store of named sessions, whose owners take turns to start one.
// One session in a hundred waits at a gate, and at least a page of them do.
type population struct{ store }

func (p population) owners() int { return len(p.Sessions) / pageRows }

func (p population) gates() int { return max(len(p.Sessions)/100, pageRows) }

func (p population) owner(session int) string { return fmt.Sprint("user-", session%p.owners()) }

// name is one that every owner has.
func (p population) name(session int) string { return fmt.Sprint("chat-", session/p.owners()) }

func (b *build) seedPopulation(sessions int) (p population, err error) {
	start := time.Now()
	p.Sessions = make([]uuid.UUID, sessions/pageRows*pageRows)
	fmt.Fprintf(os.Stderr, "seeding %d sessions with owners\n", len(p.Sessions))
	if p.dir, err = b.folder(); err != nil {
		return p, err
	}
	j, err := journal.Open(p.dir, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	if err != nil {
		return p, err
	}
	idle := len(p.Sessions) - p.gates()
	for from := 0; from < idle && err == nil; from += liveAtOnce {
		err = p.start(j, from, min(from+liveAtOnce, idle), false)
	}
	if err == nil {
		err = p.start(j, idle, len(p.Sessions), true)
	}
	err = errors.Join(err, j.Close())
	fmt.Fprintf(os.Stderr, "seeded in %s\n", time.Since(start).Round(time.Second))
	return p, err
}

// start makes some of the sessions with a registry of their own, which would otherwise keep them all in memory.
func (p population) start(j *journal.Journal, from, to int, gated bool) error {
	hub := sse.NewHub(j, sse.Options{})
	defer hub.Close()
	live, err := registry.Open(j, hub, registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	if err != nil {
		return err
	}
	err = load.InParallel(to-from, seedingWidth, func(i int) error {
		wanted := registry.NewSession{Owner: p.owner(from + i), Name: p.name(from + i)}
		if gated {
			wanted.Blocks = []event.Block{event.Text("/tool")}
		}
		receipt, err := live.Start(context.Background(), wanted, registry.Origin{})
		if p.Sessions[from+i] = receipt.SessionID; err != nil || !gated {
			return err
		}
		return awaitGate(reader.New(j), receipt.SessionID)
	})
	return errors.Join(err, live.Close(context.Background()))
}

func awaitGate(r *reader.Reader, session uuid.UUID) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		switch _, state, err := r.State(session); {
		case err != nil || len(state.Gates) > 0:
			return err
		case !state.Unfinished():
			return errors.New("a turn ended before its gate")
		}
	}
}
