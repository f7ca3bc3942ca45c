package view

import (
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// TurnState is how a turn ended, or what it is doing.
type TurnState string

// The states of a turn.
const (
	TurnRunning       TurnState = "running"
	TurnWaitingOnGate TurnState = "waiting_on_gate"
	TurnDone          TurnState = "done"
	TurnFailed        TurnState = "failed"
	TurnInterrupted   TurnState = "interrupted"
)

// Turn is an input and what has been stored in answer to it.
type Turn struct {
	TurnID    uuid.UUID `json:"turn_id"`
	CommandID uuid.UUID `json:"command_id,omitzero"` // of its input; a follow-up has none
	CreatedAt time.Time `json:"created_at"`
	State     TurnState `json:"state"`
	Error     string    `json:"error,omitzero"` // why it failed, as a sentence for the user
	// Messages are the user's, and then the agent's and its tools' results. None has Kept.
	Messages []event.Message `json:"messages"`
}
