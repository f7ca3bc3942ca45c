package event

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// The kinds of gate.
const (
	PermissionGate = "harness.permission"
	AskUserGate    = "harness.ask_user"
	ClientToolGate = "turnlog.client_tool"
)

// The actions that answer a gate. They are case-sensitive.
const (
	ActionApprove       = "Approve"
	ActionApproveAlways = "Approve always for this workspace"
	ActionDeny          = "Deny"   // with the value "reason", if the model is to be told one
	ActionAnswer        = "answer" // for an ask-user gate, with the value "answer"
	ActionResult        = "result" // for a client tool's gate, with the values "output" and "is_error"
)

// The effects of a PermissionDecided.
const (
	EffectApprove = "approve"
	EffectDeny    = "deny"
)

// Gate is a question that holds a tool call until a person answers it.
type Gate struct {
	ID             uuid.UUID       `json:"id"`
	Kind           string          `json:"kind"`
	Resolver       string          `json:"resolver"`
	Blocks         string          `json:"blocks"`
	Effect         string          `json:"effect"`
	Subject        GateSubject     `json:"subject"`
	Prompt         GatePrompt      `json:"prompt"`
	ResponsePolicy *ResponsePolicy `json:"response_policy,omitzero"`
	Restorable     bool            `json:"restorable,omitzero"` // it stays open through a restart

	// Command is the shell line that a permission gate is about, if it is about one.
	Command string `json:"command,omitzero"`
	// Pattern, as the value "command" of [ActionApproveAlways], allows such lines in place of the whole tool.
	Pattern string `json:"pattern,omitzero"`
	// Rule names the rule that has the call asked about, whatever is approved for good.
	Rule string `json:"rule,omitzero"`
	// Diffs are the changes to files that a permission gate is about, as far as the agent shows them.
	Diffs []Diff `json:"diffs,omitzero"`
}

// GateSubject names the tool call that a gate holds.
type GateSubject struct {
	ToolExecutionID uuid.UUID `json:"tool_execution_id"`
	TurnID          uuid.UUID `json:"turn_id"`
	StepID          uuid.UUID `json:"step_id"`
}

// GatePrompt is what to show to the person who answers.
type GatePrompt struct {
	Title    string        `json:"title"`
	Body     string        `json:"body"`
	Schema   *GateSchema   `json:"schema,omitzero"`
	Controls []GateControl `json:"controls"`
}

// GateSchema lists the values that an answer carries.
type GateSchema struct {
	Fields []GateField `json:"fields"`
}

// GateField is one value of an answer: free "text", or a "select" of Options.
type GateField struct {
	Name     string       `json:"name"`
	Label    string       `json:"label"`
	Kind     string       `json:"kind"`
	Required bool         `json:"required"`
	Options  []GateOption `json:"options,omitzero"`
}

// GateOption is one choice of a select field.
type GateOption struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

// GateControl is one button of a prompt.
type GateControl struct {
	Action string `json:"action"`
	Label  string `json:"label"`
}

// ResponsePolicy says what happens to a gate that nobody answers.
type ResponsePolicy struct {
	Timeout   time.Duration `json:"timeout"`
	OnTimeout string        `json:"on_timeout"`
	Response  GateResponse  `json:"response"`
}

// GateResponse is an answer to a gate.
type GateResponse struct {
	Action string         `json:"action"`
	Values map[string]any `json:"values,omitzero"`
}

// ToolRequest describes the call that a PermissionRequested event asks about.
type ToolRequest struct {
	ToolName string          `json:"tool_name"`
	Summary  string          `json:"summary"`
	Input    json.RawMessage `json:"input,omitzero"`
}

// Source says who resolved a gate: a "user", a "rule", or the timeout "policy".
type Source struct {
	Kind   string `json:"kind"`
	Name   string `json:"name,omitzero"` // the authenticated caller, if there was one
	Reason string `json:"reason,omitzero"`
}

// Audit is the protocol's short record of what an answer granted or said.
type Audit struct {
	Kind string         `json:"kind"`
	Data map[string]any `json:"data"`
}
