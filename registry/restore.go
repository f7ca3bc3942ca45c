package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// recoveryWidth is how many sessions are recovered at once, so that they share commits.
const recoveryWidth = 256

// Restore makes a stored session live: a parked turn goes on, and waiting input runs.
// For a live session it changes nothing.
func (r *Registry) Restore(ctx context.Context, id uuid.UUID) error {
	return r.with(id, func(s *session) error { return s.restore(ctx) })
}

func (s *session) restore(ctx context.Context) (err error) {
	if s.live.Load() {
		return nil
	}
	if err := s.load(); err != nil {
		return err
	}
	if s.agent == nil {
		return ErrAgentGone
	}
	b := s.batch()
	b.add(event.Event{Type: event.RestoreStarted})
	b.add(event.Event{Type: event.RestoreDone})
	next := s.turn
	if next == nil && len(s.state.Queue) > 0 {
		if next, err = s.openWaiting(b); err != nil {
			return err
		}
	}
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.goLive()
	s.launch(next)
	return nil
}

// recoverAll settles the sessions that have unfinished work. One that cannot be settled costs only itself.
func (r *Registry) recoverAll() error {
	if r.journal.Err() != nil {
		return nil
	}
	heads, err := r.journal.Unfinished(event.SessionStream)
	if err != nil {
		return err
	}
	var recovering errgroup.Group
	recovering.SetLimit(recoveryWidth)
	for _, head := range heads {
		recovering.Go(func() error {
			if _, err := reader.StateOf(head); err != nil {
				return err
			}
			attempt := func() error { return r.with(head.Stream.ID, (*session).recover) }
			if err := attempt(); errors.Is(err, journal.ErrFull) {
				r.workers.Go(func() { _ = r.untilRoom(nil, attempt) })
			} else if err != nil {
				r.opts.Log.Error().Err(err).Stringer("session_id", head.Stream.ID).Msg("a session could not be recovered")
			}
			return nil
		})
	}
	return recovering.Wait()
}

func (s *session) recover() error {
	if err := s.load(); err != nil {
		return err
	}
	if s.registry.opts.AutoRestore && len(s.state.Queue) > 0 {
		return s.restore(context.Background())
	}
	return nil
}

// load reads a session that is not in memory yet. A turn that it left open is
// parked if it can wait at its gates, and otherwise ended with its saved text.
func (s *session) load() error {
	if s.live.Load() || s.turn != nil {
		return nil
	}
	head, state, err := s.registry.reader.State(s.id)
	if err != nil {
		return err
	}
	s.tip, s.state, s.agent = head.Tip, state, s.registry.agent(state.Agent)
	if state.OpenTurn == 0 {
		return nil
	}
	t, err := s.readTurn()
	if err != nil {
		return err
	}
	s.turn = t
	t.redraw()
	if t.canPark() {
		return nil
	}
	defer t.detach()
	t.stopped = event.ReasonCrash
	return t.end(nil)
}

// canPark reports whether the turn waits at a gate from which its agent can go on.
// An agent that is not configured now gets the benefit of what it once promised.
func (t *turn) canPark() bool {
	_, resumes := t.agent.(agent.Resumer)
	return len(t.gates) > 0 && t.gates[0].Restorable && (resumes || t.agent == nil)
}

// readTurn rebuilds the open turn from its records.
func (s *session) readTurn() (*turn, error) {
	var records []journal.Record
	_, err := s.registry.journal.Scan(reader.Stream(s.id), s.state.OpenTurn, func(r journal.Record) bool {
		switch event.TypeOf(r.Tag) {
		case event.TurnStarted, event.StepSaved, event.StepDone, event.GateOpened, event.GateResolved:
			r.Data = bytes.Clone(r.Data)
			records = append(records, r)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	t := s.newTurn(uuid.Nil, s.state.Turns, nil)
	t.resumed, t.inherited = true, map[question]*gate{}
	for _, r := range records {
		if err := t.replay(r); err != nil {
			return nil, err
		}
	}
	t.usage = t.usage.Plus(t.step.usage)
	return t, nil
}

func (t *turn) replay(r journal.Record) error {
	if event.TypeOf(r.Tag) == event.StepSaved {
		return t.step.load(r.Data)
	}
	var e event.Event
	if err := json.Unmarshal(r.Data, &e); err != nil {
		return err
	}
	switch event.TypeOf(r.Tag) {
	case event.TurnStarted:
		t.id, t.input = e.TurnID, e.Blocks()
	case event.StepDone:
		t.step = newStep()
		if len(e.Messages) > 0 {
			t.lastMessage, t.usage = answerOf(e.Messages), t.usage.Plus(e.Messages[0].Usage)
		}
	case event.GateOpened:
		g := newGate(&e)
		t.gates, t.inherited[g.question()] = append(t.gates, g), g
	case event.GateResolved:
		if g := t.findGate(e.GateID); g != nil {
			t.closeGate(g, e)
		}
	}
	return nil
}
