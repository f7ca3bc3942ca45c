// Package registry runs the live sessions, and is the only writer of their events.
//
// It guarantees that:
//   - a request that returns no error is stored, with its idempotency key in the same commit;
//   - each input starts one turn, in order, and each turn gets one end event, also after a crash;
//   - a turn's gates are resolved before its end, and of racing answers one wins;
//   - a tool call is recorded as started before it runs, and is never started twice.
//
// A session keeps no state of its own but its running turn: the rest is the
// journal's fold. An idle session has no goroutine.
package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/workspace"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

// Agent is an agent that sessions can be created with.
type Agent struct {
	Name  string      `json:"name"` // a session keeps it
	Kind  string      `json:"kind"` // for display, such as "acp"
	Agent agent.Agent `json:"-"`

	// Warning says that the agent may run tools unasked. [Registry.Agents] fills it in
	// for an agent that has the method Warning() string.
	Warning string `json:"warning,omitzero"`

	// Owners, if set, lets end users use the agent, within its limits.
	Owners *OwnerPolicy `json:"-"`
	// Budget, if set, prices the agent's turns and limits its sessions.
	Budget *Budget `json:"-"`
	// Rules, if set, decide about the calls that it asks leave for, before a person is asked.
	Rules *Rules `json:"-"`
}

// Options configure a registry.
type Options struct {
	// Agents has at least one. The first is the default.
	Agents []Agent
	// GateTimeout, if set, denies a gate that has waited that long.
	GateTimeout time.Duration
	// AutoRestore restores a stored session when a request needs it live, and at Open if it has waiting input.
	AutoRestore bool
	// WorktreeDir is the folder for the sessions' git worktrees, if an agent makes any. It belongs to this store alone.
	WorktreeDir string
	Log         zerolog.Logger
}

// Registry is the set of live sessions. It is safe for concurrent use.
type Registry struct {
	journal   *journal.Journal
	reader    *reader.Reader
	hub       *sse.Hub
	files     *files.Store
	worktrees *workspace.Worktrees
	opts      Options

	keyLocks   keyLocks
	answering  sync.Map // {session, gate} while an answer is being stored
	naming     sync.Map // the key of a name -> a channel that is closed when its session is stored or given up
	draining   atomic.Bool
	recovering atomic.Bool // in the background
	usage      usageWatchers
	counts     struct{ live, done, failed, interrupted atomic.Int64 }
	open       context.Context // ends with Close
	close      context.CancelFunc
	closing    <-chan struct{} // open's
	workers    sync.WaitGroup  // turns, and releases of deleted sessions

	mu       sync.RWMutex // taken after a session's lock, never before
	closed   bool
	sessions map[uuid.UUID]*session // the live ones, and stored ones that are parked or being worked on
}

// Open returns a registry over j, which was opened with [reader.Fold]. It first
// ends each turn that a crash cut off, unless it can wait at its gate.
func Open(j *journal.Journal, hub *sse.Hub, opts Options) (*Registry, error) {
	if len(opts.Agents) == 0 {
		return nil, errors.New("the registry needs an agent")
	}
	if !j.HasFold(event.SessionStream) {
		return nil, errors.New("the journal was opened without reader.Fold for event.SessionStream; add it to journal.Options.Folds, or use turnlog.Open")
	}
	worktrees, err := workspace.New(opts.WorktreeDir, opts.Log)
	if err != nil {
		return nil, err
	}
	opts.Agents = slices.Clone(opts.Agents) // Background work reads them at any time.
	open, stop := context.WithCancel(context.Background())
	r := &Registry{
		journal: j, reader: reader.New(j), hub: hub, worktrees: worktrees, opts: opts,
		open: open, close: stop, closing: open.Done(), sessions: map[uuid.UUID]*session{},
	}
	if r.files = files.NewStore(j, r.closing, opts.Log); j.Err() == nil {
		if err := r.files.Recover(); err != nil {
			return nil, fmt.Errorf("recovering files: %w", err)
		}
		r.recoverWorktrees()
	}
	if err := r.recover(); err != nil {
		return nil, fmt.Errorf("recovering sessions: %w", err)
	}
	return r, nil
}

// Agents lists the agents, the default first.
func (r *Registry) Agents() []Agent {
	agents := slices.Clone(r.opts.Agents)
	for i, a := range agents {
		if warner, ok := a.Agent.(interface{ Warning() string }); ok {
			agents[i].Warning = warner.Warning()
		}
	}
	return agents
}

// agent is nil for a name that is not configured.
func (r *Registry) agent(name string) agent.Agent { return r.configured(name).Agent }

// configured is zero for a name that no agent has.
func (r *Registry) configured(name string) Agent {
	for _, a := range r.opts.Agents {
		if a.Name == name {
			return a
		}
	}
	return Agent{}
}

// Stats are a registry's gauges, and its counts since Open.
type Stats struct {
	LiveSessions                             int64
	TurnsDone, TurnsFailed, TurnsInterrupted int64
}

// Stats measures the registry.
func (r *Registry) Stats() Stats {
	return Stats{r.counts.live.Load(), r.counts.done.Load(), r.counts.failed.Load(), r.counts.interrupted.Load()}
}

// Live reports whether a session is live.
func (r *Registry) Live(id uuid.UUID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s := r.sessions[id]
	return s != nil && s.live.Load()
}

// Subscribe opens a session's stream. It restores nothing and writes nothing. Without a
// replay the session must be live, unless [Options.AutoRestore] would make it so when it is needed.
func (r *Registry) Subscribe(_ context.Context, id uuid.UUID, cursor sse.Cursor) (*sse.Subscription, error) {
	if !cursor.Replay && !r.opts.AutoRestore && !r.Live(id) {
		if r.isClosing() {
			return nil, ErrClosed
		}
		return nil, reader.SessionNotFoundError{SessionID: id}
	}
	sub, err := r.hub.Subscribe(reader.Stream(id), cursor)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, reader.SessionNotFoundError{SessionID: id}
	}
	return sub, err
}

// with runs fn with a session's lock held, whether it is live, stored or neither.
// That one lock orders restoring, deleting and every write.
func (r *Registry) with(ctx context.Context, id uuid.UUID, fn func(*session) error) error {
	for {
		s, err := r.entry(id)
		if err != nil {
			return err
		}
		if ran, err := s.use(ctx, fn); ran {
			return err
		}
	}
}

func (r *Registry) entry(id uuid.UUID) (*session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, ErrClosed
	}
	if r.sessions[id] == nil {
		r.sessions[id] = &session{registry: r, id: id}
	}
	return r.sessions[id], nil
}

// withLive is with for requests that need the session live.
func (r *Registry) withLive(ctx context.Context, id uuid.UUID, fn func(*session) error) error {
	return r.with(ctx, id, func(s *session) error {
		if err := s.needLive(ctx); err != nil {
			return err
		}
		return fn(s)
	})
}

// Close shuts the sessions down. Running turns are interrupted, turns that can wait
// at a gate stay parked, and waiting input stays stored. If ctx ends before an agent
// has stopped, its turn is ended without it and Close returns ctx's error.
func (r *Registry) Close(ctx context.Context) error {
	r.mu.Lock()
	wasClosed := r.closed
	r.closed = true
	sessions := slices.Collect(maps.Values(r.sessions))
	r.mu.Unlock()
	if wasClosed {
		return nil
	}
	r.close()

	var stopping sync.WaitGroup
	for _, s := range sessions {
		stopping.Go(func() { s.shutDown(ctx) })
	}
	stopping.Wait()

	stopped := make(chan struct{})
	go func() { r.workers.Wait(); close(stopped) }()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("an agent did not stop: %w", ctx.Err())
	}
}

func (r *Registry) isClosing() bool {
	select {
	case <-r.closing:
		return true
	default:
		return false
	}
}
