package relay

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// seat is whom a lent token stands for. Such tokens live in memory alone.
type seat struct {
	role     string
	session  uuid.UUID
	released chan struct{}
}

// Lend is the [agent.ToolLender] of hosted seats. It gives a seat's session the
// relay's tools, with a token that is good until release. Other sessions get nothing.
func (s *Service) Lend(session uuid.UUID) (servers []agent.ToolServer, release func()) {
	server, release, err := s.lend(session)
	if err == nil {
		return []agent.ToolServer{server}, release
	}
	if !errors.Is(err, journal.ErrNotFound) && s.closing.Err() == nil {
		s.opts.Log.Error().Err(err).Stringer("session", session).Msg("a session could not be given its relay's tools")
	}
	return nil, func() {}
}

func (s *Service) lend(session uuid.UUID) (agent.ToolServer, func(), error) {
	stream, record, err := s.journal.Find(event.RelayStream, sessionKey(session))
	if err != nil {
		return agent.ToolServer{}, nil, err
	}
	started, err := decode(record)
	if err != nil {
		return agent.ToolServer{}, nil, err
	}
	token := newSecret(tokenPrefix, stream.ID)
	hash, holder := rules.Hash(token), seat{started.Role, session, make(chan struct{})}

	ss := &s.seats
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.closed {
		return agent.ToolServer{}, nil, net.ErrClosed
	}
	if ss.listener == nil {
		if ss.listener, err = listenForSeats(s.serveSeat, &ss.workers); err != nil {
			return agent.ToolServer{}, nil, err
		}
	}
	ss.lent[hash] = holder
	server := agent.ToolServer{Name: "relay", URL: ss.listener.url, Headers: map[string]string{"Authorization": "Bearer " + token}, Trusted: true}
	return server, sync.OnceFunc(func() {
		ss.mu.Lock()
		defer ss.mu.Unlock()
		delete(ss.lent, hash)
		close(holder.released)
	}), nil
}

func (ss *seats) holding(tokenHash string) (seat, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	holder, ok := ss.lent[tokenHash]
	return holder, ok
}

// serveSeat is the MCP endpoint for lent tokens and no others.
func (s *Service) serveSeat(w http.ResponseWriter, r *http.Request) {
	c, err := s.identify(r, false)
	if _, lent := s.seats.holding(c.tokenHash); err == nil && !lent {
		err = unauthorized()
	}
	s.serveTools(w, &request{Service: s, http: r, caller: c}, err)
}

// seatListener is the seats' own listener on loopback, opened when the first one starts.
// Through it they work whatever address, certificate or proxy the server has.
type seatListener struct {
	url    string
	server *http.Server
}

func listenForSeats(handler http.HandlerFunc, workers *sync.WaitGroup) (*seatListener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for hosted seats: %w", err)
	}
	l := &seatListener{
		url:    "http://" + listener.Addr().String() + Prefix + "mcp",
		server: &http.Server{Handler: handler, ReadTimeout: time.Minute},
	}
	workers.Go(func() { _ = l.server.Serve(listener) }) // It returns when it is closed.
	return l, nil
}

func (l *seatListener) close() { _ = l.server.Close() } // A seat whose call is cut off is woken again after the restart.
