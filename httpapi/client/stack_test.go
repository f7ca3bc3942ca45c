package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ownerToken = "the-owner's-token"

// stack is a whole server on a real store, and a client of it.
type stack struct {
	*client.Client
	t       *testing.T
	ctx     context.Context
	url     string
	journal *journal.Journal
}

func newStack(t *testing.T) *stack {
	dir, opts := t.TempDir(), journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}}
	j := must(journal.Open(dir, opts))(t)
	hub := sse.NewHub(j, sse.Options{})
	sessions := must(registry.Open(j, hub, registry.Options{Agents: []registry.Agent{{Name: "demo", Kind: "demo", Agent: demo.Agent{}}}}))(t)
	server := httptest.NewServer(must(httpapi.NewHandler(httpapi.Backend{Registry: sessions, Reader: reader.New(j)}, httpapi.Options{Token: ownerToken, Journal: j, Hub: hub}))(t))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(func() {
		cancel()
		hub.Close()
		server.Close()
		check(t, errors.Join(sessions.Close(context.Background()), j.Close(), journal.Verify(dir, opts)))
	})
	return &stack{must(client.New(server.URL, client.Options{Token: ownerToken}))(t), t, ctx, server.URL, j}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func text(s string) []event.Block { return []event.Block{event.Text(s)} }

func (s *stack) create(input string) uuid.UUID {
	s.t.Helper()
	return must(s.Create(s.ctx, "", text(input)))(s.t).SessionID
}

// await returns a session's first event of a type.
func (s *stack) await(session uuid.UUID, kind event.Type) *event.Event {
	s.t.Helper()
	for u, err := range s.Events(s.ctx, session, 0, client.StreamOptions{}) {
		if check(s.t, err); u.Event != nil && u.Event.Type == kind {
			return u.Event
		}
	}
	panic("a stream ends with an error")
}

// faulty returns a client whose every connection is passed through wrap.
func (s *stack) faulty(opts client.Options, wrap func(net.Conn) net.Conn) *client.Client {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}}
	opts.Token, opts.HTTP = ownerToken, &http.Client{Transport: transport}
	return must(client.New(s.url, opts))(s.t)
}

// cutConn ends with err once it has read left bytes, and the server has sent more.
type cutConn struct {
	net.Conn
	left int
	err  error
	cuts *atomic.Int64
}

func (c *cutConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n <= c.left {
		c.left -= n
		return n, err
	}
	n, c.left = c.left, 0
	c.cuts.Add(1)
	c.Close()
	return n, c.err
}
