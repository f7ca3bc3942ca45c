package reader

import "github.com/turnlog/turnlog/reader/view"

// What a [Reader] returns. Package [view] has their fields.
type (
	// Phase is what a session is doing, or how its last turn ended if that was not well.
	Phase = view.Phase
	// Status is the body of a session's status.
	Status = view.Status
	// Row is a session's row in the list.
	Row = view.Row
	// Overview is a [Row] with the facts that the protocol's list has no room for.
	Overview = view.Overview
	// Session is an [Overview] with what its caller said about the session.
	Session = view.Session
	// Entry is an enduring event and its number.
	Entry = view.Entry
	// OpenGate is a gate that waits for an answer.
	OpenGate = view.OpenGate
	// WaitingInput is input that will run as a turn of its own.
	WaitingInput = view.WaitingInput
)

// Summary is a session's row in the list.
//
// Deprecated: Use [Row]. In package journal, a summary is what a fold makes of a stream.
type Summary = Row

// The phases of a session.
const (
	Idle          = view.Idle
	Running       = view.Running
	WaitingOnGate = view.WaitingOnGate
	Failed        = view.Failed
	Interrupted   = view.Interrupted
)
