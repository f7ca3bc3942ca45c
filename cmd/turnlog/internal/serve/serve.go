// Package serve wires Turnlog's parts into a server, and runs it until a signal.
package serve

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// turnGrace is how long running turns get to end at shutdown.
const turnGrace = 10 * time.Second

// server holds the parts of a running server.
type server struct {
	*Command
	log zerolog.Logger

	journal  *journal.Journal
	reader   *reader.Reader
	hub      *sse.Hub
	agents   []registry.Agent
	pool     *acp.Pool
	lender   agent.ToolLender   // may be nil; set before the agents are opened
	registry *registry.Registry // nil if read-only

	closers []func() error
}

// Run serves until ctx ends.
func (c *Command) Run(ctx context.Context) (err error) {
	s := &server{Command: c}
	if s.log, err = c.logger(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	for _, open := range []func() error{s.openJournal, s.openAgents, s.openRegistry} {
		if err := open(); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// onClose adds a step to the shutdown. Steps run in the opposite order.
func (s *server) onClose(step func() error) { s.closers = append(s.closers, step) }

func (s *server) close() (err error) {
	for _, step := range slices.Backward(s.closers) {
		err = errors.Join(err, step())
	}
	return err
}

func (s *server) openJournal() (err error) {
	s.journal, err = journal.Open(s.Data, journal.Options{
		Folds:    map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold},
		ReadOnly: s.ReadOnly,
		MaxBytes: s.MaxStoreBytes,
		Log:      s.log,
	})
	if err != nil {
		return err
	}
	s.onClose(s.journal.Close)
	s.reader, s.hub = reader.New(s.journal), sse.NewHub(s.journal, sse.Options{})
	return nil
}

func (s *server) openRegistry() (err error) {
	if s.ReadOnly {
		return nil
	}
	s.registry, err = registry.Open(s.journal, s.hub, registry.Options{
		Agents:      s.agents,
		GateTimeout: s.GateTimeout,
		AutoRestore: s.AutoRestore,
		Log:         s.log,
	})
	if err != nil {
		return err
	}
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), turnGrace)
		defer cancel()
		return s.registry.Close(ctx)
	})
	return nil
}
