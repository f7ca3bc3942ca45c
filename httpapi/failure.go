package httpapi

import (
	"errors"
	"net/http"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
	"github.com/turnlog/turnlog/internal/workspace"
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

// errorReply is the body of every failure.
type errorReply struct {
	Error failure `json:"error"`
}

// errorCodes has each code that define was given.
var errorCodes []string

// define is for the list below alone, so that /openapi.json knows every code.
func define(status int, code, message string) failure {
	errorCodes = append(errorCodes, code)
	return failure{status: status, Code: code, Message: message}
}

func (f failure) saying(message string) failure {
	f.Message = message
	return f
}

func (f failure) retryable() failure {
	f.Retryable = true
	return f
}

var (
	errInvalidParameter = define(http.StatusBadRequest, "invalid_parameter", "an id, a query parameter or a header breaks the rule that the message names")
	errInvalidBody      = define(http.StatusBadRequest, "invalid_body", "the body breaks the rule that the message names")
	errGateAction       = define(http.StatusBadRequest, "gate_action_invalid", "action must be one of the gate's controls, and values must fit its schema")
	errGateKind         = define(http.StatusBadRequest, "gate_kind_mismatch", "action is for another kind of gate")
	errUnauthorized     = define(http.StatusUnauthorized, "unauthorized", "a valid token is needed")
	errForbidden        = define(http.StatusForbidden, "forbidden", "the token's scope or session, the Host or the page's origin does not allow it")
	errReadOnly         = define(http.StatusForbidden, "read_only", "this server is read-only")
	errNoRoute          = define(http.StatusNotFound, "not_found", "no such route")
	errSessionNotFound  = define(http.StatusNotFound, "session_not_found", "session not found")
	errGateNotFound     = define(http.StatusNotFound, "gate_not_found", "no such gate is open")
	errInputNotFound    = define(http.StatusNotFound, "input_not_found", "no such input is waiting")
	errTurnNotFound     = define(http.StatusNotFound, "turn_not_found", "the conversation has no such turn, or a rewind has set it aside")
	errTokenNotFound    = define(http.StatusNotFound, "token_not_found", "no token has this name")
	errWrongMethod      = define(http.StatusMethodNotAllowed, "method_not_allowed", "the route does not take this method")
	errKeyConflict      = define(http.StatusConflict, "idempotency_conflict", "the idempotency key was used with another body")
	errGateNotReady     = define(http.StatusConflict, "gate_not_ready", "another answer to the gate is being stored")
	errSessionExists    = define(http.StatusConflict, "session_exists", "a session has this id already")
	errNameTaken        = errSessionExists.saying("a session of this owner and agent has this name already")
	errTurnRunning      = define(http.StatusConflict, "turn_running", "a turn is open or input waits; wait for its end, or interrupt it")
	errNoWorktree       = define(http.StatusConflict, "no_worktree", `the session has no worktree: its first turn makes one, if its agent has workspace = "worktree"`)
	errTokenExists      = define(http.StatusConflict, "token_exists", "a token has this name already")
	errTooManyTokens    = define(http.StatusConflict, "too_many_tokens", "the server has too many tokens; revoke some")
	errQueueFull        = define(http.StatusTooManyRequests, "queue_full", "the session has too much waiting input").retryable()
	errInternal         = define(http.StatusInternalServerError, "internal", "internal error")
	errNotImplemented   = define(http.StatusNotImplemented, "not_implemented", "the embedding program gave this route no registry or reader; see httpapi.NewHandler")
	errGateCapacity     = define(http.StatusServiceUnavailable, "gate_capacity", "the store is too busy to take the answer").retryable()
	errOverloaded       = define(http.StatusServiceUnavailable, "overloaded", "the server is at one of its limits").retryable()
	errNotReady         = define(http.StatusServiceUnavailable, "not_ready", "the store does not take writes").retryable()
	errStoreFull        = define(http.StatusInsufficientStorage, "store_full", "the store is full; delete sessions or make room on the disk")
)

func invalidBody(message string) failure { return errInvalidBody.saying(message) }
func forbidden(message string) failure   { return errForbidden.saying(message) }
func internal(message string) failure    { return errInternal.saying(message) }

// failureByCause is searched in order. The protocol fixes 500 internal for an operation that
// fails, so causes that a client or an operator can act on differ only in message and retryable.
var failureByCause = []struct {
	cause error
	failure
}{
	{registry.ErrUnknownAgent, invalidBody("agent must be one of the names in GET /v1/agents")},
	{registry.ErrInputNotFound, errInputNotFound},
	{registry.ErrSessionExists, errNameTaken},
	{registry.ErrTurnRunning, errTurnRunning},
	{registry.ErrNoWorktree, errNoWorktree},
	{registry.ErrTurnNotFound, errTurnNotFound},
	{registry.ErrIdempotencyConflict, errKeyConflict},
	{registry.ErrQueueFull, errQueueFull},
	{registry.ErrAgentGone, internal("the session's agent is no longer configured, so the session can only be read")},
	{registry.ErrClosed, internal("the server is shutting down").retryable()},
	{journal.ErrClosed, internal("the server is shutting down").retryable()},
	{sse.ErrTooManySubscribers, internal("the server has too many open streams").retryable()},
	{tokens.ErrNotFound, errTokenNotFound},
	{tokens.ErrExists, errTokenExists},
	{tokens.ErrTooMany, errTooManyTokens},
	{journal.ErrExists, errSessionExists},
	{journal.ErrBusy, internal("the store is too busy").retryable()},
	{journal.ErrFailed, internal("the store stopped taking writes; the server needs a restart")},
	{journal.ErrDamaged, internal("stored data is damaged; the server's log says where")},
}

var failureByGateKind = map[string]failure{
	registry.GateNotFound:      errGateNotFound,
	registry.GateActionInvalid: errGateAction,
	registry.GateKindMismatch:  errGateKind,
	registry.GateNotReady:      errGateNotReady,
	registry.GateCapacity:      errGateCapacity,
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
		return errInvalidParameter.saying(param.Error())
	}
	if block, ok := errors.AsType[registry.BlockError](err); ok {
		return invalidBody(block.Error())
	}
	if field, ok := errors.AsType[registry.FieldError](err); ok {
		return invalidBody(field.Error())
	}
	if line, ok := errors.AsType[reader.ExportError](err); ok {
		return invalidBody(line.Error())
	}
	if problem, ok := errors.AsType[*workspace.Problem](err); ok {
		return internal(problem.Reason)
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
		return errSessionNotFound
	}
	for _, known := range failureByCause {
		if errors.Is(err, known.cause) {
			return known.failure
		}
	}
	return errInternal
}
