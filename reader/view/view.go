// Package view holds the values that the reader returns and the HTTP API sends.
//
// Package reader has an alias for each. They stand apart so that a client can use them without compiling the store.
package view

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Phase is what a session is doing, or how its last turn ended if that was not well.
type Phase string

// The phases of a session.
const (
	Idle          Phase = "idle"
	Running       Phase = "running"
	WaitingOnGate Phase = "waiting_on_gate"
	Failed        Phase = "failed"
	Interrupted   Phase = "interrupted"
)

// Status is the body of a session's status.
type Status struct {
	SessionID      uuid.UUID `json:"session_id"`
	State          Phase     `json:"state"`
	LastJournalSeq uint64    `json:"last_journal_seq"`
	ActiveTurnID   uuid.UUID `json:"active_turn_id,omitzero"`
	WaitingGateID  uuid.UUID `json:"waiting_gate_id,omitzero"`
	LastTurn       *Entry    `json:"last_turn,omitzero"`
	LastStep       *Entry    `json:"last_step,omitzero"`
	UpdatedAt      time.Time `json:"updated_at,omitzero"`
}

// Summary is the name by which [Overview] embeds a [Row].
type Summary = Row

// Row is a session's row in the list.
type Row struct {
	SessionID    uuid.UUID `json:"session_id"`
	State        Phase     `json:"state"`
	Title        string    `json:"title,omitzero"`
	CreatedAt    time.Time `json:"created_at"`
	LastActiveAt time.Time `json:"last_active_at"`
}

// Overview is a [Row] with the facts that the protocol's list has no room for.
type Overview struct {
	Summary
	Agent          string `json:"agent"`
	OpenGates      int    `json:"open_gates"`
	WaitingInputs  int    `json:"waiting_inputs"`
	LastJournalSeq uint64 `json:"last_journal_seq"`
	Dir            string `json:"dir,omitzero" jsonschema:"Where it works, from its first turn on, if its agent has dirs or worktrees. End users do not get it."`
	Branch         string `json:"branch,omitzero" jsonschema:"That of its worktree."`
	// WaitingForProcess is set while the open turn waits for a place among the coding agents' processes.
	WaitingForProcess bool `json:"waiting_for_process,omitzero"`
}

// Session is an [Overview] with what its caller said about the session.
type Session struct {
	Overview
	Spent
	Owner    string            `json:"owner,omitzero"`
	Name     string            `json:"name,omitzero"`
	Archived bool              `json:"archived"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Settings event.Settings    `json:"settings,omitzero"`
}

// AgentReport is what a session's agent last said of itself.
type AgentReport struct {
	Mode           string            `json:"mode,omitzero"`
	Model          string            `json:"model,omitzero"`
	Plan           []event.PlanEntry `json:"plan"`
	LastJournalSeq uint64            `json:"last_journal_seq"` // later events are not in it
}

// Entry is an enduring event and its number.
type Entry struct {
	JournalSeq uint64          `json:"journal_seq"`
	Event      json.RawMessage `json:"event"`
	Type       event.Type      `json:"-"` // set by the reader, to spare decoding Event
}

// AppendJSON encodes e by copying the stored event, which encoding/json would scan again.
func (e Entry) AppendJSON(buf []byte) []byte {
	buf = strconv.AppendUint(append(buf, `{"journal_seq":`...), e.JournalSeq, 10)
	return append(append(append(buf, `,"event":`...), e.Event...), '}')
}

// OpenGate is a gate that waits for an answer.
type OpenGate struct {
	SessionID  uuid.UUID  `json:"session_id"`
	Title      string     `json:"title,omitzero"` // the session's
	Agent      string     `json:"agent"`
	JournalSeq uint64     `json:"journal_seq"`
	OpenedAt   time.Time  `json:"opened_at"`
	Gate       event.Gate `json:"gate"`

	Owner     string          `json:"owner,omitzero"`       // the session's
	ToolUseID string          `json:"tool_use_id,omitzero"` // of the call that it holds
	Input     json.RawMessage `json:"input,omitzero"`       // that call's
}

// WaitingInput is input that will run as a turn of its own.
type WaitingInput struct {
	CommandID  uuid.UUID     `json:"command_id"`
	JournalSeq uint64        `json:"journal_seq"`
	QueuedAt   time.Time     `json:"queued_at"`
	Blocks     []event.Block `json:"blocks"`
}
