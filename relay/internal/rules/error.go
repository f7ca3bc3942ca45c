package rules

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Code is the stable name of a refusal.
type Code string

// The codes.
const (
	InvalidRequest        Code = "INVALID_REQUEST"
	InvalidInvitation     Code = "INVALID_INVITATION"
	InvalidContract       Code = "INVALID_CONTRACT"
	Unauthorized          Code = "UNAUTHORIZED"
	Forbidden             Code = "FORBIDDEN"
	ModeratorIsStopped    Code = "MODERATOR_STOPPED"
	ModeratorNotEntitled  Code = "MODERATOR_NOT_ENTITLED"
	NotFound              Code = "NOT_FOUND"
	MethodNotAllowed      Code = "METHOD_NOT_ALLOWED"
	SessionNotActive      Code = "SESSION_NOT_ACTIVE"
	NotYourTurn           Code = "NOT_YOUR_TURN"
	AlreadySettled        Code = "ALREADY_SETTLED"
	RevisionConflict      Code = "REVISION_CONFLICT"
	StaleContractRevision Code = "STALE_CONTRACT_REVISION"
	OpenBlockers          Code = "OPEN_BLOCKERS"
	ChecksumMismatch      Code = "CHECKSUM_MISMATCH"
	HandoffNotReceived    Code = "HANDOFF_NOT_RECEIVED"
	StaleAcknowledgment   Code = "STALE_ACKNOWLEDGMENT"
	LimitReached          Code = "LIMIT_REACHED"
	SeatRefused           Code = "SEAT_REFUSED"
	PayloadTooLarge       Code = "PAYLOAD_TOO_LARGE"
	RateLimited           Code = "RATE_LIMITED"
	Internal              Code = "INTERNAL"
	Unavailable           Code = "UNAVAILABLE"
	StoreFull             Code = "STORE_FULL"
)

// Error is a refusal. Its message never holds a participant's text.
type Error struct {
	Code    Code
	Message string
	Fields  map[string]any // what the code adds to the reply
}

// Refuse returns an [Error].
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Fields: map[string]any{}}
}

// With adds a field to e and returns it.
func (e *Error) With(field string, value any) *Error {
	e.Fields[field] = value
	return e
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// The limits of a relay. A whole contract, or a page of messages, fits in one tool result of a hosted seat.
const (
	MaxTitleRunes     = 200
	MaxRequestIDBytes = 128
	MaxTextBytes      = 32 << 10 // a brief, or any body
	MaxContractBytes  = 96 << 10 // as canonical JSON; also what one patch may copy
	MaxPatchSteps     = 200
	MaxPatchDepth     = 8         // of its JSON, and of each pointer; no valid contract is as deep
	MaxDecisionBytes  = 256 << 10 // of all that are not rejected, as every freeze copies them into both handoffs
	MaxOpenRecords    = 100
	MaxEvents         = 20_000
	MaxStoredBytes    = 32 << 20
	MaxTurnsLimit     = 10_000
)

func required(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return Refuse(InvalidRequest, "%s is required.", field)
	}
	return optional(field, value)
}

func optional(field, value string) error {
	if len(value) > MaxTextBytes {
		return Refuse(PayloadTooLarge, "%s is over %d bytes.", field, MaxTextBytes)
	}
	return nil
}

func oneOf[T ~string](field string, value T, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if value == choice {
			return nil
		}
		names[i] = string(choice)
	}
	return Refuse(InvalidRequest, "%s must be %s.", field, strings.Join(names, " or "))
}

func atMostRunes(field, value string, limit int) error {
	if utf8.RuneCountInString(value) > limit {
		return Refuse(InvalidRequest, "%s is over %d characters.", field, limit)
	}
	return nil
}
