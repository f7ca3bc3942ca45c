package acp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/proc"
)

// child is one run of the program, for one session.
type child struct {
	agent   *Agent
	conn    *sdk.Connection
	servers []agent.ToolServer

	alive    context.Context         // ends, with the reason, when the process is to go
	quit     context.CancelCauseFunc // ends alive
	gone     chan struct{}           // closed once its processes, place and credentials are given up
	exitCode int                     // set before that

	// Set by handshake.
	hello   sdk.InitializeResponse
	session sdk.SessionId

	// recorder is nil between turns. What the program says then, such as a replay, is dropped.
	recorder atomic.Pointer[recorder]
}

// start runs the program in a place that the caller has reserved, and frees the place when it is gone.
func (a *Agent) start(session uuid.UUID) (*child, error) {
	c := &child{agent: a, servers: a.opts.ToolServers, gone: make(chan struct{})}
	process, err := a.spawn(session, c)
	if err != nil {
		return nil, err
	}
	giveBack := func() {}
	if a.opts.Lender != nil {
		lent, release := a.opts.Lender(session)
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

	c.conn = sdk.NewConnection(c.handleRequest, outbound{process.Stdin, c.quit}, newInbound(process.Stdout, c.handleUpdate, c.quit))
	c.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole messages
	go func() {
		<-c.alive.Done()
		c.exitCode = process.Stop()
		<-c.conn.Done()
		log.Debug().Int("exit_code", c.exitCode).AnErr("why", context.Cause(c.alive)).Msg("an agent process ended")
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
func (a *Agent) spawn(session uuid.UUID, c *child) (*proc.Process, error) {
	spec := a.spec
	// opencode also listens on a local port, where without a password anyone may drive it.
	if name := "OPENCODE_SERVER_PASSWORD"; os.Getenv(name) == "" {
		spec.Env = slices.Concat([]string{name + "=" + rand.Text()}, spec.Env)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open.Err() != nil {
		return nil, errStopped
	}
	process, err := proc.Start(spec)
	if err == nil {
		c.alive, c.quit = context.WithCancelCause(a.open)
		a.children[session] = c
	}
	return process, err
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

// prompt runs one turn. If the program is in no state for another, it is told to quit.
func (c *child) prompt(ctx context.Context, turn agent.Turn) error {
	blocks, err := promptBlocks(c.hello.AgentCapabilities.PromptCapabilities, turn.Input())
	if err != nil || ctx.Err() != nil {
		return err
	}
	rec := newRecorder(ctx, turn, newNamer(c.hello.AgentInfo, c.servers))
	c.recorder.Store(rec)
	answered := c.cancelWhenDone(ctx)
	response, err := request[sdk.PromptResponse](c, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: c.session, Prompt: blocks})
	answered()
	c.recorder.Store(nil)

	// Some programs acknowledge a cancel and leave the command running.
	if toolsRunning := rec.close(); toolsRunning && ctx.Err() != nil {
		c.quit(errStopped)
	}
	if err != nil {
		return err
	}
	turn.Usage(usageOf(response.Usage))
	return stopFailure(response.StopReason)
}

// cancelWhenDone passes an interrupt on to the program, and stops the program if
// answered is not called in time. No cancel is sent after answered returns.
func (c *child) cancelWhenDone(ctx context.Context) (answered func()) {
	hasAnswered, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-hasAnswered:
			return
		case <-ctx.Done():
		}
		defer time.AfterFunc(c.agent.opts.CancelGrace, func() { c.quit(errIgnoredCancel) }).Stop()
		// If this fails, so does the prompt.
		_ = c.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.session})
		<-hasAnswered
	}()
	return func() {
		close(hasAnswered)
		<-done
	}
}

func (c *child) handleUpdate(params json.RawMessage) {
	rec := c.recorder.Load()
	if rec == nil {
		return
	}
	var notification struct {
		SessionID sdk.SessionId
		Update    json.RawMessage
	}
	if json.Unmarshal(params, &notification) == nil && notification.SessionID == c.session {
		rec.update(notification.Update)
	}
}

// handleRequest serves permission requests. No other capability is advertised:
// the program reads files and runs commands by itself.
func (c *child) handleRequest(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var req permissionRequest
	if err := json.Unmarshal(params, &req); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	outcome := sdk.NewRequestPermissionOutcomeCancelled()
	if rec := c.recorder.Load(); rec != nil {
		outcome = rec.permit(ctx, req)
	}
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}
