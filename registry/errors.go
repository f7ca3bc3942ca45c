package registry

import (
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/reader"
)

// Errors of requests, beside [reader.SessionNotFoundError], [GateError], [BlockError], [FieldError] and the journal's.
var (
	ErrUnknownAgent        = errors.New("no agent has this name")
	ErrAgentGone           = errors.New("the session's agent is no longer configured")
	ErrQueueFull           = errors.New("the session has too much waiting input")
	ErrInputNotFound       = errors.New("no such input is waiting")
	ErrIdempotencyConflict = errors.New("the idempotency key was used with another body")
	ErrSessionExists       = errors.New("the owner has a session of this agent with this name")
	ErrTurnRunning         = errors.New("a turn is open or input waits")
	ErrTurnNotFound        = reader.ErrTurnNotFound
	ErrClosed              = errors.New("the registry is shutting down")
)

// BlockError refuses input. Its message holds nothing that the user sent.
type BlockError struct {
	Index  int // of the block
	Reason string
}

func (e BlockError) Error() string { return fmt.Sprintf("blocks[%d]: %s", e.Index, e.Reason) }

// FieldError refuses a field of a request, such as "title" or "settings.model". Its Reason holds nothing that the user sent.
type FieldError struct{ Field, Reason string }

func (e FieldError) Error() string { return e.Field + ": " + e.Reason }

// The kinds of [GateError].
const (
	GateNotFound      = "not_found"      // unknown or closed
	GateActionInvalid = "action_invalid" // an unknown action, or an answer that the gate does not allow
	GateKindMismatch  = "kind_mismatch"  // an action of the other kind of gate
	GateNotReady      = "not_ready"      // another answer is being stored
	GateCapacity      = "capacity"       // the journal's queue stayed full
	GateAppendFailed  = "append_failed"
)

// GateError says why a gate did not take an answer.
type GateError struct {
	Kind  string
	Cause error
}

// GateErrorKind is the stable value by which the error is mapped to a reply.
func (e GateError) GateErrorKind() string { return e.Kind }

func (e GateError) Error() string {
	if e.Cause == nil {
		return "gate: " + e.Kind
	}
	return "gate: " + e.Kind + ": " + e.Cause.Error()
}

func (e GateError) Unwrap() error { return e.Cause }
