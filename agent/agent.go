// Package agent is the interface between a session and whatever does its work.
//
// An [Agent] is handed one [Turn] at a time per session and reports through it.
// The session does the rest: it streams, stores, keeps gates, enforces sizes and
// closes whatever the agent leaves open.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Agent runs turns. One value serves many sessions at once.
type Agent interface {
	// Run answers the turn's input. It should return soon after ctx ends, which
	// means an interrupt or a shutdown. An error fails the turn; clients see only
	// the words of a [Failure].
	Run(ctx context.Context, turn Turn) error
}

// Func is an [Agent] that takes text and keeps no state.
type Func func(ctx context.Context, turn Turn) error

// Run calls f.
func (f Func) Run(ctx context.Context, turn Turn) error { return f(ctx, turn) }

// Resumer is an [Agent] whose turns can wait at a gate through a restart.
type Resumer interface {
	// Resume goes on with a turn whose open step is in [Turn.Calls]. Asking Permit
	// about a call again, or Ask with the same question, waits on the gate that it already has.
	Resume(ctx context.Context, turn Turn) error
}

// Accepter is an [Agent] that takes more than text.
type Accepter interface {
	// Accepts reports whether the agent can take a block of a user's input.
	Accepts(block event.Block) bool
}

// Releaser is an [Agent] that holds something for a session between turns.
type Releaser interface {
	// Release is called when a live session is deleted or shut down, after its last
	// Run has returned. It returns once the session's resources are gone.
	Release(session uuid.UUID)
}

// Turn is an agent's handle on one turn. It is safe for concurrent use. After
// the turn has ended, writes are dropped and methods that can fail return [ErrTurnOver].
//
// A turn is a run of steps, and a step is text, thinking and tool calls with
// their results. A step that grows too large is ended for the agent, and its
// unfinished calls move to the next.
type Turn interface {
	// SessionID names the session.
	SessionID() uuid.UUID
	// Index is 1 for a session's first turn.
	Index() int
	// Input is what the user sent.
	Input() []event.Block
	// History yields the stored messages turn by turn, newest turn first. The first
	// is this turn: its input and its ended steps. Every tool call has one result.
	History() iter.Seq2[[]event.Message, error]

	// Text streams a piece of the answer. A code point that is split between chunks becomes U+FFFD.
	Text(chunk string)
	// Thinking streams a piece of reasoning.
	Thinking(chunk string)
	// Usage adds to the step's token counts.
	Usage(usage event.Usage)

	// Call adds a tool call to the step, or revises the unfinished one with its ID.
	// If its input does not fit, or nests over 1,000 levels deep, the call is added with
	// a note in the input's place and the error is [ErrInputTooLarge].
	Call(call ToolCall) error
	// Calls lists the open step's tool calls, in order.
	Calls() []CallState
	// Permit waits for a person to allow or deny a call. A tool that they allowed
	// for good is let through at once. If ctx ends first, the gate is abandoned.
	Permit(ctx context.Context, callID string) (allowed bool, err error)
	// Ask waits for a person's answer, on behalf of a call. With choices, the answer
	// is one of them. A gate that times out gives [ErrNoAnswer].
	Ask(ctx context.Context, callID, question string, choices []string) (string, error)
	// Start durably records that a call's tool is about to run. Run the tool only if
	// it returns nil; a second Start of one call is [ErrAlreadyStarted].
	Start(callID string) error
	// Finish records a call's result, cut at [MaxResultBytes].
	Finish(callID string, result Result)
	// EndStep stores the open step, if it has content. The last step needs no
	// EndStep: it is stored with the turn's end, which saves a commit.
	EndStep() error

	// Notice stores an [event.ContextTrimmed] or [event.ContextLost] with a sentence for the user.
	Notice(kind event.Type, detail string) error
	// Memo returns what SetMemo last stored in this session, or nil.
	Memo() ([]byte, error)
	// SetMemo durably stores a small private note, such as the agent's own session id.
	SetMemo(memo []byte) error
}

// The limits of a step, in bytes of JSON. They keep every frame under 900 KiB.
const (
	MaxInputBytes  = 256 << 10 // one call's input; unfinished calls together may have twice this
	MaxResultBytes = 128 << 10 // one call's result
	MaxOpenCalls   = 128       // unfinished calls
)

// Errors of [Turn]'s methods.
var (
	ErrTurnOver       = errors.New("the turn is over")
	ErrUnknownCall    = errors.New("the step has no unfinished tool call with this id")
	ErrAlreadyStarted = errors.New("the tool call was already started")
	ErrInputTooLarge  = errors.New("the tool call's input is too large")
	ErrTooManyCalls   = errors.New("too many unfinished tool calls")
	ErrNoAnswer       = errors.New("nobody answered in time")
)

// ToolCall is a tool that the agent wants to run.
type ToolCall struct {
	ID      string          // unique among the step's unfinished calls
	Name    string          // "approve always" is remembered by this name
	Summary string          // one line for the person who approves; the name if empty
	Input   json.RawMessage // {} is stored if this is not JSON
}

// CallState is how far a call has come. A call that is Started and not Finished
// when a turn resumes was cut off: its outcome is unknown, and it must not run again.
type CallState struct {
	ToolCall
	Started, Finished bool
}

// Result is what a tool call gave.
type Result struct {
	Text    string
	IsError bool
}

// The results of calls that a turn's end, or a restart, left unfinished.
var (
	NotRun         = Result{Text: "The tool was not run: the turn ended first.", IsError: true}
	OutcomeUnknown = Result{Text: "The tool was started and then cut off. Its outcome is unknown.", IsError: true}
)

// Failure is an error whose Kind and Message go to clients in TurnFailed, or whose
// Message is TurnInterrupted's detail. Its Cause goes to the log alone.
type Failure struct {
	Kind    string // "unknown" if empty
	Message string // a sentence that helps, with no path, credential or provider text
	Cause   error
}

func (f *Failure) Error() string {
	if f.Cause == nil {
		return f.Message
	}
	return f.Message + ": " + f.Cause.Error()
}

func (f *Failure) Unwrap() error { return f.Cause }
