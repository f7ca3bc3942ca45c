package registry

import (
	"fmt"
	"runtime/debug"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// openTurn adds a turn's start to b. Once b is stored, launch runs the turn.
func (s *session) openTurn(b *batch, command uuid.UUID, input event.Message) *turn {
	t := s.newTurn(history.NewTurnID(b.nextSeq()), b.after.Turns+1, input.Blocks)
	t.loop = b.after.LoopID
	started := b.inputEvent(event.TurnStarted, command, input)
	started.TurnID, started.TurnIndex = t.id, t.index
	b.add(started)
	if s.state.OpenTurn == 0 { // Otherwise b also ends a turn, and the session stays active.
		b.add(event.Event{Type: event.SessionActive})
	}
	if _, delivers := s.agent.(turns.Deliverer); delivers && command != uuid.Nil {
		b.addPrivate(event.TurnHeld, "", nil)
	}
	return t
}

// openFollowUp is openTurn for work that no input asked for.
func (s *session) openFollowUp(b *batch, run agent.Func) *turn {
	t := s.openTurn(b, uuid.Nil, event.Message{Blocks: []event.Block{}})
	t.agent, t.unasked = run, true
	return t
}

// openNext is openTurn for what has waited: a follow-up, or else the oldest input. It returns nil if there is neither.
func (s *session) openNext(b *batch) (*turn, error) {
	if s.followUp != nil {
		return s.openFollowUp(b, s.followUp), nil
	}
	if len(b.after.Queue) == 0 || s.registry.draining.Load() {
		return nil, nil
	}
	waiting := b.after.Queue[0]
	queued, err := s.registry.reader.Event(s.id, waiting.Seq)
	if err != nil {
		return nil, err
	}
	fields, err := s.queuedFields(waiting)
	if err != nil {
		return nil, err
	}
	t := s.openTurn(b, waiting.ID, messageOf(&queued))
	if fields != nil {
		b.addPrivate(event.FieldsSaved, "", fields)
	}
	return t, nil
}

// launch makes t, if there is one, the session's turn and gives it a goroutine.
func (s *session) launch(t *turn) {
	if t == nil {
		return
	}
	s.turn, s.followUp, t.launched = t, nil, true
	s.registry.workers.Go(t.run)
}

func (t *turn) run() {
	defer close(t.returned)
	runErr := t.callAgent()
	s := t.session
	if t.ctx.Err() != nil { // Many models report nothing for an answer that is cut short, but charge for it.
		s.tellUsage(event.Usage{OutputTokens: int(t.output.uncounted.Load() / bytesPerToken)})
	}
	t.endErr = s.registry.untilRoom(nil, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return t.end(s.batch(), runErr)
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
	if !t.meter.admits() && !t.unasked { // A follow-up's work is under way, and only its agent can stop that.
		return t.meter.overrun
	}
	if err := t.openFolder(); err != nil {
		return err
	}
	if t.resumed {
		return t.agent.(agent.Resumer).Resume(t.ctx, t.handle())
	}
	return t.agent.Run(t.ctx, t.handle())
}
