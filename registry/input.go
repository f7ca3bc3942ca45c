package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// Create makes a live session with the named agent, or the default for "". With blocks, its first turn starts.
func (r *Registry) Create(ctx context.Context, agentName string, blocks []event.Block, origin Origin) (Receipt, error) {
	return r.once(origin, "create", func(c claim) (Receipt, error) {
		receipt := Receipt{SessionID: uuid.New()}
		if len(blocks) > 0 {
			receipt.CommandID = uuid.New()
		}
		return receipt, r.with(ctx, receipt.SessionID, func(s *session) error {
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
	s.state = &reader.State{}
	b := s.batch()
	b.add(event.Event{Type: event.SessionStarted})
	b.add(event.Event{Type: event.LoopStarted, LoopID: uuid.New(), AgentName: agentName})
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
	case s.state.QueueFull():
		return ErrQueueFull
	default:
		b.add(b.inputEvent(event.InputQueued, receipt.CommandID, blocks))
	}
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.launch(started)
	return nil
}

// CheckBlocks refuses the kinds of block that no user may send, whatever the session's agent. Its error is a [BlockError].
func CheckBlocks(blocks []event.Block) error {
	if i := slices.IndexFunc(blocks, func(b event.Block) bool { return !b.Type.FromUser() }); i >= 0 {
		return BlockError{i, "type must be text, image, audio or document"}
	}
	return nil
}

// admit refuses new work that the agent cannot take or the store has no room for.
func (s *session) admit(blocks []event.Block) error {
	if err := CheckBlocks(blocks); err != nil {
		return err
	}
	accepter, choosy := s.agent.(agent.Accepter)
	for i, b := range blocks {
		if b.Type != event.TextBlock && (!choosy || !accepter.Accepts(b)) {
			return BlockError{i, "this session's agent cannot take this " + string(b.Type) + " block"}
		}
	}
	return s.registry.journal.Room()
}
