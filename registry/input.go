package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const (
	maxWaitingInputs = 64
	// interruptWait is how long Interrupt waits for a slow agent.
	interruptWait = 2 * time.Second
)

// Create makes a live session with the named agent, or the default for "". With blocks, its first turn starts.
func (r *Registry) Create(ctx context.Context, agentName string, blocks []event.Block, origin Origin) (Receipt, error) {
	return r.once(origin, "create", func(c claim) (Receipt, error) {
		receipt := Receipt{SessionID: uuid.New()}
		if len(blocks) > 0 {
			receipt.CommandID = uuid.New()
		}
		return receipt, r.with(receipt.SessionID, func(s *session) error {
			return s.create(ctx, cmp.Or(agentName, r.opts.Agents[0].Name), blocks, c, receipt)
		})
	})
}

func (s *session) create(ctx context.Context, agentName string, blocks []event.Block, c claim, receipt Receipt) error {
	if s.agent = s.registry.agent(agentName); s.agent == nil {
		return ErrUnknownAgent
	}
	if err := s.admit(blocks); err != nil {
		return err
	}
	s.state = &reader.State{Agent: agentName, LoopID: uuid.New()}
	b := s.batch()
	b.add(event.Event{Type: event.SessionStarted})
	b.add(event.Event{Type: event.LoopStarted, LoopID: s.state.LoopID, AgentName: agentName})
	var first *turn
	if len(blocks) > 0 {
		first = s.openTurn(b, receipt.CommandID, blocks)
	}
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.goLive()
	s.launch(first)
	return nil
}

// Submit stores input, and returns its command id. It starts a turn now, or waits for one of its own.
func (r *Registry) Submit(ctx context.Context, id uuid.UUID, blocks []event.Block, origin Origin) (uuid.UUID, error) {
	receipt, err := r.once(origin, "input "+id.String(), func(c claim) (Receipt, error) {
		receipt := Receipt{id, uuid.New()}
		return receipt, r.withLive(ctx, id, func(s *session) error { return s.submit(ctx, blocks, c, receipt) })
	})
	return receipt.CommandID, err
}

func (s *session) submit(ctx context.Context, blocks []event.Block, c claim, receipt Receipt) error {
	if len(blocks) == 0 {
		return BlockError{Reason: "input needs at least one block"}
	}
	if err := s.admit(blocks); err != nil {
		return err
	}
	b := s.batch()
	var started *turn
	switch {
	case !s.state.Unfinished():
		started = s.openTurn(b, receipt.CommandID, blocks)
	case len(s.state.Queue) >= maxWaitingInputs:
		return ErrQueueFull
	default:
		b.add(s.inputEvent(event.InputQueued, receipt.CommandID, blocks))
	}
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.launch(started)
	return nil
}

// admit refuses new work that the agent cannot take or the store has no room for.
func (s *session) admit(blocks []event.Block) error {
	accepter, choosy := s.agent.(agent.Accepter)
	for i, b := range blocks {
		switch b.Type {
		case event.TextBlock:
		case event.ImageBlock, event.AudioBlock, event.DocumentBlock:
			if !choosy || !accepter.Accepts(b) {
				return BlockError{i, "this session's agent cannot take this " + string(b.Type) + " block"}
			}
		default:
			return BlockError{i, "type must be text, image, audio or document"}
		}
	}
	return s.registry.journal.Room()
}

func (s *session) inputEvent(t event.Type, command uuid.UUID, blocks []event.Block) event.Event {
	return event.Event{
		Type: t, LoopID: s.state.LoopID,
		Cause:   event.Cause{CommandID: command, Agency: 1},
		Message: &event.Message{Role: event.RoleUser, Blocks: blocks},
	}
}

// Withdraw cancels input that is still waiting. Its session need not be live.
func (r *Registry) Withdraw(ctx context.Context, id, command uuid.UUID) error {
	return r.with(id, func(s *session) error {
		if err := s.load(); err != nil {
			return err
		}
		i := slices.IndexFunc(s.state.Queue, func(p reader.Pending) bool { return p.ID == command })
		if i < 0 {
			return ErrInputNotFound
		}
		b := s.batch()
		if err := s.cancelInputs(b, s.state.Queue[i:i+1], ""); err != nil {
			return err
		}
		return s.commit(ctx, b)
	})
}

func (s *session) cancelInputs(b *batch, inputs []reader.Pending, reason event.Reason) error {
	for _, pending := range inputs {
		input, err := s.registry.reader.Input(s.id, pending)
		if err != nil {
			return err
		}
		cancelled := s.inputEvent(event.InputCancelled, input.CommandID, input.Blocks)
		cancelled.Reason = reason
		b.add(cancelled)
	}
	return nil
}

// Interrupt stops a session's open turn, and reports whether there was one. It
// returns once the turn's end is stored, or after two seconds while a slow agent
// is still stopping. Waiting input runs next, unless clearQueue cancels it.
func (r *Registry) Interrupt(ctx context.Context, id uuid.UUID, clearQueue bool) (bool, error) {
	var stopping *turn
	err := r.withLive(ctx, id, func(s *session) error {
		b := s.batch()
		if clearQueue {
			if err := s.cancelInputs(b, s.state.Queue, event.ReasonQueueCleared); err != nil {
				return err
			}
		}
		if stopping = s.turn; stopping == nil {
			return s.commit(ctx, b)
		}
		return stopping.interrupt(ctx, b, event.ReasonUser)
	})
	if err != nil || stopping == nil {
		return false, err
	}
	select {
	case <-stopping.returned:
		return true, stopping.endErr
	case <-time.After(interruptWait):
	case <-ctx.Done():
	}
	return true, nil
}
