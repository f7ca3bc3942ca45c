// Package serve wires Turnlog's parts into a server, and runs it until a signal.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/cmd/turnlog/internal/storecmd"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
	"github.com/turnlog/turnlog/sse"
)

// The limits of a shutdown.
const (
	turnGrace     = 10 * time.Second // for running turns to end
	requestGrace  = 3 * time.Second  // then, for requests and streams to finish
	shutdownLimit = 45 * time.Second // for all of it; what is left is recovered at the next start
)

// server holds the parts of a running server.
type server struct {
	*Command
	log     zerolog.Logger
	metrics *metrics

	listener net.Listener
	url      string // of the listener, for a client on this machine
	http     *http.Server
	tls      *tls.Config // nil without --tls-cert

	journal  *journal.Journal
	reader   *reader.Reader
	hub      *sse.Hub
	agents   []registry.Agent
	pool     *acp.Pool
	lender   agent.ToolLender   // may be nil; set before the agents are opened
	registry *registry.Registry // nil if read-only
	relay    *relay.Service

	expirers []expirer
	closers  []func() error
}

// Run serves until ctx ends.
func (c *Command) Run(ctx context.Context) (err error) {
	s := &server{Command: c, metrics: newMetrics()}
	if s.log, err = c.logger(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	// Parts close in the opposite order: turns end, streams send those last events, and
	// only then do the agents and the journal go. The address comes first, so that a
	// server that cannot have it starts no waiting input.
	steps := []func() error{s.listen, s.openJournal, s.openRelay, s.openAgents, s.openHTTP, s.openRegistry, s.startRelay, s.startRetention}
	if c.ReadOnly {
		steps = []func() error{s.listen, s.openJournal, s.openRelay, s.openHTTP, s.startRelay}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return s.serve(ctx)
}

// onClose adds a step to the shutdown. Steps run in the opposite order.
func (s *server) onClose(step func() error) { s.closers = append(s.closers, step) }

func (s *server) close() error {
	closed := make(chan error, 1)
	go func() {
		var err error
		for _, step := range slices.Backward(s.closers) {
			err = errors.Join(err, step())
		}
		closed <- err
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(shutdownLimit):
		return fmt.Errorf("the shutdown did not finish in %s; nothing that was acknowledged is lost", shutdownLimit)
	}
}

func (s *server) openJournal() (err error) {
	s.journal, err = journal.Open(s.Data, journal.Options{
		Folds:     storecmd.Folds(),
		ReadOnly:  s.ReadOnly,
		MaxBytes:  s.MaxStoreBytes,
		AfterSync: s.metrics.committed,
		Log:       s.log,
	})
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("%w; give --data a folder that this user may write to", err)
	} else if err != nil {
		return err
	}
	s.onClose(s.journal.Close)
	s.reader, s.hub = reader.New(s.journal), sse.NewHub(s.journal, sse.Options{})
	return nil
}

func (s *server) openRegistry() (err error) {
	s.registry, err = registry.Open(s.journal, s.hub, registry.Options{
		Agents:      s.agents,
		GateTimeout: s.GateTimeout,
		AutoRestore: s.AutoRestore,
		Log:         s.log,
	})
	if err != nil {
		return err
	}
	s.expirers = append(s.expirers, s.registry.Expire)
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), turnGrace)
		defer cancel()
		return s.registry.Close(ctx)
	})
	return nil
}
