package registry

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxChoices     = 64
	maxChoiceBytes = 1 << 10
)

const answerField = "answer"

var permissionActions = []string{event.ActionApprove, event.ActionApproveAlways, event.ActionDeny}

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
