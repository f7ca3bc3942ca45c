package registry

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Answer resolves an open gate. If the session's agent is no longer configured, a denial also ends the turn.
// What the gate itself refuses is a [GateError].
func (r *Registry) Answer(ctx context.Context, id, gateID uuid.UUID, response event.GateResponse, origin Origin) error {
	_, err := r.once(origin, "gate "+id.String()+" "+gateID.String(), func(c claim) (Receipt, error) {
		// The session's lock is held while an answer is stored, so a rival is turned away before it.
		if _, busy := r.answering.Load([2]uuid.UUID{id, gateID}); busy {
			return Receipt{}, GateError{Kind: GateNotReady}
		}
		return Receipt{}, r.with(ctx, id, func(s *session) error {
			if !s.isStranded() || response.Action != event.ActionDeny {
				if err := s.needLive(ctx); err != nil {
					return err
				}
			}
			return s.answer(ctx, gateID, response, origin.Caller, c)
		})
	})
	return err
}

func (s *session) answer(ctx context.Context, gateID uuid.UUID, response event.GateResponse, caller string, c claim) (err error) {
	var g *gate
	if s.turn != nil {
		g = s.turn.gates.find(gateID)
	}
	// A gate may have run out while the session was stored. Its agent is about to deny it, if it has one.
	if g == nil || g.timeLeft() <= 0 && !s.isStranded() {
		return GateError{Kind: GateNotFound}
	}
	resolution, err := g.accept(response)
	if err != nil {
		return err
	}
	resolution.Source = &event.Source{Kind: "user", Name: caller}

	s.registry.answering.Store([2]uuid.UUID{s.id, gateID}, true)
	defer s.registry.answering.Delete([2]uuid.UUID{s.id, gateID})
	b := s.batch()
	resolved := s.turn.gates.resolve(b, g, resolution)
	if b.err != nil {
		return GateError{GateActionInvalid, b.err}
	}
	c.record(b, Receipt{SessionID: s.id})
	if s.isStranded() {
		err = s.turn.end(b, &agent.Failure{Message: "The session's agent is no longer configured, so the turn cannot go on."})
	} else {
		err = s.commit(ctx, b)
	}
	switch {
	case errors.Is(err, journal.ErrBusy):
		return GateError{GateCapacity, err}
	case err != nil:
		return GateError{GateAppendFailed, err}
	}
	resolved()
	return nil
}
