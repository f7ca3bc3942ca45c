package httpapi

import (
	"errors"
	"net/http"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

// failure is an error as a client sees it.
type failure struct {
	status    int
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
}

func (f failure) Error() string { return f.Message }

func refuse(status int, code, message string) failure { return failure{status, code, message, false} }

func invalidBody(message string) failure {
	return refuse(http.StatusBadRequest, "invalid_body", message)
}

func forbidden(message string) failure { return refuse(http.StatusForbidden, "forbidden", message) }

func internal(message string) failure {
	return refuse(http.StatusInternalServerError, "internal", message)
}

func (f failure) retryable() failure {
	f.Retryable = true
	return f
}

var (
	errInternal       = internal("internal error")
	errUnauthorized   = refuse(http.StatusUnauthorized, "unauthorized", "a valid token is needed")
	errReadOnly       = refuse(http.StatusForbidden, "read_only", "this server is read-only")
	errNoRoute        = refuse(http.StatusNotFound, "not_found", "no such route")
	errWrongMethod    = refuse(http.StatusMethodNotAllowed, "method_not_allowed", "the route does not take this method")
	errOverloaded     = refuse(http.StatusServiceUnavailable, "overloaded", "the server is at one of its limits").retryable()
	errNotImplemented = refuse(http.StatusNotImplemented, "not_implemented", "the program that embeds this server gave it no registry or reader for this route; see httpapi.NewHandler")
	errStoreFull      = refuse(http.StatusInsufficientStorage, "store_full", "the store is full; delete sessions or make room on the disk")
)

// failureByCause is searched in order. The protocol fixes 500 internal for an operation that
// fails, so causes that a client or an operator can act on differ only in message and retryable.
var failureByCause = []struct {
	cause error
	failure
}{
	{registry.ErrUnknownAgent, invalidBody("agent must be one of the names in GET /v1/agents")},
	{registry.ErrInputNotFound, refuse(http.StatusNotFound, "input_not_found", "no such input is waiting")},
	{registry.ErrIdempotencyConflict, refuse(http.StatusConflict, "idempotency_conflict", "the idempotency key was used with another body")},
	{registry.ErrQueueFull, refuse(http.StatusTooManyRequests, "queue_full", "the session has too much waiting input").retryable()},
	{registry.ErrAgentGone, internal("the session's agent is no longer configured, so the session can only be read")},
	{registry.ErrClosed, internal("the server is shutting down").retryable()},
	{sse.ErrTooManySubscribers, internal("the server has too many open streams").retryable()},
	{tokens.ErrNotFound, refuse(http.StatusNotFound, "token_not_found", "no token has this name")},
	{tokens.ErrExists, refuse(http.StatusConflict, "token_exists", "a token has this name already")},
	{tokens.ErrTooMany, refuse(http.StatusConflict, "too_many_tokens", "the server has too many tokens; revoke some")},
	{journal.ErrExists, refuse(http.StatusConflict, "session_exists", "a session has this id already")},
	{journal.ErrBusy, internal("the store is too busy").retryable()},
	{journal.ErrFailed, internal("the store stopped taking writes; the server needs a restart")},
	{journal.ErrDamaged, internal("stored data is damaged; the server's log says where")},
}

var failureByGateKind = map[string]failure{
	registry.GateNotFound:      refuse(http.StatusNotFound, "gate_not_found", "no such gate is open"),
	registry.GateActionInvalid: refuse(http.StatusBadRequest, "gate_action_invalid", "action must be one of the gate's controls, and values must fit its schema"),
	registry.GateKindMismatch:  refuse(http.StatusBadRequest, "gate_kind_mismatch", "action is for another kind of gate"),
	registry.GateNotReady:      refuse(http.StatusConflict, "gate_not_ready", "another answer to the gate is being stored"),
	registry.GateCapacity:      refuse(http.StatusServiceUnavailable, "gate_capacity", "the store is too busy to take the answer").retryable(),
}

type gateError interface {
	error
	GateErrorKind() string
}

// failureOf is the one place where an error becomes a reply. It passes on
// the text of no error but those that promise to hold nothing private.
func failureOf(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	if param, ok := errors.AsType[InvalidParamError](err); ok {
		return refuse(http.StatusBadRequest, "invalid_parameter", param.Error())
	}
	if block, ok := errors.AsType[registry.BlockError](err); ok {
		return invalidBody(block.Error())
	}
	if line, ok := errors.AsType[reader.ExportError](err); ok {
		return invalidBody(line.Error())
	}
	if errors.Is(err, journal.ErrFull) {
		return errStoreFull
	}
	if gate, ok := errors.AsType[gateError](err); ok {
		if f, ok := failureByGateKind[gate.GateErrorKind()]; ok {
			return f
		}
		return errInternal
	}
	if errors.As(err, new(SessionNotFoundError)) {
		return refuse(http.StatusNotFound, "session_not_found", "session not found")
	}
	for _, known := range failureByCause {
		if errors.Is(err, known.cause) {
			return known.failure
		}
	}
	return errInternal
}
