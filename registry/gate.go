package registry

import (
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxChoices     = 64
	maxChoiceBytes = 1 << 10
)

const (
	answerField  = "answer"
	commandField = "command"
	payloadField = "payload"
)

// gate is a gate of the open turn.
type gate struct {
	event.Gate
	toolName string
	digest   string // of a coding agent's request
	openedAt time.Time
	told     piece.Gate // with its call, and no answer

	resolved   chan struct{}
	resolution event.Event // its GateResolved, set before resolved is closed
}

func newGate(opened *event.Event) *gate {
	told := piece.GateOf(opened)
	told.Call = &piece.Call{ID: opened.ToolUseID, Name: opened.ToolName, Input: opened.Input}
	return &gate{
		Gate: *opened.Gate, told: told, toolName: opened.ToolName, digest: opened.Digest, openedAt: opened.CreatedAt,
		resolved: make(chan struct{}),
	}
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

// asking is a gate to open.
type asking struct {
	call    *call
	kind    string
	prompt  event.GatePrompt
	request *event.Event // follows its GateOpened, if there is one

	ruling ruling // of a permission gate

	name  string // a remote agent's own id for it
	extra *event.Extra
}

func permissionAsking(c *call, r ruling) asking {
	request := &event.Event{Type: event.PermissionRequested, Request: &event.ToolRequest{ToolName: c.Name, Summary: c.Summary, Input: c.Input}}
	return asking{call: c, kind: event.PermissionGate, prompt: permissionPrompt(c), request: request, ruling: r}
}

func permissionPrompt(c *call) event.GatePrompt {
	prompt := event.GatePrompt{Title: "Approve tool call", Body: c.Summary}
	if input := string(c.Input); input != "{}" {
		prompt.Body += "\n\n" + cut(input, maxPromptBytes)
	}
	for _, action := range actions[event.PermissionGate] {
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

func clientToolPrompt(c *call) event.GatePrompt {
	return event.GatePrompt{
		Title: "Client tool call", Body: c.Summary,
		Schema:   &event.GateSchema{Fields: []event.GateField{{Name: "output", Label: "Output", Kind: "text", Required: true}}},
		Controls: []event.GateControl{{Action: event.ActionResult, Label: "Send result"}, {Action: event.ActionDeny, Label: event.ActionDeny}},
	}
}

// clientResult is what became of a client tool's call. Without a result or a person's denial, the client may have run it.
func (g *gate) clientResult() agent.Result {
	switch r := &g.resolution; {
	case r.Action == event.ActionResult:
		return agent.Result{Text: r.Answer, IsError: r.IsError}
	case r.Action == event.ActionDeny && r.Source != nil && r.Source.Kind == "user":
		return turns.Denied(r.Detail)
	}
	return agent.OutcomeUnknown
}
