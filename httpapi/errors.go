package httpapi

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// These errors are for trusted code, which finds them with errors.As. All are values, not pointers.

// SessionNotFoundError is the one error of a [Rig] or [Reader] that becomes 404 session_not_found.
type SessionNotFoundError = reader.SessionNotFoundError

// LoopNotFoundError is for a [Rig] whose sessions have several loops, and which
// lacks the one asked for. No route names a loop, so a client sees 500 internal.
type LoopNotFoundError struct {
	LoopID uuid.UUID
}

func (e LoopNotFoundError) Error() string { return "loop not found: " + e.LoopID.String() }

// StoreReadError is a failure of the [Reader].
type StoreReadError struct {
	Op    string // such as "status"
	Cause error
}

func (e StoreReadError) Error() string { return fmt.Sprintf("reading %s: %v", e.Op, e.Cause) }

func (e StoreReadError) Unwrap() error { return e.Cause }

// NonPublicEventError says that the [Reader] offered a record that clients must not see.
type NonPublicEventError struct {
	Visibility string // "private"
	Type       event.Type
}

func (e NonPublicEventError) Error() string {
	return fmt.Sprintf("refused to serve a %s %s record", e.Visibility, e.Type)
}

// InvalidParamError refuses a path segment, query parameter or header. It never holds the value.
type InvalidParamError struct {
	Param  string
	Reason string
}

func (e InvalidParamError) Error() string { return e.Param + " " + e.Reason }

// InvalidAddrError is an address that [Listen] cannot make sense of.
type InvalidAddrError struct {
	Addr  string
	Cause error
}

func (e InvalidAddrError) Error() string {
	return fmt.Sprintf("%q is not an address like 127.0.0.1:8080: %v", e.Addr, e.Cause)
}

func (e InvalidAddrError) Unwrap() error { return e.Cause }

// PublicBindWithoutAuthError is an address that [Listen] refused, because anyone who reached it could run agents.
type PublicBindWithoutAuthError struct {
	Addr string
}

func (e PublicBindWithoutAuthError) Error() string {
	return fmt.Sprintf("refusing to serve %s without authentication, as it is not a loopback address", e.Addr)
}
