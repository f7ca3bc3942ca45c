package registry

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

func (c chatSessions) Answer(ctx context.Context, id uuid.UUID, answers chats.Answers) error {
	return c.registry.withLive(ctx, id, func(s *session) error {
		if s.turn == nil || s.state.OpenTurn != answers.Turn {
			return chats.ErrNoGate
		}
		b := s.batch()
		var each []func()
		for _, g := range s.turn.gates.open {
			response, answered := g.responseAmong(answers.List)
			if !answered || g.timeLeft() <= 0 {
				continue
			}
			if err := answers.Admit(response); err != nil {
				return err
			}
			resolution, err := g.accept(response)
			if err != nil && response.Action != event.ActionDeny {
				return err
			} else if err != nil { // Our own API has no way to decline a question, but these clients do.
				resolution = event.Event{Reason: event.ReasonAnswered, Action: event.ActionDeny}
			}
			resolution.Source = &event.Source{Kind: "user", Name: answers.Caller}
			each = append(each, s.turn.gates.resolve(b, g, resolution))
		}
		if each == nil {
			return chats.ErrNoGate
		}
		s.addFields(b, event.FieldsSaved, answers.Fields)
		if err := s.commit(ctx, b); err != nil {
			return err
		}
		for _, resolved := range each {
			resolved()
		}
		return nil
	})
}

// responseAmong puts the last of a stock client's answers that fits g in the words of our own API.
func (g *gate) responseAmong(answers []chats.Answer) (response event.GateResponse, found bool) {
	for _, a := range slices.Backward(answers) {
		if a.Gate != g.told.ID && (a.Gate != "" || a.Call != g.told.Call.ID) {
			continue
		}
		values := map[string]any{"reason": a.Reason, "is_error": a.IsError, "output": nil}
		if len(a.Payload) > 0 {
			values[payloadField], values["output"], values[answerField] = a.Payload, a.Payload, string(a.Payload)
			if a.Payload[0] == '"' {
				text := jsonscan.Unquote(a.Payload)
				values["output"], values[answerField] = text, text
			}
		}
		switch {
		case a.Denied:
			return event.GateResponse{Action: event.ActionDeny, Values: values}, true
		case g.Kind == event.ClientToolGate:
			return event.GateResponse{Action: event.ActionResult, Values: values}, true
		case g.Kind == event.AskUserGate:
			return event.GateResponse{Action: event.ActionAnswer, Values: values}, true
		case a.Approved:
			return event.GateResponse{Action: event.ActionApprove, Values: values}, true
		}
	}
	return response, false
}
