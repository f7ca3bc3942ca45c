package event

import "github.com/google/uuid"

// The kinds of ephemeral frame.
const (
	TokenDelta        = "token_delta"
	ToolCallStarted   = "tool_call_started"
	ToolCallCompleted = "tool_call_completed"
	InputWaiting      = "input_queued"
)

// Ephemeral is a frame of a live stream that has no sequence number and is not stored.
type Ephemeral struct {
	V      int    `json:"v"`
	Kind   string `json:"kind"`
	Header Header `json:"header"`
	Delta  Delta  `json:"delta,omitzero"`
}

// Header says where an ephemeral frame belongs.
type Header struct {
	SessionID uuid.UUID `json:"session_id"`
	LoopID    uuid.UUID `json:"loop_id,omitzero"`
	TurnID    uuid.UUID `json:"turn_id,omitzero"`
	StepID    uuid.UUID `json:"step_id,omitzero"`
	Cause     Cause     `json:"cause,omitzero"`
}

// Delta is the content of an ephemeral frame.
type Delta struct {
	// Reset tells a client that joins in mid-step to drop its draft before it appends.
	Reset     bool      `json:"reset,omitzero"`
	ChunkType BlockType `json:"chunk_type,omitzero"`
	Text      string    `json:"text,omitzero"`
	Thinking  string    `json:"thinking,omitzero"`

	// A tool_use chunk always holds a whole call.
	Index     *int   `json:"index,omitzero"`
	ID        string `json:"id,omitzero"`
	Name      string `json:"name,omitzero"`
	InputJSON string `json:"input_json,omitzero"`

	ToolExecutionID uuid.UUID `json:"tool_execution_id,omitzero"`
	ToolUseID       string    `json:"tool_use_id,omitzero"`
	ToolName        string    `json:"tool_name,omitzero"`
	Summary         string    `json:"summary,omitzero"`
	ResultPreview   string    `json:"result_preview,omitzero"`
	IsError         bool      `json:"is_error,omitzero"`
}
