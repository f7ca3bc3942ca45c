package acp

import (
	"context"
	"errors"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/internal/turns"
)

// A gate outlives the process that asked, when that is stopped for being idle or goes with the server.
// ACP cannot answer a request of an earlier process. So once the turn's gates have their answers, a new
// process is told those in a prompt, and each approval is kept for the very request that it was given to.

// minIdleCheck is the least time between two looks at a process that waits at a gate.
const minIdleCheck = 50 * time.Millisecond

var (
	errSuspended    = errors.New("the program was idle at a gate")
	errCannotResume = failure("The turn was begun by another kind of agent, so it cannot go on. Send the input again.")
)

// RunsOwnTools tells a registry to keep an answered gate's turn through a restart, until the program has acted on the answer.
func (a *Agent) RunsOwnTools() {}

// Resume goes on with a turn that waited at a gate through a restart.
func (a *Agent) Resume(ctx context.Context, turn agent.Turn) error {
	return a.carryOn(ctx, turn, errSuspended)
}

// carryOn takes a turn to its end, from the error with which its last process left it.
func (a *Agent) carryOn(ctx context.Context, turn agent.Turn, err error) error {
	for errors.Is(err, errSuspended) {
		var told answers
		if told, err = turns.CoderOf(turn).Answers(ctx); err == nil && len(told) == 0 {
			err = errCannotResume
		} else if err == nil {
			err = a.run(ctx, turn, told)
		}
	}
	if ctx.Err() != nil && !errors.Is(err, errIgnoredCancel) {
		return ctx.Err() // whatever else went wrong followed from the interrupt
	}
	return err
}

// suspendWhenIdle stops the process once it has been silent at a gate for the idle timeout, unless ctx ends first.
func (c *child) suspendWhenIdle(ctx context.Context, rec *recorder) {
	timeout := c.agent.opts.IdleTimeout
	for pause := timeout; ; {
		if sleep.For(ctx, max(pause, minIdleCheck)) != nil {
			return
		}
		if pause = timeout - c.router.silence(); pause > 0 {
			continue
		}
		if rec.suspend() {
			c.isOpen.Store(false) // What it says as it goes is no late work.
			c.quit(errSuspended)
			return
		}
		pause = timeout
	}
}

func (r *router) silence() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.heard)
}

// suspend closes the recorder and leaves the turn's gates open, if it has any.
// It declines while a call that was let through is running, since a build may be silent for long.
func (r *recorder) suspend() (suspended bool) {
	r.do(func() {
		for _, call := range r.calls {
			if call.gated && call.started && !call.finished && call.asks == 0 {
				return
			}
		}
		suspended = r.coder.Suspend()
		r.closed, r.suspended = suspended, suspended
	})
	return suspended
}
