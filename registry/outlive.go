package registry

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// This file lets the gates of a [turns.Coder] outlive its process.
//
// From its gate's opening, a call is owed an answer: until an approval is recorded as passed on, or the call is
// finished. Both are in the step's records, so an approval is neither lost in a crash nor given twice.

// maxRefusals is how many of a turn's denials with a reason are told again to a new process.
const maxRefusals = 16

var madeAgain = agent.Result{Text: "The agent's process was stopped before this call ran. The approval went to the same call, made again."}

func (t *turn) hasCoder() bool {
	_, is := t.session.agent.(turns.Coder)
	return is
}

// owed lists the calls whose gate is open, or has an answer that the agent is yet to act on.
func (k *gatekeeper) owed() []*call {
	if !k.turn.hasCoder() {
		return nil
	}
	return slices.DeleteFunc(k.turn.output.step.unfinished(), func(c *call) bool {
		return c.gate == nil || c.gate.ID == c.Spent || !slices.Contains(k.open, c.gate) && c.gate.resolution.Reason != event.ReasonAnswered
	})
}

// forfeit adds to b that no answer is owed any more, so that no restart goes on with a turn that was stopped.
func (k *gatekeeper) forfeit(b *batch) (saved func()) {
	owed := k.owed()
	if len(owed) == 0 {
		return func() {}
	}
	for _, c := range owed {
		c.Spent, c.changed = c.gate.ID, true
	}
	return k.turn.output.step.addUnsaved(b)
}

// repeated returns the call, which may be c itself, whose approval c's request has a claim to.
func (k *gatekeeper) repeated(c *call) *call {
	for _, earlier := range k.owed() {
		if g := earlier.gate; earlier.ID == c.proposal.Repeats && g.approves() && g.digest != "" && g.digest == c.proposal.Digest {
			return earlier
		}
	}
	return nil
}

func (g *gate) approves() bool {
	return g.resolution.Reason == event.ReasonAnswered && g.resolution.Action != event.ActionDeny
}

// passAgain lets c through on the approval of earlier. [gatekeeper.Allow] spends that.
func (k *gatekeeper) passAgain(c, earlier *call) error {
	return k.turn.output.store(event.Event{
		Type: event.PermissionDecided, ToolExecutionID: c.Execution, ToolName: c.Name,
		Effect: event.EffectApprove, Reason: event.ReasonApprovedEarlier, GateID: earlier.gate.ID,
	})
}

func (k *gatekeeper) Allow(callID string) error {
	return k.turn.calls.withCall(callID, func(c *call) error {
		if earlier := k.repeated(c); earlier != nil && earlier != c {
			k.turn.calls.finish(earlier, madeAgain)
		}
		before := c.savedCall
		if c.Started, c.changed = true, true; c.gate != nil {
			c.Spent = c.gate.ID
		}
		if err := k.turn.output.store(); err != nil {
			c.savedCall = before
			return err
		}
		k.turn.calls.announce(c)
		return nil
	})
}

func (k *gatekeeper) Suspend() (suspended bool) {
	_ = k.turn.do(func() error {
		k.suspended = len(k.open) > 0 && k.turn.hasCoder()
		suspended = k.suspended
		return nil
	})
	return suspended
}

func (k *gatekeeper) Answers(ctx context.Context) (answers []turns.Answer, err error) {
	var owed, refused []*gate
	err = k.turn.do(func() error {
		calls := k.owed()
		for _, c := range k.turn.output.step.unfinished() {
			if slices.Contains(calls, c) {
				owed = append(owed, c.gate)
			} else {
				k.turn.calls.finish(c, c.cutOffResult())
			}
		}
		k.inherited, k.suspended = nil, false
		refused = slices.DeleteFunc(slices.Clone(k.refused), func(g *gate) bool { return slices.Contains(owed, g) })
		return k.turn.output.store()
	})
	if err != nil || owed == nil {
		return nil, err
	}
	// Oldest first, which is the order in which they time out.
	slices.SortStableFunc(owed, func(a, b *gate) int { return a.openedAt.Compare(b.openedAt) })
	for i, g := range slices.Concat(refused, owed) {
		resolution, err := k.await(ctx, g)
		if err != nil {
			return nil, err
		}
		answers = append(answers, turns.Answer{
			Call:   agent.ToolCall{ID: g.told.Call.ID, Name: g.toolName, Summary: k.summaryOf(g.Subject.ToolExecutionID), Input: g.told.Call.Input},
			Digest: g.digest, Finished: i < len(refused),
			Approved: g.approves(), Reason: resolution.Detail, TimedOut: resolution.Source != nil && resolution.Source.Kind == "policy",
		})
	}
	return answers, nil
}

// summaryOf takes the session's lock. It is empty for a call that is not in the open step.
func (k *gatekeeper) summaryOf(execution uuid.UUID) (summary string) {
	_ = k.turn.do(func() error {
		for _, p := range k.turn.output.step.parts {
			if p.call != nil && p.call.Execution == execution {
				summary = p.call.Summary
			}
		}
		return nil
	})
	return summary
}

// noteRefusal keeps a gate that was denied with a reason, which only a prompt can pass on.
func (k *gatekeeper) noteRefusal(g *gate) {
	if g.resolution.Action == event.ActionDeny && g.resolution.Detail != "" && k.turn.hasCoder() {
		k.refused = append(k.refused[max(0, len(k.refused)-maxRefusals+1):], g)
	}
}
