package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// recoveryWidth is how many sessions are recovered at once, so that they share commits.
const recoveryWidth = 256

// Restore makes a stored session live: a parked turn goes on, and waiting input runs.
// For a live session it changes nothing.
func (r *Registry) Restore(ctx context.Context, id uuid.UUID) error {
	return r.with(ctx, id, func(s *session) error { return s.restore(ctx) })
}

// needLive is for requests that only a live session takes.
func (s *session) needLive(ctx context.Context) error {
	if !s.live.Load() && !s.registry.opts.AutoRestore {
		return reader.SessionNotFoundError{SessionID: s.id}
	}
	return s.restore(ctx)
}

// isStranded reports whether a turn is parked for an agent that is no longer configured.
// No restore can help it, so a denial or an interrupt ends it without one.
func (s *session) isStranded() bool { return s.turn != nil && s.agent == nil }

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
	b.addRestore()
	next := s.turn
	if next == nil {
		if next, err = s.openNext(b); err != nil {
			return err
		}
	} else if _, delivers := s.agent.(turns.Deliverer); !delivers {
		b.endHold() // Another kind of agent has taken the name.
	}
	if err := s.commit(ctx, b); err != nil {
		return err
	}
	s.goLive()
	s.launch(next)
	return nil
}

// recoverAll settles the sessions that have unfinished work. One that cannot be settled costs only itself.
func (r *Registry) recoverAll(width int) error {
	if r.journal.Err() != nil {
		return nil
	}
	heads, err := r.journal.Unfinished(event.SessionStream)
	if err != nil {
		return err
	}
	var recovering errgroup.Group
	recovering.SetLimit(width)
	for _, head := range heads {
		recovering.Go(func() error {
			if _, err := reader.StateOf(head); err != nil {
				return err
			}
			attempt := func() error { return r.with(context.Background(), head.Stream.ID, (*session).recover) }
			if err := attempt(); errors.Is(err, journal.ErrFull) {
				r.workers.Go(func() { _ = r.untilRoom(nil, attempt) })
			} else if err != nil && !errors.Is(err, ErrClosed) && !errors.As(err, new(reader.SessionNotFoundError)) {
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
	// Nobody would ask again for a turn whose gates are all answered, so that goes on by itself.
	isAnswered := s.turn != nil && s.turn.holdsAnswers() && len(s.state.Gates) == 0
	if s.agent != nil && (isAnswered || s.registry.opts.AutoRestore && (len(s.state.Queue) > 0 || s.state.Held())) {
		return s.restore(context.Background())
	}
	return nil
}

// load reads a session that is not in memory yet. A turn that it left open is
// parked if it can wait, and otherwise ended with its saved text.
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
	t.calls.redraw()
	if t.canPark() {
		if err = t.park(); err != nil {
			t.detach()
		}
		return err
	}
	defer t.detach()
	t.stopped = event.ReasonCrash
	return t.end(s.batch(), nil)
}

// readTurn gives the open turn its content back. Where the turn stands, the session's state says.
func (s *session) readTurn() (*turn, error) {
	started, err := s.registry.reader.Event(s.id, s.state.OpenTurn)
	if err != nil {
		return nil, err
	}
	t := s.newTurn(started.TurnID, s.state.Turns, started.Blocks())
	t.resumed = !s.state.Held()
	gates, err := s.openTurnRecords(event.GateOpened, event.GateResolved, event.TurnDelivered)
	if err != nil {
		return nil, err
	}
	steps, err := s.openTurnRecords(event.StepDone, event.StepSaved)
	if err != nil {
		return nil, err
	}
	return t, cmp.Or(t.output.load(steps), t.gates.load(gates))
}

func (s *session) openTurnRecords(types ...event.Type) (records []journal.Record, err error) {
	_, err = s.registry.journal.Scan(reader.Stream(s.id), s.state.OpenTurn+1, func(r journal.Record) bool {
		if slices.Contains(types, event.TypeOf(r.Tag)) {
			r.Data = bytes.Clone(r.Data)
			records = append(records, r)
		}
		return true
	})
	return records, err
}
