package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
)

// child is one run of the program, for one session.
type child struct {
	agent   *Agent
	profile profile
	process *proc.Process
	conn    *sdk.Connection
	router  *router
	mode    modeState
	model   atomic.Pointer[string] // as the program last said, from its session's opening on
	servers []agent.ToolServer
	denials denials
	costs   costs

	shellMoved atomic.Bool // a command may have left its shell in another folder

	alive context.Context         // ends, with the reason, when the process is to go
	quit  context.CancelCauseFunc // ends alive
	gone  chan struct{}           // closed once its processes, place and credentials are given up

	// Set by handshake. What the program says before isOpen, such as a replay, is dropped.
	hello             sdk.InitializeResponse
	takesSystemPrompt bool
	session           sdk.SessionId
	atOpening         sessionReport
	isOpen            atomic.Bool

	// These belong to the turn that has the process.
	memo memo
	past string // the earlier turns, until the program has answered a prompt with them

	lastRefusal atomic.Pointer[string] // in the program's words, so for [Agent.Check] alone
}

// program is what the program calls itself.
func (c *child) program() string { return cmp.Or(c.hello.AgentInfo, &sdk.Implementation{}).Name }

// start waits for a place in the pool, runs the program, and frees the place when it is gone.
func (a *Agent) start(ctx context.Context, p profile, spec proc.Spec, lend agent.ToolLender, waiting func(bool)) (*child, error) {
	if err := a.opts.Pool.reserve(ctx, waiting); err != nil {
		return nil, err
	}
	session := p.session
	spec.Dir, spec.Env = cmp.Or(p.dir, spec.Dir), slices.Concat(spec.Env, p.env())
	c := &child{agent: a, profile: p, servers: a.opts.ToolServers, gone: make(chan struct{})}
	c.router, c.mode.changed = newRouter(c.followUp), make(chan struct{}, 1)
	if err := a.spawn(session, spec, c); err != nil {
		a.opts.Pool.free(nil)
		return nil, err
	}
	giveBack := func() {}
	if lend != nil {
		lent, release := lend(session)
		// Trust goes by name, so a lent server shares its name with no other.
		c.servers = slices.DeleteFunc(slices.Clone(c.servers), func(own agent.ToolServer) bool {
			return slices.ContainsFunc(lent, func(s agent.ToolServer) bool { return s.Name == own.Name })
		})
		c.servers = append(c.servers, lent...)
		if release != nil {
			giveBack = release
		}
	}
	log := a.opts.Log.With().Stringer("session_id", session).Logger()
	log.Debug().Msg("an agent process started")

	c.conn = sdk.NewConnection(c.handleRequest, outbound{c.process.Stdin, c.quit}, newInbound(c.process.Stdout, c.handleNotification, c.quit))
	c.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole messages
	go func() {
		<-c.alive.Done()
		exitCode := c.process.Stop()
		<-c.conn.Done()
		log.Debug().Int("exit_code", exitCode).AnErr("why", context.Cause(c.alive)).Msg("an agent process ended")
		giveBack()
		a.opts.Pool.free(c)
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.children, session)
		close(c.gone)
	}()
	return c, nil
}

// spawn starts c's process and lists c in one step, so that Close misses none.
func (a *Agent) spawn(session uuid.UUID, spec proc.Spec, c *child) (err error) {
	// opencode also listens on a local port, where without a password anyone may drive it.
	if name := "OPENCODE_SERVER_PASSWORD"; os.Getenv(name) == "" {
		spec.Env = slices.Concat([]string{name + "=" + rand.Text()}, spec.Env)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open.Err() != nil {
		return errStopped
	}
	if c.process, err = proc.Start(spec); err == nil {
		c.alive, c.quit = context.WithCancelCause(a.open)
		a.children[session] = c
	}
	return err
}

// stop returns once c is gone.
func (c *child) stop() {
	c.quit(errStopped)
	<-c.gone
}

// request asks the program and waits for as long as it lives. It takes no context:
// the one way to give up on a request, also on one stuck in its write, is c.quit.
func request[Response any](c *child, method string, params any) (Response, error) {
	response, err := sdk.SendRequest[Response](c.conn, context.Background(), method, params)
	if err != nil {
		return response, c.explain(method, err)
	}
	return response, nil
}
