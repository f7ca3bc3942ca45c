// Package feed is a session's stream as Go values, for an adapter that speaks
// another protocol. The hub of package sse hands them out.
package feed

import (
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Kind says which of a value's fields are set.
type Kind uint8

// The kinds of value.
const (
	// Stored is an enduring event, in Seq and Event.
	Stored Kind = iota + 1
	// Live is an ephemeral frame, in Frame. With Frame.Delta.Reset it is the first of a step
	// that was already running, which is then told from its start.
	Live
	// CaughtUp ends a replay.
	CaughtUp
	// Extra is one of the running step's extras, in Extra and Transient. Our own protocol has no frame for it.
	Extra
	// Begun is the place of a tool call that the agent may still revise, in Execution and Frame.Delta's ID and Name. It has no frame either.
	Begun
	// Rest says that the follower has been told all that there is, for now.
	Rest
)

// Value is one frame of a stream. All followers share what it points to, so it must not be changed.
type Value struct {
	Kind  Kind
	Seq   uint64 // a follower that has handled it resumes from Seq + 1
	Event *event.Event
	Frame event.Ephemeral

	Execution uuid.UUID      // of the tool call that a frame makes
	Result    *event.Message // the whole of the result that a frame has the start of
	Extra     *event.Extra
	Transient bool // the extra will be in no StepDone
}

// Translator appends to buf the whole server-sent frames, if any, that stand for v in its protocol.
// An error ends the stream once buf is sent, and [io.EOF] ends it without a fault.
//
// It runs outside every lock and transaction, so it may read the journal. What it keeps of v
// is outside the hub's memory budget. Followers whose translations of a large event are equal share
// one copy while it is sent, so those frames should hold nothing that differs by follower.
type Translator func(buf []byte, v Value) ([]byte, error)
