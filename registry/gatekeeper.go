package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// gatekeeper opens a turn's gates, and has its agent wait until they are resolved.
// Its exported methods take the session's lock, and the others need it held.
type gatekeeper struct {
	turn      *turn
	open      []*gate            // oldest first
	inherited map[question]*gate // from before a restart, until the agent asks again
	asked     []*gate            // by a remote agent, since it was last sent anything
	refused   []*gate            // a coding agent's latest that were denied with a reason
	suspended bool               // its process is going, and the gates are to stay open
}

func (k *gatekeeper) find(id uuid.UUID) *gate {
	if i := slices.IndexFunc(k.open, func(g *gate) bool { return g.ID == id }); i >= 0 {
		return k.open[i]
	}
	return nil
}

func (k *gatekeeper) holds(c *call) bool {
	return slices.ContainsFunc(k.open, func(g *gate) bool { return g.Subject.ToolExecutionID == c.Execution })
}

// shows reports whether clients are to know of a call yet.
func (k *gatekeeper) shows(c *call) bool {
	return c.told > toldNothing || c.IsShown() || k.holds(c)
}

func (k *gatekeeper) CallClient(ctx context.Context, callID string) (agent.Result, error) {
	var g *gate
	err := k.turn.calls.withCall(callID, func(c *call) (err error) {
		if g = k.inherit(question{c.Execution, event.ClientToolGate, ""}); g == nil {
			g, err = k.openGate(asking{call: c, kind: event.ClientToolGate, prompt: clientToolPrompt(c)})
		}
		return err
	})
	if err != nil {
		return agent.Result{}, err
	}
	if _, err := k.await(ctx, g); err != nil {
		return agent.Result{}, err
	}
	return g.clientResult(), nil
}

func (k *gatekeeper) Ask(ctx context.Context, callID, text string, choices []string) (string, error) {
	if len(choices) > maxChoices || slices.ContainsFunc(choices, func(c string) bool { return encodedSize(c) > maxChoiceBytes }) {
		return "", fmt.Errorf("%w: a question has at most %d choices of %d bytes", agent.ErrInputTooLarge, maxChoices, maxChoiceBytes)
	}
	text = cut(text, maxPromptBytes)
	var g *gate
	err := k.turn.calls.withCall(callID, func(c *call) (err error) {
		if g = k.inherit(question{c.Execution, event.AskUserGate, text}); g == nil {
			request := &event.Event{Type: event.UserInputRequested, Question: text, Choices: choices}
			g, err = k.openGate(asking{call: c, kind: event.AskUserGate, prompt: askPrompt(text, choices), request: request})
		}
		return err
	})
	if err != nil {
		return "", err
	}
	resolution, err := k.await(ctx, g)
	if err == nil && resolution.Action != event.ActionAnswer {
		err = agent.ErrNoAnswer
	}
	return resolution.Answer, err
}

// load takes up a turn's GateOpened, GateResolved and TurnDelivered records, for a resumed agent to inherit.
func (k *gatekeeper) load(records []journal.Record) error {
	k.inherited = map[question]*gate{}
	for _, r := range records {
		if r.Private {
			k.asked = nil
			continue
		}
		var e event.Event
		if err := json.Unmarshal(r.Data, &e); err != nil {
			return err
		}
		if g := k.find(e.GateID); g != nil {
			k.close(g, e)
		} else if e.Gate != nil {
			g = newGate(&e)
			k.open, k.asked, k.inherited[g.question()] = append(k.open, g), append(k.asked, g), g
		}
	}
	for _, c := range k.turn.output.step.unfinished() {
		c.clientGate = k.inherited[question{c.Execution, event.ClientToolGate, ""}]
		c.gate = k.inherited[question{c.Execution, event.PermissionGate, ""}]
	}
	return nil
}

// inherit hands out, once, the gate that asked q before a restart. Asking it once more opens a new one.
func (k *gatekeeper) inherit(q question) *gate {
	g := k.inherited[q]
	delete(k.inherited, q)
	return g
}

var errAbandoned = errors.New("the gate was abandoned")

// await waits until g is resolved, and resolves it itself when it times out or the agent stops waiting.
func (k *gatekeeper) await(ctx context.Context, g *gate) (event.Event, error) {
	var err error
	select {
	case <-g.resolved:
	case <-time.After(g.timeLeft()):
		err = k.resolveIfOpen(g, event.Event{
			Reason: event.ReasonAnswered, Action: event.ActionDeny, Source: &event.Source{Kind: "policy", Reason: "timeout"},
		})
	case <-ctx.Done():
		err = k.resolveIfOpen(g, event.Event{Reason: event.ReasonAbandoned})
	case <-k.turn.ctx.Done():
		return event.Event{}, k.turn.ctx.Err()
	}
	if err == nil && g.resolution.Reason != event.ReasonAnswered {
		err = errAbandoned
	}
	if err != nil {
		return event.Event{}, cmp.Or(ctx.Err(), k.turn.ctx.Err(), err)
	}
	return g.resolution, nil
}

func (k *gatekeeper) resolveIfOpen(g *gate, resolution event.Event) error {
	return k.turn.do(func() error {
		if !slices.Contains(k.open, g) {
			return nil
		}
		if k.suspended && resolution.Reason == event.ReasonAbandoned {
			return errAbandoned
		}
		b := k.turn.session.batch()
		resolved := k.resolve(b, g, resolution)
		if err := k.turn.commit(b); err != nil {
			return err
		}
		resolved()
		return nil
	})
}

// resolve adds g's GateResolved to b. Call resolved once b is stored.
func (k *gatekeeper) resolve(b *batch, g *gate, resolution event.Event) (resolved func()) {
	resolution.Type, resolution.GateID, resolution.Resolver, resolution.ToolName = event.GateResolved, g.ID, g.Resolver, g.toolName
	b.add(k.turn.stepEvent(resolution))
	return func() { k.close(g, resolution) }
}

func (k *gatekeeper) close(g *gate, resolution event.Event) {
	k.open = slices.DeleteFunc(k.open, func(open *gate) bool { return open == g })
	g.resolution = resolution
	k.noteRefusal(g)
	close(g.resolved)
}

// abandon is resolve for all gates that b leaves open in a turn that ends, or is stopped for the reason why.
func (k *gatekeeper) abandon(b *batch, why event.Reason) (resolved func()) {
	reason := event.ReasonAbandoned
	if why == event.ReasonShutdown || why == event.ReasonCrash {
		reason = event.ReasonRestoreUnavailable
	}
	return k.resolveAll(b, event.Event{Reason: reason})
}

// resolveAll is resolve for all gates that b leaves open.
func (k *gatekeeper) resolveAll(b *batch, resolution event.Event) (resolved func()) {
	var each []func()
	for _, g := range k.open {
		if slices.ContainsFunc(b.after.Gates, func(open reader.Pending) bool { return open.ID == g.ID }) {
			each = append(each, k.resolve(b, g, resolution))
		}
	}
	return func() {
		for _, resolved := range each {
			resolved()
		}
	}
}
