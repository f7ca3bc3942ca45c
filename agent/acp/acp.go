// Package acp runs a program that speaks the Agent Client Protocol as an [agent.Agent].
//
// Each session gets a process of its own. It starts with the session's first turn,
// stops when it has been idle for a while, and starts again with the next turn, at
// which the program is asked to resume or load its own record of the conversation.
// If it has none, or a rewind has outdated that, it is given the conversation as text.
// A gate stays open when its process is stopped in this way, or by a restart.
//
// No process outlives its session or the server. For that, each runs under a second
// copy of the embedding executable, which is taken over while its packages are being
// initialised and never reaches main. Other packages' initialisers may run in it first,
// with the program's folder, environment and standard output, so they must not print,
// set variables or take locks. The executable must be a Go program, and not set-id.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/internal/workspace"
	"github.com/turnlog/turnlog/journal/event"
)

// Options configure an [Agent]. Either Preset or Command is required.
type Options struct {
	// Preset names a known program, one of [Presets], which is run so that it asks before it acts.
	Preset string
	// Mode is the ACP session mode that the program is put into and kept in. If it is
	// empty, that is the preset's asking mode, or with no preset the program's own choice.
	Mode string
	// Modes are those that a session's settings may choose in its place. With none, no session can.
	Modes []string
	// Models are those that a session's settings may choose. With none, they are the ones that the program offers.
	Models []string

	Command []string // the program and its arguments; no shell reads them; the preset's if empty
	Dir     string   // where it works; the server's working folder if empty
	Env     []string // NAME=value, added to what it inherits
	// Secrets are the server's own tokens and keys. The program inherits neither a
	// variable that has one as its value or as a word of it, nor any TURNLOG_* variable.
	Secrets []string

	// Dirs are the folders under which a session's setting dir may choose one in Dir's place.
	Dirs []string
	// Worktree gives each session a git worktree of its folder, on a branch of its own.
	Worktree     bool
	Setup        string        // a shell line that is run once in each new worktree
	SetupTimeout time.Duration // for that; 10 minutes if zero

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
	opts    Options
	spec    proc.Spec
	folders *workspace.Policy
	preset  *preset // nil for a plain command
	mode    string  // that the program is kept in, if any

	open    context.Context // ends with Close
	close   context.CancelFunc
	takes   atomic.Pointer[sdk.PromptCapabilities] // as the program last said; nil before its first start
	models  atomic.Pointer[[]string]               // likewise
	warning atomic.Pointer[string]

	mu       sync.Mutex
	children map[uuid.UUID]*child // by session, until they are gone
}

// New checks that the program and the tool servers' programs exist. It starts nothing.
func New(opts Options) (*Agent, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	ownCommand := len(opts.Command) > 0
	preset, err := opts.applyPreset()
	if err != nil {
		return nil, err
	}
	spec := proc.Spec{Command: opts.Command, Dir: dir, Env: opts.Env, Secrets: opts.Secrets}
	if err := spec.Check(); err != nil {
		if !ownCommand && errors.Is(err, exec.ErrNotFound) {
			err = fmt.Errorf("%w (npm install -g %s)", err, preset.npmPackage)
		}
		return nil, err
	}
	if _, err := mcpServers(opts.ToolServers, nil); err != nil {
		return nil, err
	}
	folders, err := opts.folderPolicy(spec)
	if err != nil {
		return nil, err
	}
	opts.Pool = cmp.Or(opts.Pool, NewPool(0))
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, 10*time.Minute)
	opts.StartTimeout = cmp.Or(opts.StartTimeout, time.Minute)
	opts.CancelGrace = cmp.Or(opts.CancelGrace, 5*time.Second)

	a := &Agent{opts: opts, spec: spec, folders: folders, preset: preset, mode: opts.Mode, children: map[uuid.UUID]*child{}}
	a.open, a.close = context.WithCancel(context.Background())
	if a.mode == "" && preset != nil && preset.askingModes != nil {
		a.mode = preset.askingModes[0]
	}
	a.foreseeApprovals()
	return a, nil
}

// Delivers tells a registry that input can wait here for a process. If a restart comes first, the turn is run again.
func (a *Agent) Delivers() {}

// Accepts reports whether the program takes such a block. Until it has been started
// once that is not known, and a block that it does not take fails its turn instead.
func (a *Agent) Accepts(block event.Block) bool {
	takes := cmp.Or(a.takes.Load(), &sdk.PromptCapabilities{Image: true, Audio: true, EmbeddedContext: true})
	return canTake(*takes, block)
}

// Run answers a turn, once the pool has a place for the session's process.
func (a *Agent) Run(ctx context.Context, turn agent.Turn) error {
	return a.carryOn(ctx, turn, a.run(ctx, turn, nil))
}

// run prompts a process with the turn's input or, if there are any, with the answers to the gates that an earlier one left.
func (a *Agent) run(ctx context.Context, turn agent.Turn, told answers) error {
	p, err := a.profileOf(turn)
	// One that is left with a past has not answered it, so its record may or may not have it.
	if c := a.child(p.session); c != nil && (c.profile != p || c.past != "") {
		c.stop()
	}
	if err != nil {
		return err
	}
	done, err := a.opts.Pool.admit(ctx, p.owner, turns.CoderOf(turn).AwaitProcess)
	if err != nil {
		return err
	}
	defer done()
	c, err := a.childFor(ctx, turn, p)
	if err != nil {
		return err
	}
	defer c.endTurn(turn)
	return c.prompt(ctx, turn, told)
}

// childFor returns the session's process, ready for a prompt. A session never has two.
func (a *Agent) childFor(ctx context.Context, turn agent.Turn, p profile) (*child, error) {
	if c := a.child(turn.SessionID()); c != nil {
		// One that does not return to its mode makes way for another, which says why if it fails too.
		if a.opts.Pool.claim(c) && c.reenterMode(ctx) == nil {
			return c, nil
		}
		c.stop()
	}
	c, err := a.start(ctx, p, a.spec, a.opts.Lender, turns.CoderOf(turn).AwaitProcess)
	if err != nil {
		return nil, cannotStart(err)
	}
	if err := c.handshake(ctx, turn); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (a *Agent) child(session uuid.UUID) *child {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.children[session]
}

// Release stops the session's process, and returns once it is gone.
func (a *Agent) Release(session uuid.UUID) {
	if c := a.child(session); c != nil {
		c.stop()
	}
}

// Close stops every process, and returns once they are gone. Later turns fail.
func (a *Agent) Close() error {
	a.mu.Lock()
	a.close()
	children := slices.Collect(maps.Values(a.children))
	a.mu.Unlock()
	for _, c := range children {
		<-c.gone
	}
	return nil
}
