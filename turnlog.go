// Package turnlog embeds the whole server in a Go program: sessions, the relay, the console,
// tokens and metrics. [Open] gives an [http.Handler], and [Server.Close] shuts it down in order.
// docs/embedding.md is the guide, and "turnlog serve" is built on this package.
package turnlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/console"
	"github.com/turnlog/turnlog/internal/inflight"
	"github.com/turnlog/turnlog/internal/metrics"
	"github.com/turnlog/turnlog/internal/replica"
	"github.com/turnlog/turnlog/internal/retention"
	"github.com/turnlog/turnlog/internal/search"
	"github.com/turnlog/turnlog/internal/webhook"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
	"github.com/turnlog/turnlog/sse"
)

// The limits of a shutdown.
const (
	turnGrace     = 10 * time.Second // for running turns to end
	requestGrace  = 3 * time.Second  // then, for requests and streams to finish
	shutdownLimit = 45 * time.Second // for all of it, beside Options.DrainTimeout; what is left is recovered at the next start
)

// Server is an open store with everything that serves it. It is safe for concurrent use.
type Server struct {
	opts    Options
	log     zerolog.Logger
	metrics *metrics.Metrics

	journal  *journal.Journal
	replica  *replica.Replica // nil if there is none
	webhooks *webhook.Set
	reader   *reader.Reader
	search   *search.Index // nil if it is off
	hub      *sse.Hub
	relay    *relay.Service
	opened   []Agent            // by Options.OpenAgents
	registry *registry.Registry // nil if read-only

	metricsHandler, handler http.Handler
	requests                inflight.Requests

	serving   bool           // Open has succeeded, so Options.Agents and HTTPServer are the server's to close
	closers   []func() error // run in the opposite order
	closeOnce func() error
}

// Folds returns the folds of all that a server stores, as [journal.Verify] and [journal.Compact] need them.
func Folds() map[journal.Kind]journal.Fold {
	return map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold, event.RelayStream: relay.Fold}
}

// Open opens the store, recovers what a crash cut off, and returns a server that
// is ready for requests. After an error, nothing that it opened is left open.
func Open(opts Options) (*Server, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	s := &Server{opts: opts, metrics: metrics.New(), log: zerolog.New(os.Stderr).Level(zerolog.WarnLevel).With().Timestamp().Logger()}
	if opts.Log != nil {
		s.log = *opts.Log
	}
	s.webhooks, s.closeOnce = webhook.New(opts.hooks()), sync.OnceValue(s.close)

	// Parts close in the opposite order: turns drain, long polls are answered and no more seats are woken,
	// turns end, streams send those last events, and only then do the agents, the replica and the journal go.
	steps := []func() error{
		s.openReplica, s.openMetrics, s.openJournal, s.startReplica, s.startWebhooks, s.openSearch, s.openRelay, s.openAgents,
		s.openStreams, s.openRegistry, s.openHandler, s.startRelay, s.startRetention,
	}
	if opts.ReadOnly {
		steps = []func() error{s.openMetrics, s.openJournal, s.openSearch, s.openRelay, s.openStreams, s.openHandler, s.startRelay}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if s.serving = true; s.registry != nil && opts.DrainTimeout > 0 {
		s.onClose(s.drain)
	}
	return s, nil
}

// ServeHTTP serves every route, and the console at "/". If the [http.Server] that
// calls it is shut down, the streams on that server end, so that it does not wait for them.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.isExposed(r) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, exposedReply) // A client that has gone needs no reply.
		return
	}
	s.requests.Serve(s.handler, w, r)
}

const exposedReply = `{"error":{"code":"forbidden","message":"the server has no authentication, so it answers only on loopback; ` +
	`set Token, or InsecurePublicBind if something else guards it","retryable":false}}` + "\n"

// isExposed is the safe bind for a listener that is not ours. The check of Host stops only browsers.
func (s *Server) isExposed(r *http.Request) bool {
	if s.opts.authenticates() || s.opts.InsecurePublicBind {
		return false
	}
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return isTCP && !local.IP.IsLoopback()
}

// Close ends the running turns and keeps their text, lets the streams send those last events, and then
// closes the agents and the store. Open gates and waiting input stay stored. It waits for no client
// longer than 3 s, and returns within 45 s after [Options.DrainTimeout]. A second call waits for the first,
// and has its result.
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) close() error {
	closed := make(chan error, 1)
	go func() {
		var err error
		for _, step := range slices.Backward(s.closers) {
			err = errors.Join(err, step())
		}
		closed <- err
	}()
	limit := shutdownLimit + s.opts.DrainTimeout
	select {
	case err := <-closed:
		return err
	case <-time.After(limit):
		return fmt.Errorf("the shutdown did not finish in %s; nothing that was acknowledged is lost", limit)
	}
}

// drain waits for the running turns. It is no failure if some outlast it, as they then end as they would without it.
func (s *Server) drain() error {
	ctx, cancel := context.WithTimeout(context.Background(), s.opts.DrainTimeout)
	defer cancel()
	s.log.Info().Stringer("timeout", s.opts.DrainTimeout).Msg("letting the running turns finish")
	if s.registry.Drain(ctx) != nil {
		s.log.Warn().Msg("some turns outlasted the drain timeout, and will be interrupted")
	}
	return nil
}

func (s *Server) onClose(step func() error) { s.closers = append(s.closers, step) }

func (s *Server) openReplica() (err error) {
	if s.opts.Replica != "" {
		s.replica, err = replica.Open(s.opts.Replica, s.opts.Dir, s.opts.ReplicaRetention, s.log)
	}
	return err
}

func (s *Server) startReplica() error {
	if s.replica == nil {
		return nil
	}
	err := s.replica.Start(s.journal.Commits())
	if err == nil {
		s.onClose(func() error { s.replica.Close(); return nil })
	}
	return err
}

func (s *Server) openMetrics() (err error) {
	collectors := append(s.webhooks.Collectors(), s.opts.Collectors...)
	if s.replica != nil {
		collectors = append(s.replica.Collectors(), collectors...)
	}
	s.metricsHandler, err = s.metrics.Handler(s.gauges, collectors)
	return err
}

func (s *Server) openJournal() (err error) {
	s.journal, err = journal.Open(s.opts.Dir, journal.Options{
		Folds:     Folds(),
		ReadOnly:  s.opts.ReadOnly,
		MaxBytes:  s.opts.MaxStoreBytes,
		AfterSync: func(c journal.Commit) error { s.metrics.Committed(c.Records, c.Bytes, c.Took); return nil },
		Log:       s.log,
	})
	if err != nil {
		return err
	}
	s.onClose(s.journal.Close)
	s.reader, s.hub = reader.New(s.journal), sse.NewHub(s.journal, sse.Options{})
	return nil
}

func (s *Server) openSearch() error {
	switch {
	case !s.opts.NoSearch:
		s.search = search.Open(s.journal, search.Options{Dir: s.opts.Dir, ReadOnly: s.opts.ReadOnly, Log: s.log})
		s.onClose(func() error { s.search.Close(); return nil })
	case !s.opts.ReadOnly:
		if err := search.Remove(s.opts.Dir); err != nil {
			s.log.Warn().Err(err).Msg("the search index was not deleted")
		}
	}
	return nil
}

func (s *Server) openRelay() (err error) {
	opts := s.opts.Relay
	if opts.Log, opts.Owner = s.log, nil; s.opts.authenticates() {
		opts.Owner = relayOwner
	}
	s.relay, err = relay.Open(s.journal, s.hub, opts)
	if err == nil {
		s.onClose(s.closeRelay) // for an Open that fails after an agent has borrowed a seat's tools
	}
	return err
}

func (s *Server) closeRelay() error { s.relay.Close(); return nil }

func (s *Server) agents() []Agent { return slices.Concat(s.opts.Agents, s.opened) }

func (s *Server) openAgents() error {
	if s.opts.OpenAgents != nil {
		host := Host{Lender: s.relay.Lend, Log: s.log}
		if s.replica != nil {
			host.Secrets = s.replica.Secrets()
		}
		for _, hook := range s.opts.hooks() {
			host.Secrets = slices.Concat(host.Secrets, hook.Secrets())
		}
		opened, err := s.opts.OpenAgents(host)
		if err != nil {
			return err
		}
		s.opened = opened
	}
	s.onClose(func() (err error) {
		agents := s.opened
		if s.serving {
			agents = s.agents()
		}
		for _, a := range agents {
			if closer, ok := a.Agent.(io.Closer); ok {
				err = errors.Join(err, closer.Close())
			}
		}
		return err
	})
	return checkAgents(s.agents())
}

// openStreams gives streams and other open requests their place in the shutdown.
func (s *Server) openStreams() error {
	s.onClose(func() error {
		s.hub.Close()
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		var server *http.Server
		if s.serving {
			server = s.opts.HTTPServer
		}
		cut, err := s.requests.Finish(ctx, server)
		if cut {
			s.log.Info().Msg("closing the connections that are still open")
		}
		return err
	})
	return nil
}

func (s *Server) openRegistry() (err error) {
	s.registry, err = registry.Open(s.journal, s.hub, registry.Options{
		Agents:      s.agents(),
		GateTimeout: s.opts.GateTimeout,
		AutoRestore: s.opts.AutoRestore,
		WorktreeDir: filepath.Join(s.opts.Dir, "worktrees"),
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

func (s *Server) openHandler() (err error) {
	opts := s.opts.access()
	opts.Journal, opts.Hub, opts.Log = s.journal, s.hub, s.log
	opts.Console, opts.Webhooks, opts.Search = console.Handler(), s.webhooks, s.search
	opts.Relay, opts.RelayOpenAPI = s.relay, relay.OpenAPI()
	opts.Metrics, opts.Observe = s.metricsHandler, s.metrics.Served
	s.handler, err = httpapi.NewHandler(httpapi.Backend{Registry: s.registry, Reader: s.reader}, opts)
	return err
}

func (s *Server) startRelay() error {
	s.onClose(s.closeRelay)
	if s.opts.ReadOnly {
		return nil
	}
	return s.relay.Host(seatSessions{s})
}

// briefestDeletions lets followers of the feed keep up with retention, however short that is.
const briefestDeletions = 30 * time.Second

func (s *Server) startRetention() error {
	if s.opts.Retention != 0 {
		forgetDeletions := func(ctx context.Context, since time.Time) (int, error) {
			return 0, s.journal.Commits().ForgetDeletions(ctx, since.Add(-max(0, briefestDeletions-s.opts.Retention)))
		}
		stop := retention.Start(s.opts.Retention, s.log, s.relay.Expire, s.registry.Expire, forgetDeletions)
		s.onClose(func() error { stop(); return nil })
	}
	return nil
}
