package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/history"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// This file has what a remote agent asks of its turn, beside extras.

var _ turns.RemoteTurn = handle{}

func (k *gatekeeper) Open(questions []turns.Question) error {
	return k.turn.do(func() error {
		asks := make([]asking, len(questions))
		for i, q := range questions {
			c, err := k.turn.output.step.find(q.CallID)
			if err = cmp.Or(k.turn.ctx.Err(), err); err != nil {
				return err
			}
			if asks[i], err = k.askingOf(c, q); err != nil {
				return err
			}
		}
		if len(asks) == 0 {
			k.asked = nil
			return nil
		}
		for _, ask := range asks {
			ask.call.Gated, ask.call.changed = true, true
		}
		gates, err := k.openGates(asks, event.AnswersHeld)
		if err == nil {
			k.asked = gates
		}
		return err
	})
}

func (k *gatekeeper) askingOf(c *call, q turns.Question) (ask asking, err error) {
	if ask = (asking{call: c, kind: q.Kind, prompt: clientToolPrompt(c)}); q.Kind != event.ClientToolGate {
		ask = permissionAsking(c, k.judge(c, turns.Asking{}))
	}
	if ask.name = q.ID; cut(q.ID, maxNameBytes) != q.ID {
		return ask, fmt.Errorf("%w: a gate's id may have %d bytes", agent.ErrInputTooLarge, maxNameBytes)
	}
	if len(q.Extra.Data) > 0 {
		ask.extra, err = storable(q.Extra, agent.MaxResultBytes)
	}
	return ask, err
}

func (k *gatekeeper) Wait(ctx context.Context) (answered []*piece.Gate, err error) {
	var asked []*gate
	if err := k.turn.do(func() error { asked = slices.Clone(k.asked); return nil }); err != nil {
		return nil, err
	}
	for _, g := range asked {
		resolution, err := k.await(ctx, g)
		if err != nil {
			return nil, err
		}
		told, call := g.told, *g.told.Call
		told.Answer, told.Call, call.Gate = piece.AnswerOf(&resolution), &call, &told
		answered = append(answered, &told)
	}
	return answered, nil
}

func (h handle) Replay() iter.Seq2[*piece.Turn, error] { return h.turn.session.replay() }

// replay reads the conversation as it is now, with the running step. It takes the session's lock only for that step.
func (s *session) replay() iter.Seq2[*piece.Turn, error] {
	return func(yield func(*piece.Turn, error) bool) {
		past := s.history()
		var running []event.Message
		s.mu.Lock()
		if s.turn != nil {
			running, past.Before = s.turn.runningStep(), s.tip+1
		}
		s.mu.Unlock()
		past.Pieces(running)(yield)
	}
}

// runningStep is the step as [piece.Read] takes it.
func (t *turn) runningStep() []event.Message {
	messages := t.output.step.soFar(func(*call) bool { return true })
	for i, p := range t.output.step.parts {
		if p.call != nil && !t.gates.shows(p.call) {
			messages[0].Blocks[i].Input = nil
		}
	}
	return messages
}

func (s *session) history() history.Session {
	return history.Session{Journal: s.registry.journal, Stream: reader.Stream(s.id)}
}

func (h handle) Content(b event.Block) (turns.Image, error) {
	return h.turn.session.history().Content(b)
}

func (h handle) Fields() (fields turns.Fields, err error) {
	err = h.turn.do(func() (decodeErr error) {
		s := h.turn.session
		_, err := s.registry.journal.ScanBack(reader.Stream(s.id), s.tip+1, func(r journal.Record) bool {
			found := r.Tag == event.FieldsSaved.Tag()
			if found {
				decodeErr = json.Unmarshal(r.Data, &fields)
			}
			return !found && r.Seq > s.state.OpenTurn
		})
		return cmp.Or(err, decodeErr)
	})
	return fields, err
}
