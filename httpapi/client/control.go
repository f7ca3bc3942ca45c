package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

func sessionPath(session uuid.UUID, format string, args ...any) string {
	return "/v1/sessions/" + session.String() + fmt.Sprintf(format, args...)
}

// Receipt names what a request made.
type Receipt struct {
	SessionID uuid.UUID `json:"session_id"`
	CommandID uuid.UUID `json:"command_id,omitzero"` // set if there was input
}

type inputBody struct {
	Agent  string        `json:"agent,omitzero"`
	Blocks []event.Block `json:"blocks,omitzero"`
}

// Create makes a session with the named agent, or the default for "". With blocks, its first turn starts.
func (c *Client) Create(ctx context.Context, agent string, blocks []event.Block, opts ...RequestOption) (receipt Receipt, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/sessions", inputBody{agent, blocks}, &receipt, c.once(opts)...)
	return receipt, err
}

// Restore makes a stored session live. For a live one it changes nothing.
func (c *Client) Restore(ctx context.Context, session uuid.UUID) error {
	return c.retry(ctx, func() error { return c.Do(ctx, http.MethodPost, sessionPath(session, "/restore"), nil, nil) })
}

// Input stores input for a live session, and returns its command id.
func (c *Client) Input(ctx context.Context, session uuid.UUID, blocks []event.Block, opts ...RequestOption) (command uuid.UUID, err error) {
	var receipt Receipt
	err = c.Do(ctx, http.MethodPost, sessionPath(session, "/input"), inputBody{Blocks: blocks}, &receipt, c.once(opts)...)
	return receipt.CommandID, err
}

// Interrupt stops a live session's turn, and reports whether there was one. Waiting
// input runs next, unless clearQueue cancels it. It is never repeated, lest it stop the next turn.
func (c *Client) Interrupt(ctx context.Context, session uuid.UUID, clearQueue bool) (bool, error) {
	var reply struct{ Interrupted bool }
	err := c.Do(ctx, http.MethodPost, sessionPath(session, "/interrupt?clear_queue=%t", clearQueue), nil, &reply)
	return reply.Interrupted, err
}

// AlwaysCommand approves a gate's command, and for the rest of the session those that match pattern, such as [event.Gate.Pattern].
func AlwaysCommand(pattern string) event.GateResponse {
	return event.GateResponse{Action: event.ActionApproveAlways, Values: map[string]any{"command": pattern}}
}

// InterruptTurn is [Client.Interrupt], but does nothing unless that turn is the open one.
func (c *Client) InterruptTurn(ctx context.Context, session, turn uuid.UUID, clearQueue bool) (bool, error) {
	var reply struct{ Interrupted bool }
	err := c.Do(ctx, http.MethodPost, sessionPath(session, "/interrupt?clear_queue=%t&turn_id=%s", clearQueue, turn), nil, &reply)
	return reply.Interrupted, err
}

// Denial refuses a tool call, and tells the model why.
func Denial(reason string) event.GateResponse {
	return event.GateResponse{Action: event.ActionDeny, Values: map[string]any{"reason": reason}}
}

// ToolResult answers the gate of a client tool.
type ToolResult struct {
	Output  string
	IsError bool
}

// Response is the result as [Client.Answer] takes it.
func (r ToolResult) Response() event.GateResponse {
	return event.GateResponse{Action: event.ActionResult, Values: map[string]any{"output": r.Output, "is_error": r.IsError}}
}

// Answer resolves an open gate of a live session.
func (c *Client) Answer(ctx context.Context, session, gate uuid.UUID, response event.GateResponse, opts ...RequestOption) error {
	return c.Do(ctx, http.MethodPost, sessionPath(session, "/gates/%s", gate), response, nil, c.once(opts)...)
}

// Withdraw cancels input that is still waiting.
func (c *Client) Withdraw(ctx context.Context, session, command uuid.UUID) error {
	return c.Do(ctx, http.MethodDelete, sessionPath(session, "/queue/%s", command), nil, nil)
}

// Delete removes a session for good.
func (c *Client) Delete(ctx context.Context, session uuid.UUID) error {
	return c.Do(ctx, http.MethodDelete, sessionPath(session, ""), nil, nil)
}
