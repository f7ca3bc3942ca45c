package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// interrupt stores b with the turn's gates resolved, so that nothing can be
// approved any more, and then tells the agent to stop.
func (t *turn) interrupt(ctx context.Context, b *batch, why event.Reason) error {
	saved := t.gates.forfeit(b)
	resolved := t.gates.abandon(b, why)
	b.endHold()
	if err := t.session.commit(ctx, b); err != nil {
		return err
	}
	t.stopped = cmp.Or(t.stopped, why)
	t.cancel()
	saved()
	resolved()
	return nil
}

// end stores b with the turn's last step, its end, and the start of the next turn if one waits.
func (t *turn) end(b *batch, runErr error) (err error) {
	if t.over {
		return nil
	}
	s := t.session
	ended, resolved := t.addEnd(b, runErr)
	var next *turn
	if s.live.Load() && !s.registry.isClosing() {
		if next, err = s.openNext(b); err != nil {
			s.log().Error().Err(err).Msg("waiting input cannot be read")
		}
	}
	if next == nil {
		b.addIdle()
	}
	if err := t.commit(b); err != nil {
		return err
	}
	t.detach()
	resolved()
	s.count(ended, runErr)
	s.launch(next)
	return nil
}

// addEnd adds what closes the turn to b. Call resolved once b is stored.
func (t *turn) addEnd(b *batch, runErr error) (ended event.Type, resolved func()) {
	resolved = t.gates.abandon(b, t.stopped)
	t.calls.cutOff()
	last := t.output.addStepDone(b)

	e := event.Event{LoopID: t.loop, TurnID: t.id, TurnIndex: t.index, Usage: t.output.usage}
	t.meter.sign(&e)
	switch {
	case t.meter.overrun != nil && t.stopped != event.ReasonUser:
		e.Type, e.Err = event.TurnFailed, safeFailure(t.meter.overrun)
	case t.stopped != "":
		e.Type, e.Reason = event.TurnInterrupted, t.stopped
		if _, explained := errors.AsType[*agent.Failure](runErr); explained {
			e.Detail = safeFailure(runErr).Message
		}
	case runErr != nil:
		e.Type, e.Err = event.TurnFailed, safeFailure(runErr)
	default:
		e.Type, e.Message = event.TurnDone, cmp.Or(last, t.output.lastMessage, &event.Message{Role: event.RoleAssistant, Blocks: []event.Block{}})
	}
	b.add(e)
	return e.Type, resolved
}

// safeFailure keeps only what an agent meant for clients.
func safeFailure(err error) *event.Failure {
	failure, _ := errors.AsType[*agent.Failure](err)
	if failure == nil {
		failure = &agent.Failure{Message: "The agent failed. The server's log has the cause."}
	}
	return &event.Failure{Kind: cut(cmp.Or(failure.Kind, "unknown"), maxNameBytes), Message: cut(failure.Message, maxPromptBytes)}
}

func (s *session) count(ended event.Type, runErr error) {
	switch counts := &s.registry.counts; ended {
	case event.TurnDone:
		counts.done.Add(1)
	case event.TurnInterrupted:
		counts.interrupted.Add(1)
	default:
		counts.failed.Add(1)
		s.log().Warn().Err(runErr).Msg("a turn failed")
	}
}
