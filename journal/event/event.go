package event

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// Event is any enduring event. Its Type says which of the other fields are set.
// The fields are in the order of their keys on the wire.
type Event struct {
	Action              string            `json:"action,omitzero"`
	AgentName           string            `json:"agent_name,omitzero"`
	Answer              string            `json:"answer,omitzero"`
	Archived            *bool             `json:"archived,omitzero"`
	Audit               *Audit            `json:"audit,omitzero"`
	CallID              string            `json:"call_id,omitzero"`
	Cause               Cause             `json:"cause,omitzero"`
	Choices             []string          `json:"choices,omitzero"`
	Command             string            `json:"command,omitzero"`
	Cost                *float64          `json:"cost,omitzero"` // of a turn, in US dollars
	CreatedAt           time.Time         `json:"created_at"`
	Detail              string            `json:"detail,omitzero"`
	Diffs               []Diff            `json:"diffs,omitzero"`
	Digest              string            `json:"digest,omitzero"`
	Effect              string            `json:"effect,omitzero"`
	Entries             []PlanEntry       `json:"entries,omitzero"`
	Err                 *Failure          `json:"err,omitzero"`
	EventID             uuid.UUID         `json:"event_id"`
	Extra               *Extra            `json:"extra,omitzero"`
	FileID              uuid.UUID         `json:"file_id,omitzero"`
	ForkedFrom          uuid.UUID         `json:"forked_from,omitzero"`
	FromJournalSeq      uint64            `json:"from_journal_seq,omitzero"`
	Gate                *Gate             `json:"gate,omitzero"`
	GateID              uuid.UUID         `json:"gate_id,omitzero"`
	Input               json.RawMessage   `json:"input,omitzero"`
	InstructionsChanged bool              `json:"instructions_changed,omitzero"`
	IsError             bool              `json:"is_error,omitzero"`
	LoopID              uuid.UUID         `json:"loop_id,omitzero"`
	MediaType           string            `json:"media_type,omitzero"`
	Message             *Message          `json:"message,omitzero"`
	Messages            []Message         `json:"messages,omitzero"`
	Metadata            map[string]string `json:"metadata,omitzero"`
	Mode                string            `json:"mode,omitzero"`
	Model               string            `json:"model,omitzero"`
	Name                string            `json:"name,omitzero"`
	Owner               string            `json:"owner,omitzero"`
	Payload             json.RawMessage   `json:"payload,omitzero"`
	Question            string            `json:"question,omitzero"`
	Reason              Reason            `json:"reason,omitzero"`
	Request             *ToolRequest      `json:"request,omitzero"`
	Resolver            string            `json:"resolver,omitzero"`
	Rule                string            `json:"rule,omitzero"`
	SessionID           uuid.UUID         `json:"session_id"`
	Settings            *Settings         `json:"settings,omitzero"`
	Size                int64             `json:"size,omitzero"`
	Source              *Source           `json:"source,omitzero"`
	StepID              uuid.UUID         `json:"step_id,omitzero"`
	Title               *string           `json:"title,omitzero"`
	ToolExecutionID     uuid.UUID         `json:"tool_execution_id,omitzero"`
	ToolName            string            `json:"tool_name,omitzero"`
	ToolUseID           string            `json:"tool_use_id,omitzero"`
	TurnID              uuid.UUID         `json:"turn_id,omitzero"`
	TurnIndex           int               `json:"turn_index,omitzero"`
	Type                Type              `json:"type"`
	Usage               Usage             `json:"usage,omitzero"`
	V                   int               `json:"v"`
}

// Cause names the input that an event is about.
type Cause struct {
	CommandID uuid.UUID `json:"command_id"`
	Agency    int       `json:"agency,omitzero"` // 1 for a person
}

// Failure says why a turn failed, in words that are safe to show to anyone.
type Failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// Reason says why a turn was interrupted, a gate resolved, a tool call let
// through or denied, or an input cancelled.
type Reason string

// The reasons, by event.
const (
	ReasonUser     Reason = "user" // TurnInterrupted
	ReasonShutdown Reason = "shutdown"
	ReasonCrash    Reason = "crash"

	ReasonAnswered           Reason = "answered" // GateResolved
	ReasonAbandoned          Reason = "abandoned"
	ReasonRestoreUnavailable Reason = "restore_unavailable"

	ReasonRemembered      Reason = "remembered" // PermissionDecided
	ReasonApprovedEarlier Reason = "approved_earlier"
	ReasonRule            Reason = "rule"
	ReasonTooLarge        Reason = "too_large" // to show at a gate

	// ReasonQueueCleared is InputCancelled's reason after an interrupt, where the
	// protocol has a number. Input that its sender withdrew has no reason.
	ReasonQueueCleared Reason = "1"
)

// MarshalJSON writes a string, or the number that [ReasonQueueCleared] stands for.
func (r Reason) MarshalJSON() ([]byte, error) {
	if r == ReasonQueueCleared {
		return []byte(r), nil
	}
	return Marshal(string(r))
}

// UnmarshalJSON reads a string or a number.
func (r *Reason) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*r = Reason(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(r))
}

// Usage counts a model's tokens.
type Usage struct {
	InputTokens         int `json:",omitzero"`
	OutputTokens        int `json:",omitzero"`
	CacheReadTokens     int `json:",omitzero"`
	CacheCreationTokens int `json:",omitzero"`
	ReasoningTokens     int `json:",omitzero"`
}

// Plus returns the sum of u and other.
func (u Usage) Plus(other Usage) Usage {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CacheReadTokens += other.CacheReadTokens
	u.CacheCreationTokens += other.CacheCreationTokens
	u.ReasoningTokens += other.ReasoningTokens
	return u
}

// Blocks is the content of e's Message, if it has one.
func (e *Event) Blocks() []Block {
	if e.Message == nil {
		return nil
	}
	return e.Message.Blocks
}
