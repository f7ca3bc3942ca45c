// Package transcript is a session as a conversation: turns, their steps, and tool
// calls with their gates and results. An agent's history and every display are made
// from it, so none of them pairs events or decides what one means.
//
// A [Builder] takes stored events and live frames, and says what each one changed.
// A display prints those changes; [Collect] makes whole turns of them.
//
// The console has the same model in web/session/transcript.js. The cases in
// transcripttest hold the two together.
package transcript

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Turn is an input and everything that was stored in answer to it.
type Turn struct {
	Start
	Entries []Entry // in the order in which they were stored
	End     *Ending // nil while the turn is open
}

// Messages is the turn as an agent is told it: the input and then the messages of its steps, as they
// were stored. It leaves out the extras, and with them a step that has nothing else.
func (t *Turn) Messages() (messages []event.Message) {
	if t.Input != nil {
		messages = append(messages, *t.Input)
	}
	for _, entry := range t.Entries {
		if step, ok := entry.(*Step); ok && !OnlyExtras(step.Messages) {
			messages = append(messages, step.Messages...)
		}
	}
	for i := range messages {
		messages[i].Extras = nil
	}
	return messages
}

// OnlyExtras reports whether a stored step has no block but the empty one that stands in for them.
func OnlyExtras(step []event.Message) bool {
	if len(step) != 1 || len(step[0].Blocks) != 1 || len(step[0].Kept) > 0 || step[0].Usage != (event.Usage{}) {
		return false
	}
	return step[0].Blocks[0].Type == event.TextBlock && step[0].Blocks[0].Text == ""
}

// Start is the beginning of a turn.
type Start struct {
	TurnID  uuid.UUID
	Index   int
	At      time.Time
	Command uuid.UUID // of the input that the turn answers
	Input   *event.Message
}

// Blocks is what the user sent.
func (s Start) Blocks() []event.Block {
	if s.Input == nil {
		return nil
	}
	return s.Input.Blocks
}

// FollowUp reports whether the turn answers no input: the agent went on by itself after an answer.
func (s Start) FollowUp() bool { return s.Command == uuid.Nil && len(s.Blocks()) == 0 }

// Entry is a [*Step] or a [Notice].
type Entry interface{ isEntry() }

func (*Step) isEntry()  {}
func (Notice) isEntry() {}

// Step is what an agent said and did in one go.
type Step struct {
	ID    uuid.UUID
	Parts []Part
	// Messages is the step as it was stored, with what only the model's provider reads.
	// It is for agents, not for display, and is nil while the step runs.
	Messages []event.Message
}

// Part is a tool call or, if Call is nil, a block such as text or thinking.
type Part struct {
	Block event.Block
	Call  *Call
}

// Notice tells the user something about what the agent remembers.
type Notice struct{ Text string }

// Outcome is the way in which a turn ended.
type Outcome string

// The outcomes of a turn.
const (
	Done        Outcome = "done"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Ending is the end of a turn. A step that was running and is not stored by now never will be.
type Ending struct {
	Outcome Outcome
	Why     string // a sentence if the turn failed, and an [event.Reason] if it was interrupted
	// LooseGates are the turn's gates whose calls were never stored, as when it was exported at a gate.
	LooseGates []*Gate
}

// Collect adds changes to turns, which are oldest first. It drops what comes before the first turn's start, and what is set aside.
func Collect(turns []*Turn, changes []Change) []*Turn {
	for _, change := range changes {
		switch c := change.(type) {
		case Start:
			turns = append(turns, &Turn{Start: c})
		case Rewound: // A turn that is not here is older than all that are.
			turns = turns[:max(0, slices.IndexFunc(turns, func(t *Turn) bool { return t.TurnID == c.TurnID }))]
		}
		if len(turns) == 0 {
			continue
		}
		switch turn := turns[len(turns)-1]; c := change.(type) {
		case Entry:
			turn.Entries = append(turn.Entries, c)
		case Ending:
			turn.End = &c
		}
	}
	return turns
}
