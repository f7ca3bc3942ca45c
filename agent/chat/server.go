package chat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/proc"
)

const (
	connectTimeout = time.Minute // npx may have to download the server first
	maxTools       = 1024
)

var errClosed = errors.New("the agent is closed")

// server is an MCP server, which is started again whenever it is found dead.
type server struct {
	agent.ToolServer
	agent *Agent

	lock   chan struct{} // a mutex that an interrupted turn need not wait for
	closed bool
	conn   *connection
	tools  []*mcp.Tool
}

func (a *Agent) newServers(specs []agent.ToolServer) (servers []*server) {
	for _, spec := range specs {
		servers = append(servers, &server{ToolServer: spec, agent: a, lock: make(chan struct{}, 1)})
	}
	return servers
}

func closeServers(servers []*server) {
	var closing sync.WaitGroup
	for _, s := range servers {
		closing.Go(func() {
			s.lock <- struct{}{}
			defer func() { <-s.lock }()
			s.closed = true
			s.disconnect()
		})
	}
	closing.Wait()
}

func (s *server) spec() proc.Spec {
	opts := s.agent.opts
	return proc.Spec{Command: s.Command, Dir: opts.Dir, Env: slices.Concat(opts.Env, s.Env), Secrets: append([]string{opts.Key}, opts.Secrets...)}
}

// connect returns a connection that works, and the server's tools.
func (s *server) connect(ctx context.Context) (*connection, []*mcp.Tool, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-time.After(2 * connectTimeout):
		return nil, nil, context.DeadlineExceeded
	}
	if s.closed {
		return nil, nil, errClosed
	}
	if s.conn != nil && !s.healthy(ctx) {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err() // That says nothing about a server which other turns use.
		}
		s.agent.opts.Log.Warn().Str("tool_server", s.Name).Msg("a tool server has died or hangs; starting over")
		s.disconnect()
	}
	if s.conn == nil {
		if err := s.dial(ctx); err != nil {
			if err = withoutURL(err); s.conn.process != nil {
				err = fmt.Errorf("%w (exit code %d)", err, s.conn.process.Stop())
			}
			s.disconnect()
			return nil, nil, err
		}
		s.warnOfIdlePolicies()
	}
	return s.conn, s.tools, nil
}

// healthy lists the tools again, unless the server is a process that has given no reason to.
func (s *server) healthy(ctx context.Context) bool {
	if p := s.conn.process; p != nil {
		select {
		case <-p.Done():
			return false
		default:
		}
		if !s.conn.doubt.Swap(false) {
			return true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.agent.probeTimeout)
	defer cancel()
	if err := s.list(ctx); err != nil {
		s.conn.doubt.Store(true)
		return false
	}
	return true
}

func (s *server) dial(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn := &connection{}
	s.conn = conn
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: s.httpClient(), DisableStandaloneSSE: true}
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	if len(s.Command) > 0 {
		if conn.process, err = proc.Start(s.spec()); err != nil {
			return err
		}
		transport = &mcp.IOTransport{Reader: conn.process.Stdout, Writer: conn.process.Stdin}
		options.ToolListChangedHandler = func(context.Context, *mcp.ToolListChangedRequest) { conn.doubt.Store(true) }
	}
	if conn.session, err = mcp.NewClient(&mcp.Implementation{Name: "turnlog", Version: "1"}, options).Connect(ctx, transport, nil); err != nil {
		return err
	}
	return s.list(ctx)
}

func (s *server) list(ctx context.Context) error {
	session := s.conn.session
	tools, err := abandonable(ctx, func() (tools []*mcp.Tool, err error) {
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return nil, err
			}
			if tools = append(tools, tool); len(tools) > maxTools {
				return nil, fmt.Errorf("it has more than %d tools", maxTools)
			}
		}
		return tools, nil
	})
	if err == nil {
		s.tools = tools
	}
	return err
}

// warnOfIdlePolicies points at misspelt names, which leave the real tool under the server's policy.
func (s *server) warnOfIdlePolicies() {
	for name := range s.agent.opts.Policies[s.Name] {
		if name != "*" && !slices.ContainsFunc(s.tools, func(t *mcp.Tool) bool { return t.Name == name }) {
			s.agent.opts.Log.Warn().Str("tool_server", s.Name).Str("tool", name).Msg("a policy names a tool that its server does not have")
		}
	}
}

func (s *server) disconnect() {
	if s.conn == nil {
		return
	}
	if s.conn.process != nil {
		s.conn.process.Stop()
	}
	if s.conn.session != nil {
		_ = s.conn.session.Close() // An error only repeats why we leave.
	}
	s.conn = nil
}

// httpClient adds the server's headers, and keeps them from any other host that it redirects to.
func (s *server) httpClient() *http.Client {
	return &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Response == nil || strings.HasPrefix(s.URL+"/", req.URL.Scheme+"://"+req.URL.Host+"/") {
			req = req.Clone(req.Context())
			for name, value := range s.Headers {
				req.Header.Set(name, value)
			}
		}
		return s.agent.transport.RoundTrip(req)
	})}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
