package chat

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/mcpclient"
	"github.com/turnlog/turnlog/internal/proc"
)

var errClosed = errors.New("the agent is closed")

// server is an MCP server, which is started again whenever it is found dead.
type server struct {
	agent.ToolServer
	agent *Agent

	lock   chan struct{} // a mutex that an interrupted turn need not wait for
	closed bool
	conn   *mcpclient.Conn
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

func (s *server) options() mcpclient.Options {
	return mcpclient.Options{Server: s.ToolServer, Program: s.spec(), Transport: s.agent.transport, Log: s.agent.opts.Log}
}

// connect returns a connection that works, and the server's tools.
func (s *server) connect(ctx context.Context) (_ *mcpclient.Conn, _ []*mcp.Tool, err error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-time.After(2*mcpclient.StartTimeout + s.agent.opts.ToolTimeout):
		return nil, nil, context.DeadlineExceeded
	}
	if s.closed {
		return nil, nil, errClosed
	}
	log := s.agent.opts.Log.With().Str("tool_server", s.Name).Logger()
	if s.conn != nil && !s.conn.Healthy(ctx, s.agent.probeTimeout) {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err() // That says nothing about a server which other turns use.
		}
		log.Warn().Msg("a tool server has died or hangs; starting over")
		s.disconnect()
	}
	if s.conn == nil {
		if s.conn, err = mcpclient.Dial(ctx, s.options()); err != nil {
			return nil, nil, err
		}
		for _, name := range s.idlePolicies(s.conn.ToolNames()) {
			log.Warn().Str("tool", name).Msg("a policy names a tool that its server does not have")
		}
	}
	return s.conn, s.conn.Tools, nil
}

// idlePolicies finds misspelt names, which leave the real tool under the server's policy.
func (s *server) idlePolicies(tools []string) []string {
	names := slices.Sorted(maps.Keys(s.agent.opts.Policies[s.Name]))
	return slices.DeleteFunc(names, func(name string) bool { return name == "*" || slices.Contains(tools, name) })
}

func (s *server) disconnect() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
