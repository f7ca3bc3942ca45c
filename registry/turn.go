package registry

import (
	"context"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// turn is an open turn. Its agent reaches it through a [handle].
type turn struct {
	session *session
	agent   agent.Agent
	id      uuid.UUID
	loop    uuid.UUID
	index   int
	input   []event.Block
	resumed bool // it was read back from the journal after its agent had begun
	unasked bool // it is a follow-up

	ctx      context.Context
	cancel   context.CancelFunc
	returned chan struct{} // closed when its goroutine is done
	endErr   error         // set before that, if its end was not stored

	// Guarded by the session's lock.
	launched bool
	over     bool
	stopped  event.Reason // why it was told to stop
	output   output
	calls    toolCalls
	gates    gatekeeper
	meter    meter
}

func (s *session) newTurn(id uuid.UUID, index int, input []event.Block) *turn {
	t := &turn{session: s, agent: s.agent, id: id, loop: s.state.LoopID, index: index, input: input, returned: make(chan struct{})}
	t.output = output{turn: t, step: newStep(&t.meter.reading)}
	t.calls = toolCalls{turn: t, out: &t.output}
	t.gates = gatekeeper{turn: t}
	t.meter = meter{turn: t}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// do runs fn under the session's lock, unless the turn is over. On a full disk it
// lets go of the lock and tries again, so fn must change nothing before it can fail.
func (t *turn) do(fn func() error) error {
	return t.session.registry.untilRoom(t.ctx.Done(), func() error {
		t.session.mu.Lock()
		defer t.session.mu.Unlock()
		if t.over {
			return agent.ErrTurnOver
		}
		return fn()
	})
}

// commit stores a batch of the turn's own, which unlike a request's never gives up on the journal's queue.
func (t *turn) commit(b *batch) error { return t.session.append(context.Background(), b) }

func (t *turn) stepEvent(e event.Event) event.Event {
	e.LoopID, e.TurnID, e.StepID = t.loop, t.id, t.output.step.id
	return e
}

// running returns a channel that is closed when the turn's goroutine is done, or nil if there is none.
func (t *turn) running() <-chan struct{} {
	if t == nil || !t.launched {
		return nil
	}
	return t.returned
}

// canPark reports whether the turn can wait through a restart: its input has not reached its agent, or it waits
// at a gate from which its agent can go on, or with answers that it has yet to send.
// An agent that is not configured now gets the benefit of what it once promised.
func (t *turn) canPark() bool {
	open := t.gates.open
	waits := len(open) > 0 && open[0].Restorable || len(open) == 0 && t.holdsAnswers()
	return t.session.state.Held() || waits && (t.resumes() || t.agent == nil)
}

// holdsAnswers reports whether the agent has yet to act on what the turn's gates were, or will be, answered.
func (t *turn) holdsAnswers() bool {
	return t.session.state.AnswersHeld() || len(t.gates.owed()) > 0
}

// resumes reports whether an agent can go on from the turn's gates. A coding agent also does that for its follow-ups.
func (t *turn) resumes() bool {
	_, resumes := t.agent.(agent.Resumer)
	return resumes || t.hasCoder()
}

// park stores what a turn that can park needs to go on after a restore.
func (t *turn) park() error {
	if err := t.output.store(); err != nil {
		return err
	}
	b := t.session.batch()
	if b.after.Held() && b.after.Phase() == reader.Running {
		b.addPrivate(event.TurnParked, "", nil)
	}
	return t.commit(b)
}

// detach cuts the turn off from its session: the agent is told to stop, and what it writes is dropped.
func (t *turn) detach() {
	if t.over {
		return
	}
	t.over, t.session.turn = true, nil
	t.cancel()
	t.output.step.close()
}
