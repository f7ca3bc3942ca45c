package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// NewSession describes a session to make. Any field may be zero.
type NewSession struct {
	Agent  string        // the default if empty
	Owner  string        // the end user whose session it is
	Name   string        // the caller's own id for it; a second for one owner and agent is [ErrSessionExists]
	Blocks []event.Block // the input of its first turn
	Changes
}

// Create is [Registry.Start] for a session with no description.
func (r *Registry) Create(ctx context.Context, agentName string, blocks []event.Block, origin Origin) (Receipt, error) {
	return r.Start(ctx, NewSession{Agent: agentName, Blocks: blocks}, origin)
}

// Start makes a live session. With blocks, its first turn starts.
func (r *Registry) Start(ctx context.Context, wanted NewSession, origin Origin) (Receipt, error) {
	wanted.Agent = cmp.Or(wanted.Agent, r.opts.Agents[0].Name)
	return r.once(origin, "create", func(c claim) (Receipt, error) {
		receipt := wanted.receipt()
		return receipt, r.with(ctx, receipt.SessionID, func(s *session) error { return s.create(ctx, wanted, c, receipt) })
	})
}

func (wanted NewSession) receipt() Receipt {
	if len(wanted.Blocks) == 0 {
		return Receipt{SessionID: uuid.New()}
	}
	return Receipt{uuid.New(), uuid.New()}
}

func (s *session) create(ctx context.Context, wanted NewSession, c claim, receipt Receipt) error {
	b, err := s.begin(wanted, uuid.Nil)
	if err != nil {
		return err
	}
	if err := s.addChanges(b, event.Settings{}, wanted.Changes); err != nil {
		return err
	}
	if err := s.admitFolder(ctx, event.Settings{}, wanted.Changes); err != nil {
		return err
	}
	release, err := s.registry.takeName(ctx, &b.after.State)
	if err != nil {
		return err
	}
	defer release()
	var first *turn
	if len(wanted.Blocks) > 0 {
		first = s.addInput(b, receipt.CommandID, event.Message{Blocks: wanted.Blocks})
	}
	c.record(b, receipt)
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.goLive()
	s.launch(first)
	return nil
}

// begin returns a batch with the first records of a new session.
func (s *session) begin(wanted NewSession, forkedFrom uuid.UUID) (*batch, error) {
	if s.state, s.agent = (&reader.State{}), s.registry.agent(wanted.Agent); s.agent == nil {
		return nil, ErrUnknownAgent
	}
	if err := s.admit(wanted.Blocks); err != nil {
		return nil, err
	}
	b := s.batch()
	b.add(event.Event{Type: event.SessionStarted, Owner: wanted.Owner, Name: wanted.Name, ForkedFrom: forkedFrom})
	if b.err != nil {
		return nil, asFieldError(b.err)
	}
	b.add(event.Event{Type: event.LoopStarted, LoopID: uuid.New(), AgentName: wanted.Agent})
	return b, nil
}

// takeName holds the name of a session that is about to be stored, if it has one, until release.
// Those who want the same name wait, since they may get it after all.
func (r *Registry) takeName(ctx context.Context, of *reader.State) (release func(), err error) {
	key, released := of.NameKey(), make(chan struct{})
	if key == "" {
		return func() {}, nil
	}
	for {
		rival, taken := r.naming.LoadOrStore(key, released)
		if !taken {
			break
		}
		select {
		case <-rival.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	release = func() { r.naming.Delete(key); close(released) }
	if _, _, err := r.journal.Find(event.SessionStream, key); !errors.Is(err, journal.ErrNotFound) {
		release()
		return nil, cmp.Or(err, ErrSessionExists)
	}
	return release, nil
}
