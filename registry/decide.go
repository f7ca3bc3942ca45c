package registry

import (
	"context"
	"slices"

	"github.com/turnlog/turnlog/internal/rules"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// This file decides which calls need a person: by the agent's rules, and by what was approved for good.

type (
	// Rule allows, denies or asks about some of an agent's calls. Its fields are the strings
	// Tool, Command, Path and Policy, which docs/rules.md describes.
	Rule = rules.Rule
	// Rules are an agent's rules.
	Rules = rules.Set
)

// NewRules checks rules for [Agent.Rules].
func NewRules(list ...Rule) (*Rules, error) { return rules.New(list...) }

// ruling is what becomes of a call before anybody is asked.
type ruling struct {
	effect string       // approve or deny; empty if it needs a gate
	reason event.Reason // empty if only its server's policy approves it
	rule   string

	command, pattern string // for its gate
}

// judge is the one order of precedence: a rule that denies, one that asks, and then all that allows.
func (k *gatekeeper) judge(c *call, asked turns.Asking) ruling {
	s := k.turn.session
	set := s.registry.configured(s.state.Agent).Rules
	if set == nil && asked.Trusted { // Nothing can stop it, and no gate will show its command, so its input need not be read.
		return ruling{effect: event.EffectApprove}
	}
	described := rules.Describe(c.Input)
	if asked.Call != nil {
		described = *asked.Call
	}
	described.Tool, described.Incomplete = c.Name, described.Incomplete || asked.Call == nil && isOmitted(c.Input)
	verdict := set.Judge(described, s.dir, s.state.AllowedCommands(c.Name))
	r := ruling{reason: event.ReasonRule, rule: verdict.Rule}
	if described.IsShell() && cut(described.Command, maxPromptBytes) == described.Command { // Nobody is to take a part for the whole.
		r.command, r.pattern = described.Command, verdict.Offer
	}
	switch {
	case verdict.Policy == rules.Deny:
		r.effect = event.EffectDeny
	case verdict.Policy == rules.Ask:
	case asked.Trusted:
		return ruling{effect: event.EffectApprove}
	case verdict.Policy == rules.Allow && !verdict.Remembered:
		r.effect = event.EffectApprove
	case verdict.Policy == rules.Allow || slices.Contains(s.state.Allowed, c.Name):
		r.effect, r.reason = event.EffectApprove, event.ReasonRemembered
	}
	return r
}

func (r ruling) decided(c *call) event.Event {
	return event.Event{
		Type: event.PermissionDecided, ToolExecutionID: c.Execution, ToolName: c.Name, ToolUseID: c.ID,
		Effect: r.effect, Reason: r.reason, Rule: r.rule,
	}
}

// resolution is the answer that r gives to a gate.
func (r ruling) resolution() event.Event {
	e := event.Event{Reason: event.ReasonAnswered, Action: event.ActionApprove, Rule: r.rule, Source: &event.Source{Kind: "rule", Name: "a rule"}}
	if r.effect == event.EffectDeny {
		e.Action, e.Detail = event.ActionDeny, "A rule of this server forbids it ("+r.rule+"). Do not try to get around the rule."
	} else if r.reason == event.ReasonRemembered {
		e.Source = &event.Source{Kind: "user", Reason: string(r.reason)}
	}
	return e
}

func (k *gatekeeper) Permit(ctx context.Context, callID string) (bool, error) {
	allowed, _, err := k.Decide(ctx, callID, turns.Asking{})
	return allowed, err
}

func (k *gatekeeper) Decide(ctx context.Context, callID string, asked turns.Asking) (allowed bool, reason string, err error) {
	var g *gate
	var r ruling
	err = k.turn.calls.withCall(callID, func(c *call) (err error) {
		q := question{c.Execution, event.PermissionGate, ""}
		r = k.judge(c, asked)
		switch earlier := k.repeated(c); {
		case r.effect == event.EffectDeny:
			return k.deny(c, r, k.inherited[q])
		case k.inherited[q] != nil:
			g = k.inherit(q)
		case earlier != nil:
			r = ruling{effect: event.EffectApprove}
			err = k.passAgain(c, earlier)
		case r.effect == "":
			g, err = k.openGate(permissionAsking(c, r))
		case r.reason != "":
			err = k.turn.output.store(r.decided(c))
		}
		return err
	})
	if err != nil {
		return false, "", err
	}
	resolution := r.resolution()
	if g != nil {
		resolution, err = k.await(ctx, g)
	}
	return err == nil && resolution.Action != event.ActionDeny, resolution.Detail, err
}

func (k *gatekeeper) DenyTooLarge(callID string) {
	_ = k.turn.calls.withCall(callID, func(c *call) error { // The call is denied either way.
		return k.turn.output.store(ruling{effect: event.EffectDeny, reason: event.ReasonTooLarge}.decided(c))
	})
}

// deny stores a rule's denial. It also closes the gate that the call may have from before a restart brought the rule.
func (k *gatekeeper) deny(c *call, r ruling, inherited *gate) error {
	if slices.Contains(k.open, inherited) {
		b := k.turn.session.batch()
		resolved := k.resolve(b, inherited, r.resolution())
		if err := k.turn.commit(b); err != nil {
			return err
		}
		resolved()
	}
	return k.turn.output.store(r.decided(c))
}
