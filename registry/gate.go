package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxChoices     = 64
	maxChoiceBytes = 1 << 10
)

// gate is a gate of the open turn.
type gate struct {
	event.Gate
	toolName string
	openedAt time.Time

	resolved   chan struct{}
	resolution event.Event // its GateResolved, set before resolved is closed
}

func newGate(opened *event.Event) *gate {
	return &gate{Gate: *opened.Gate, toolName: opened.ToolName, openedAt: opened.CreatedAt, resolved: make(chan struct{})}
}

// question is what a gate asks about a call, by which a resumed agent finds it again.
type question struct {
	execution uuid.UUID
	kind      string
	text      string // of an ask-user gate
}

func (g *gate) question() question {
	q := question{execution: g.Subject.ToolExecutionID, kind: g.Kind}
	if g.Kind == event.AskUserGate {
		q.text = g.Prompt.Body
	}
	return q
}

// timeLeft counts from the gate's opening, also across a restart.
func (g *gate) timeLeft() time.Duration {
	if g.ResponsePolicy == nil {
		return math.MaxInt64
	}
	return g.ResponsePolicy.Timeout - time.Since(g.openedAt)
}

func (t *turn) isGated(c *call) bool {
	return slices.ContainsFunc(t.gates, func(g *gate) bool { return g.Subject.ToolExecutionID == c.Execution })
}

func (t *turn) Permit(ctx context.Context, callID string) (bool, error) {
	var g *gate
	err := t.withCall(callID, func(c *call) (err error) {
		if g = t.inherit(question{c.Execution, event.PermissionGate, ""}); g != nil {
			return nil
		}
		if slices.Contains(t.session.state.Allowed, c.Name) {
			return t.store(event.Event{
				Type: event.PermissionDecided, ToolExecutionID: c.Execution, ToolName: c.Name,
				Effect: "approve", Reason: event.ReasonRemembered,
			})
		}
		request := event.Event{Type: event.PermissionRequested, Request: &event.ToolRequest{ToolName: c.Name, Summary: c.Summary, Input: c.Input}}
		g, err = t.openGate(c, event.PermissionGate, permissionPrompt(c), request)
		return err
	})
	if err != nil || g == nil {
		return err == nil, err
	}
	resolution, err := t.await(ctx, g)
	return err == nil && resolution.Action != event.ActionDeny, err
}

func (t *turn) Ask(ctx context.Context, callID, text string, choices []string) (string, error) {
	if len(choices) > maxChoices || slices.ContainsFunc(choices, func(c string) bool { return encodedSize(c) > maxChoiceBytes }) {
		return "", fmt.Errorf("%w: a question has at most %d choices of %d bytes", agent.ErrInputTooLarge, maxChoices, maxChoiceBytes)
	}
	text = cut(text, maxPromptBytes)
	var g *gate
	err := t.withCall(callID, func(c *call) (err error) {
		if g = t.inherit(question{c.Execution, event.AskUserGate, text}); g == nil {
			request := event.Event{Type: event.UserInputRequested, Question: text, Choices: choices}
			g, err = t.openGate(c, event.AskUserGate, askPrompt(text, choices), request)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	resolution, err := t.await(ctx, g)
	if err == nil && resolution.Action != event.ActionAnswer {
		err = agent.ErrNoAnswer
	}
	return resolution.Answer, err
}

// inherit hands out, once, the gate that asked q before a restart. Asking it once more opens a new one.
func (t *turn) inherit(q question) *gate {
	g := t.inherited[q]
	delete(t.inherited, q)
	return g
}

func (t *turn) openGate(c *call, kind string, prompt event.GatePrompt, request event.Event) (*gate, error) {
	if len(t.gates) >= agent.MaxOpenCalls {
		return nil, agent.ErrTooManyCalls
	}
	_, restorable := t.agent.(agent.Resumer)
	opened := event.Event{Type: event.GateOpened, CreatedAt: time.Now(), ToolName: c.Name, Gate: &event.Gate{
		ID: uuid.New(), Kind: kind, Resolver: "loop", Blocks: "tool_call", Effect: "resume",
		Subject: event.GateSubject{ToolExecutionID: c.Execution, TurnID: t.id, StepID: t.step.id},
		Prompt:  prompt, Restorable: restorable,
	}}
	if timeout := t.session.registry.opts.GateTimeout; timeout > 0 {
		opened.Gate.ResponsePolicy = &event.ResponsePolicy{Timeout: timeout, OnTimeout: "respond", Response: event.GateResponse{Action: event.ActionDeny}}
	}
	request.ToolExecutionID = c.Execution
	t.announce(c)
	if err := t.store(opened, request); err != nil {
		return nil, err
	}
	g := newGate(&opened)
	t.gates = append(t.gates, g)
	return g, nil
}

var errAbandoned = errors.New("the gate was abandoned")

// await waits until g is resolved, and resolves it itself when it times out or the agent stops waiting.
func (t *turn) await(ctx context.Context, g *gate) (event.Event, error) {
	var err error
	select {
	case <-g.resolved:
	case <-time.After(g.timeLeft()):
		err = t.resolveIfOpen(g, event.Event{
			Reason: event.ReasonAnswered, Action: event.ActionDeny, Source: &event.Source{Kind: "policy", Reason: "timeout"},
		})
	case <-ctx.Done():
		err = t.resolveIfOpen(g, event.Event{Reason: event.ReasonAbandoned})
	case <-t.ctx.Done():
		return event.Event{}, t.ctx.Err()
	}
	if err == nil && g.resolution.Reason != event.ReasonAnswered {
		err = errAbandoned
	}
	if err != nil {
		return event.Event{}, cmp.Or(ctx.Err(), t.ctx.Err(), err)
	}
	return g.resolution, nil
}

func (t *turn) resolveIfOpen(g *gate, resolution event.Event) error {
	return t.do(func() error {
		if !slices.Contains(t.gates, g) {
			return nil
		}
		b := t.session.batch()
		resolved := t.resolve(b, g, resolution)
		if err := t.session.append(context.Background(), b); err != nil {
			return err
		}
		resolved()
		return nil
	})
}

// resolve adds g's GateResolved to b. Call resolved once b is stored.
func (t *turn) resolve(b *batch, g *gate, resolution event.Event) (resolved func()) {
	resolution.Type, resolution.GateID, resolution.Resolver, resolution.ToolName = event.GateResolved, g.ID, g.Resolver, g.toolName
	b.add(t.stepEvent(resolution))
	return func() { t.closeGate(g, resolution) }
}

func (t *turn) closeGate(g *gate, resolution event.Event) {
	t.gates = slices.DeleteFunc(t.gates, func(open *gate) bool { return open == g })
	g.resolution = resolution
	close(g.resolved)
}

// abandonGates is resolve for all open gates of a turn that ends, or is stopped for the reason why.
func (t *turn) abandonGates(b *batch, why event.Reason) (resolved func()) {
	reason := event.ReasonAbandoned
	if why == event.ReasonShutdown || why == event.ReasonCrash {
		reason = event.ReasonRestoreUnavailable
	}
	var each []func()
	for _, g := range t.gates {
		each = append(each, t.resolve(b, g, event.Event{Reason: reason}))
	}
	return func() {
		for _, resolved := range each {
			resolved()
		}
	}
}

func permissionPrompt(c *call) event.GatePrompt {
	prompt := event.GatePrompt{Title: "Approve tool call", Body: c.Summary}
	if input := string(c.Input); input != "{}" {
		prompt.Body += "\n\n" + cut(input, maxPromptBytes)
	}
	for _, action := range permissionActions {
		prompt.Controls = append(prompt.Controls, event.GateControl{Action: action, Label: action})
	}
	return prompt
}

func askPrompt(text string, choices []string) event.GatePrompt {
	field := event.GateField{Name: answerField, Label: "Answer", Kind: "text", Required: true}
	for _, choice := range choices {
		field.Kind, field.Options = "select", append(field.Options, event.GateOption{Value: choice, Label: choice})
	}
	return event.GatePrompt{
		Title: "User input requested", Body: text,
		Schema:   &event.GateSchema{Fields: []event.GateField{field}},
		Controls: []event.GateControl{{Action: event.ActionAnswer, Label: "Answer"}},
	}
}
