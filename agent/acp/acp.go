// Package acp runs a program that speaks the Agent Client Protocol as an [agent.Agent].
//
// Each session gets a process of its own. It starts with the session's first turn,
// stops when it has been idle for a while, and starts again with the next turn, at
// which the program is asked to resume or load its own record of the conversation.
// No process outlives its session or the server.
package acp

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/proc"
)

// Options configure an [Agent]. Only Command is required.
type Options struct {
	Command []string // the program and its arguments; no shell reads them
	Dir     string   // where it works; the server's working folder if empty
	Env     []string // NAME=value, added to what it inherits
	// Secrets are the server's own tokens and keys. The program inherits neither a
	// variable that has one as its value nor any TURNLOG_* variable.
	Secrets []string

	ToolServers []agent.ToolServer // MCP servers for every session
	Lender      agent.ToolLender   // more of them, for single sessions

	Pool         *Pool         // caps running processes; a pool of its own if nil
	IdleTimeout  time.Duration // until an idle process is stopped; 10 minutes if zero
	StartTimeout time.Duration // for the program to open its session; 1 minute if zero
	CancelGrace  time.Duration // for it to obey an interrupt before it is stopped; 5 seconds if zero

	Log zerolog.Logger
}

// Agent runs an ACP program, one process per session.
type Agent struct {
	opts Options
	spec proc.Spec
}

// New checks that the program exists. It starts nothing.
func New(opts Options) (*Agent, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	spec := proc.Spec{Command: opts.Command, Dir: dir, Env: opts.Env, Secrets: opts.Secrets}
	if err := spec.Check(); err != nil {
		return nil, err
	}
	opts.Pool = cmp.Or(opts.Pool, NewPool(0))
	return &Agent{opts: opts, spec: spec}, nil
}

// Run answers a turn.
func (a *Agent) Run(context.Context, agent.Turn) error { return errors.ErrUnsupported }

// Close stops every process, and returns once they are gone.
func (a *Agent) Close() error { return nil }
