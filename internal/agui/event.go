// Package agui is the AG-UI protocol, version 1.0, for both ends of Turnlog: the routes that
// serve its clients, and the remote agents that speak it.
//
// A [Teller] makes events of a turn. Sent, they are a client's stream. Applied to a [Thread], they are the
// history that a client or a remote agent is given, which therefore equals what a client that never left has.
package agui

import (
	"encoding/json"
	"errors"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// Protocol marks the extras and fields of this protocol.
const Protocol = "ag-ui"

// Version is the version that Turnlog speaks.
const Version = "1.0"

// Type names an event.
type Type string

// The events that Turnlog reads or writes.
const (
	RunStarted   Type = "RUN_STARTED"
	RunFinished  Type = "RUN_FINISHED"
	RunError     Type = "RUN_ERROR"
	StepStarted  Type = "STEP_STARTED"
	StepFinished Type = "STEP_FINISHED"

	TextStart   Type = "TEXT_MESSAGE_START"
	TextContent Type = "TEXT_MESSAGE_CONTENT"
	TextEnd     Type = "TEXT_MESSAGE_END"

	ReasoningSpanStart Type = "REASONING_START"
	ReasoningStart     Type = "REASONING_MESSAGE_START"
	ReasoningContent   Type = "REASONING_MESSAGE_CONTENT"
	ReasoningEnd       Type = "REASONING_MESSAGE_END"
	ReasoningSpanEnd   Type = "REASONING_END"
	EncryptedValue     Type = "REASONING_ENCRYPTED_VALUE"

	CallStart  Type = "TOOL_CALL_START"
	CallArgs   Type = "TOOL_CALL_ARGS"
	CallEnd    Type = "TOOL_CALL_END"
	CallResult Type = "TOOL_CALL_RESULT"

	StateSnapshot    Type = "STATE_SNAPSHOT"
	StateDelta       Type = "STATE_DELTA"
	MessagesSnapshot Type = "MESSAGES_SNAPSHOT"
	ActivitySnapshot Type = "ACTIVITY_SNAPSHOT"
	ActivityDelta    Type = "ACTIVITY_DELTA"
	Custom           Type = "CUSTOM"
)

// The subtypes of an [EncryptedValue].
const (
	OfMessage = "message"
	OfCall    = "tool-call"
)

// Event is any event. Its Type says which fields count. The client refuses a null
// in the place of an absent field, so none is written.
type Event struct {
	Type     Type   `json:"type"`
	ThreadID string `json:"threadId,omitzero"`
	RunID    string `json:"runId,omitzero"`
	Version  string `json:"protocolVersion,omitzero"`

	MessageID string `json:"messageId,omitzero"`
	Role      string `json:"role,omitzero"`
	Name      string `json:"name,omitzero"`
	Text      string `json:"-"` // the delta of text, reasoning or arguments
	Subagent  string `json:"subagentRunId,omitzero"`
	Metadata  Object `json:"metadata,omitzero"`

	CallID   string          `json:"toolCallId,omitzero"`
	CallName string          `json:"toolCallName,omitzero"`
	Parent   string          `json:"parentMessageId,omitzero"`
	Content  json.RawMessage `json:"content,omitzero"` // of a result or an activity

	Subtype   string `json:"subtype,omitzero"`
	EntityID  string `json:"entityId,omitzero"`
	Encrypted string `json:"encryptedValue,omitzero"`

	Snapshot     json.RawMessage `json:"snapshot,omitzero"`
	Delta        json.RawMessage `json:"delta,omitzero"` // a patch of the state
	Patch        json.RawMessage `json:"patch,omitzero"` // and of an activity
	ActivityType string          `json:"activityType,omitzero"`
	Replace      *bool           `json:"replace,omitzero"`
	Messages     []*Message      `json:"messages,omitzero"`
	Value        json.RawMessage `json:"value,omitzero"`
	StepName     string          `json:"stepName,omitzero"`

	Outcome *Outcome        `json:"outcome,omitzero"`
	Result  json.RawMessage `json:"result,omitzero"`
	Usage   []Usage         `json:"usage,omitzero"`
	Message string          `json:"message,omitzero"` // of an error
}

// Object is a JSON object whose values Turnlog does not read.
type Object map[string]json.RawMessage

// Outcome is how a run finished.
type Outcome struct {
	Type       string      `json:"type"`
	Interrupts []Interrupt `json:"interrupts,omitempty"`
	Pending    []string    `json:"pendingToolCallIds,omitempty"` // the calls that the client is to run
}

// The types of outcome.
const (
	Success     = "success"
	Interrupted = "interrupt"
	Cancelled   = "cancelled" // also the status of a [Resume]
)

// Interrupt is a question with which a run ends.
type Interrupt struct {
	ID        string `json:"id"`
	Reason    string `json:"reason"`
	Message   string `json:"message,omitzero"`
	CallID    string `json:"toolCallId,omitzero"`
	Schema    Object `json:"responseSchema,omitzero"`
	ExpiresAt string `json:"expiresAt,omitzero"`
	Metadata  Object `json:"metadata,omitzero"`
}

// ReasonToolCall is the reason of an interrupt that asks for a call's approval.
const ReasonToolCall = "tool_call"

// Usage counts the tokens of one model.
type Usage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	Reasoning  int `json:"reasoningTokens"`
	CacheRead  int `json:"cachedInputTokens"`
	CacheWrite int `json:"cacheWriteInputTokens"`
}

// IsDelta reports whether events of the type carry a piece of text.
func (t Type) IsDelta() bool { return t == TextContent || t == ReasoningContent || t == CallArgs }

// AppendFrame appends e as a server-sent frame. Of a delta it writes only the id and the text, and allocates nothing.
func (e *Event) AppendFrame(buf []byte) ([]byte, error) {
	buf = append(buf, "data: "...)
	if !e.Type.IsDelta() {
		encoded, err := event.Marshal(*e)
		return append(append(buf, encoded...), "\n\n"...), err
	}
	buf = append(append(buf, `{"type":"`...), e.Type...)
	if e.Type == CallArgs {
		buf = jsonscan.AppendString(append(buf, `","toolCallId":`...), e.CallID)
	} else {
		buf = jsonscan.AppendString(append(buf, `","messageId":`...), e.MessageID)
	}
	return append(jsonscan.AppendString(append(buf, `,"delta":`...), e.Text), "}\n\n"...), nil
}

// Check refuses an event that lacks what its type needs, for which a client would fail the run. Its error quotes nothing.
func (e *Event) Check() error {
	var need string
	switch e.Type {
	case TextStart:
		need = unless(e.MessageID != "" && (e.Role == "" || isTextRole(e.Role)), "a messageId, and a role that text can have")
	case TextContent, TextEnd, ReasoningStart, ReasoningContent, ReasoningEnd:
		need = unless(e.MessageID != "", "a messageId")
	case CallStart:
		need = unless(e.CallID != "" && e.CallName != "", "a toolCallId and a toolCallName")
	case CallArgs, CallEnd:
		need = unless(e.CallID != "", "a toolCallId")
	case CallResult:
		need = unless(e.CallID != "" && e.MessageID != "" && (starts(e.Content, '"') || AreParts(e.Content)), "a toolCallId, a messageId and content")
	case EncryptedValue:
		need = unless(e.EntityID != "" && (e.Subtype == OfMessage || e.Subtype == OfCall), "an entityId and a subtype")
	case StateSnapshot:
		need = unless(e.Snapshot != nil, "a snapshot")
	case StateDelta:
		need = unless(isPatch(e.Delta), "a JSON Patch as its delta")
	case ActivitySnapshot:
		need = unless(e.MessageID != "" && e.ActivityType != "" && starts(e.Content, '{'), "a messageId, an activityType and an object as its content")
	case ActivityDelta:
		need = unless(e.MessageID != "" && e.ActivityType != "" && isPatch(e.Patch), "a messageId, an activityType and a patch")
	case Custom:
		need = unless(e.Name != "", "a name")
	case StepStarted, StepFinished:
		need = unless(e.StepName != "", "a stepName")
	}
	if need != "" {
		return errors.New(string(e.Type) + " needs " + need)
	}
	return nil
}

func unless(holds bool, need string) string {
	if holds {
		return ""
	}
	return need
}

func starts(value []byte, first byte) bool { return len(value) > 0 && value[0] == first }

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage { return jsonscan.AppendString(nil, text) }

// Given reports whether a value is there and is not null.
func Given(value []byte) bool { return len(value) > 0 && string(value) != "null" }
