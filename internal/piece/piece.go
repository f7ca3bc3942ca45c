// Package piece tells a turn as the flat run of pieces that a chat protocol needs. Each is told once,
// whether the turn is followed as it runs, joined half way or read back, so that one translation serves
// a stock client's stream, its history and what a remote agent is sent.
//
// Text, thinking and extras come in the order in which the agent wrote them. So do the calls that it showed,
// and the results that came with an extra. A call comes before its gate, that before its answer, and that before the result.
package piece

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Kind says which of a piece's fields are set.
type Kind uint8

// The kinds of piece.
const (
	Start    Kind = iota + 1 // Turn, without its Pieces
	Text                     // Text, which may be any part of a block
	Thinking                 // Text
	Extra                    // Extra, and Transient
	Begun                    // Call, with no Input: the place of one that may still be revised. Only a running step has it, and Called follows.
	Called                   // Call, with its whole input
	Asked                    // Call and Gate
	Answered                 // Call and Gate, which has its Answer
	Finished                 // Call, which has its Result, and the Extra that came with that, if one did
	StepDone                 // the pieces since the last were one stored step
	End                      // End

	// Only a follower gets these.
	Joined // once, before any Paused or End: what came before had happened when the client asked
	Paused // Gates, which are open. Like End, it is a stream's last piece.
)

// Piece is one thing that happened in a turn. What it points to must not be changed.
// A call or a gate is the same value in all of its pieces, so in a turn that was read back it already has its outcome.
type Piece struct {
	Kind      Kind
	Transient bool // the extra is not stored, and only those who follow at the time get it
	Text      string
	Extra     *event.Extra // only its Protocol and Data count
	Turn      *Turn
	Call      *Call
	Gate      *Gate
	Gates     []*Gate
	End       *Ending
}

// Turn is an input and what happened about it.
type Turn struct {
	ID     uuid.UUID
	Seq    uint64        // of its TurnStarted, for a follower
	Input  event.Message // its ID is always set; a follow-up has no Blocks
	Pieces []Piece       // from its Start to its End, if it has ended
}

// InputPrefix and a turn's id make the id of a user's message that came with none.
const InputPrefix = "user-"

// GoesOnFrom returns the id of the turn whose answer an input only asks the agent to go on with. Such an input's id is that, "+" and a number.
func GoesOnFrom(input string) (turn string, goesOn bool) {
	turn, _, goesOn = strings.Cut(input, "+")
	return turn, goesOn && uuid.Validate(turn) == nil
}

// Size is about how much memory the turn takes.
func (t *Turn) Size() (size int) {
	const overhead = 128
	for _, b := range t.Input.Blocks {
		size += overhead + len(b.Text) + len(b.Data) + len(b.Source.Data)
	}
	for _, extra := range t.Input.Extras {
		size += overhead + len(extra.Data)
	}
	for _, p := range t.Pieces {
		if size += overhead + len(p.Text); p.Extra != nil {
			size += len(p.Extra.Data)
		}
		switch p.Kind {
		case Called:
			size += len(p.Call.Input)
		case Finished:
			size += len(p.Call.Result.Text)
		}
	}
	return size
}

func turnOf(started *event.Event) *Turn {
	t := &Turn{ID: started.TurnID, Input: *cmp.Or(started.Message, &event.Message{})}
	t.Input.ID = cmp.Or(t.Input.ID, InputPrefix+t.ID.String())
	return t
}

// Call is a tool call.
type Call struct {
	ID     string // the agent's own, which it may use again once the call has finished
	Name   string
	Input  json.RawMessage
	Gate   *Gate   // its latest, if it had one
	Result *Result // nil until it has finished
}

// Result is what a call gave.
type Result struct {
	Text    string
	IsError bool
}

// Gate is a question about a call.
type Gate struct {
	ID     string // what a client is to call it: a remote agent's own id for it, or else the gate's
	Kind   string // such as [event.PermissionGate]
	Prompt event.GatePrompt
	Extra  *event.Extra // what a remote agent asked it with, if anything
	Call   *Call
	Answer *Answer // nil while it is open
}

// Answer is how a gate was closed.
type Answer struct {
	// Action is empty if the turn ended first. A gate that timed out is denied.
	Action  string
	Reason  string          // of a denial
	Text    string          // the answer to a question, or a client tool's output
	IsError bool            // of that output
	Payload json.RawMessage // a free-form answer, or an output that was not a string
}

// Approved reports whether a permission gate was approved, once or for good.
func (a *Answer) Approved() bool {
	return a.Action == event.ActionApprove || a.Action == event.ActionApproveAlways
}

// AnswerOf reads a GateResolved.
func AnswerOf(resolved *event.Event) *Answer {
	return &Answer{Action: resolved.Action, Reason: resolved.Detail, Text: resolved.Answer, IsError: resolved.IsError, Payload: resolved.Payload}
}

// Ending is how a turn ended. Every call has finished by then.
type Ending struct {
	Stopped bool   // a person interrupted it
	Error   string // a sentence, if it failed or a shutdown or a crash cut it off
}
