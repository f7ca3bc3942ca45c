package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// openTurn adds a turn's start to b. Once b is stored, launch runs the turn.
func (s *session) openTurn(b *batch, command uuid.UUID, blocks []event.Block) *turn {
	t := s.newTurn(uuid.New(), s.state.Turns+1, blocks)
	started := s.inputEvent(event.TurnStarted, command, blocks)
	started.TurnID, started.TurnIndex = t.id, t.index
	b.add(started)
	if s.state.OpenTurn == 0 { // Otherwise b also ends a turn, and the session stays active.
		b.add(event.Event{Type: event.SessionActive})
	}
	return t
}

// openWaiting is openTurn for the oldest waiting input.
func (s *session) openWaiting(b *batch) (*turn, error) {
	input, err := s.registry.reader.Input(s.id, s.state.Queue[0])
	if err != nil {
		return nil, err
	}
	return s.openTurn(b, input.CommandID, input.Blocks), nil
}

// launch makes t, if there is one, the session's turn and gives it a goroutine.
func (s *session) launch(t *turn) {
	if t == nil {
		return
	}
	s.turn, t.launched = t, true
	s.registry.workers.Go(t.run)
}

func (t *turn) run() {
	defer close(t.returned)
	runErr := t.callAgent()
	s := t.session
	t.endErr = s.registry.untilRoom(nil, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return t.end(runErr)
	})
	if t.endErr != nil {
		s.log().Error().Err(t.endErr).Msg("the turn's end was not stored; the next start will end it")
		s.mu.Lock()
		defer s.mu.Unlock()
		t.detach()
	}
}

func (t *turn) callAgent() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &agent.Failure{Kind: "turn_panic", Message: "The agent crashed.", Cause: fmt.Errorf("%v\n%s", cause, debug.Stack())}
		}
	}()
	if t.resumed {
		return t.agent.(agent.Resumer).Resume(t.ctx, t)
	}
	return t.agent.Run(t.ctx, t)
}

// interrupt stores b with the turn's gates resolved, so that nothing can be
// approved any more, and then tells the agent to stop.
func (t *turn) interrupt(ctx context.Context, b *batch, why event.Reason) error {
	resolved := t.abandonGates(b, why)
	if err := t.session.commit(ctx, b); err != nil {
		return err
	}
	t.stopped = cmp.Or(t.stopped, why)
	t.cancel()
	resolved()
	return nil
}

// end stores, in one commit, the turn's last step, its end, and the start of the next turn if input waits.
func (t *turn) end(runErr error) (err error) {
	if t.over {
		return nil
	}
	s, b := t.session, t.session.batch()
	resolved := t.abandonGates(b, t.stopped)
	for _, c := range t.step.unfinished() {
		t.finish(c, c.cutOffResult())
	}
	last := t.addStepDone(b)
	ended := t.endEvent(runErr, last)
	b.add(ended)

	var next *turn
	if len(s.state.Queue) > 0 && s.live.Load() && !s.registry.isClosing() {
		if next, err = s.openWaiting(b); err != nil {
			s.log().Error().Err(err).Msg("waiting input cannot be read")
		}
	}
	if next == nil {
		b.add(event.Event{Type: event.LoopIdle, LoopID: t.loop, AgentName: s.state.Agent})
		b.add(event.Event{Type: event.SessionIdle})
	}
	if err := s.append(context.Background(), b); err != nil {
		return err
	}
	t.detach()
	resolved()
	s.count(ended.Type, runErr)
	s.launch(next)
	return nil
}

func (t *turn) endEvent(runErr error, last *event.Message) event.Event {
	e := event.Event{LoopID: t.loop, TurnID: t.id, TurnIndex: t.index, Usage: t.usage}
	switch {
	case t.stopped != "":
		e.Type, e.Reason = event.TurnInterrupted, t.stopped
		if _, explained := errors.AsType[*agent.Failure](runErr); explained {
			e.Detail = safeFailure(runErr).Message
		}
	case runErr != nil:
		e.Type, e.Err = event.TurnFailed, safeFailure(runErr)
	default:
		e.Type, e.Message = event.TurnDone, cmp.Or(last, t.lastMessage, &event.Message{Role: event.RoleAssistant, Blocks: []event.Block{}})
	}
	return e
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

// detach cuts the turn off from its session: the agent is told to stop, and what it writes is dropped.
func (t *turn) detach() {
	if t.over {
		return
	}
	t.over, t.session.turn = true, nil
	t.cancel()
	t.step.close()
}
