package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const answerField = "answer"

var permissionActions = []string{event.ActionApprove, event.ActionApproveAlways, event.ActionDeny}

// Answer resolves an open gate. What the gate itself refuses is a [GateError].
func (r *Registry) Answer(ctx context.Context, id, gateID uuid.UUID, response event.GateResponse, origin Origin) error {
	_, err := r.once(origin, "gate "+id.String()+" "+gateID.String(), func(c claim) (Receipt, error) {
		// The session's lock is held while an answer is stored, so a rival is turned away before it.
		if _, busy := r.answering.Load([2]uuid.UUID{id, gateID}); busy {
			return Receipt{}, GateError{Kind: GateNotReady}
		}
		return Receipt{}, r.withLive(ctx, id, func(s *session) error { return s.answer(ctx, gateID, response, origin.Caller, c) })
	})
	return err
}

func (s *session) answer(ctx context.Context, gateID uuid.UUID, response event.GateResponse, caller string, c claim) error {
	g := s.turn.findGate(gateID)
	if g == nil || g.timeLeft() <= 0 { // It may have run out while the session was stored; its denial is on the way.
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
	resolved := s.turn.resolve(b, g, resolution)
	c.record(b, Receipt{SessionID: s.id})
	switch err := s.commit(ctx, b); {
	case errors.Is(err, journal.ErrBusy):
		return GateError{GateCapacity, err}
	case err != nil:
		return GateError{GateAppendFailed, err}
	}
	resolved()
	return nil
}

// findGate returns an open gate of the turn, if there is a turn.
func (t *turn) findGate(id uuid.UUID) *gate {
	if t != nil {
		for _, g := range t.gates {
			if g.ID == id {
				return g
			}
		}
	}
	return nil
}

// accept checks a response against the gate, and returns the fields of its GateResolved.
func (g *gate) accept(response event.GateResponse) (event.Event, error) {
	resolution := event.Event{Reason: event.ReasonAnswered, Action: response.Action}
	isPermission := slices.Contains(permissionActions, response.Action)
	switch {
	case !isPermission && response.Action != event.ActionAnswer:
		return resolution, GateError{Kind: GateActionInvalid}
	case isPermission != (g.Kind == event.PermissionGate):
		return resolution, GateError{Kind: GateKindMismatch}
	case isPermission:
		return resolution, nil
	}

	answer, _ := response.Values[answerField].(string)
	if !g.allows(answer) {
		return resolution, GateError{Kind: GateActionInvalid}
	}
	resolution.Answer = answer
	resolution.Audit = &event.Audit{Kind: "ask_user", Data: map[string]any{"answer_preview": fmt.Sprintf("%.80s", answer)}}
	return resolution, nil
}

func (g *gate) allows(answer string) bool {
	if schema := g.Prompt.Schema; schema != nil && len(schema.Fields) > 0 && len(schema.Fields[0].Options) > 0 {
		return slices.ContainsFunc(schema.Fields[0].Options, func(o event.GateOption) bool { return o.Value == answer })
	}
	return strings.TrimSpace(answer) != ""
}
