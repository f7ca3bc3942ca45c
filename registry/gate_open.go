package registry

import (
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

func (k *gatekeeper) openGate(ask asking) (*gate, error) {
	gates, err := k.openGates([]asking{ask})
	if err != nil {
		return nil, err
	}
	return gates[0], nil
}

// openGates commits the step so far, the gates, and private records that mark them.
// A gate whose answer is known already is resolved in the same commit.
func (k *gatekeeper) openGates(asks []asking, marks ...event.Type) (gates []*gate, err error) {
	if len(k.open)+len(asks) > agent.MaxOpenCalls {
		return nil, agent.ErrTooManyCalls
	}
	s := k.turn.session
	b := s.batch()
	stored := []func(){k.turn.output.step.addUnsaved(b)}
	isOvertaken := s.hasStockInputWaiting()
	for _, ask := range asks {
		k.turn.calls.announce(ask.call)
		g := k.addGate(b, ask)
		if gates = append(gates, g); isOvertaken {
			stored = append(stored, k.resolve(b, g, overtaken("")))
		} else if r := ask.ruling; r.effect != "" {
			if stored = append(stored, k.resolve(b, g, r.resolution())); r.rule != "" {
				b.add(k.turn.stepEvent(r.decided(ask.call)))
			}
		}
	}
	for _, mark := range marks {
		b.addPrivate(mark, "", nil)
	}
	if err := k.turn.commit(b); err != nil {
		return nil, err
	}
	k.open = append(k.open, gates...)
	for i, ask := range asks {
		switch ask.kind {
		case event.ClientToolGate:
			ask.call.clientGate = gates[i]
		case event.PermissionGate:
			ask.call.gate = gates[i]
		}
	}
	for _, then := range stored {
		then()
	}
	return gates, nil
}

func (k *gatekeeper) addGate(b *batch, ask asking) *gate {
	c := ask.call
	restorable := k.turn.resumes()
	opened := event.Event{
		Type: event.GateOpened, CreatedAt: time.Now(), ToolName: c.Name, ToolUseID: c.ID, Input: c.Input, Name: ask.name, Extra: ask.extra,
		Digest: c.proposal.Digest,
		Gate: &event.Gate{
			ID: uuid.New(), Kind: ask.kind, Resolver: "loop", Blocks: "tool_call", Effect: "resume",
			Subject: event.GateSubject{ToolExecutionID: c.Execution, TurnID: k.turn.id, StepID: k.turn.output.step.id},
			Prompt:  ask.prompt, Restorable: restorable, Command: ask.ruling.command, Pattern: ask.ruling.pattern, Diffs: c.proposal.Diffs,
		},
	}
	if ask.ruling.effect == "" {
		opened.Gate.Rule = ask.ruling.rule
	}
	if timeout := k.turn.session.registry.opts.GateTimeout; timeout > 0 {
		opened.Gate.ResponsePolicy = &event.ResponsePolicy{Timeout: timeout, OnTimeout: "respond", Response: event.GateResponse{Action: event.ActionDeny}}
	}
	if b.add(k.turn.stepEvent(opened)); ask.request != nil {
		ask.request.ToolExecutionID = c.Execution
		b.add(k.turn.stepEvent(*ask.request))
	}
	return newGate(&opened)
}
