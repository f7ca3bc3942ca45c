package client

import (
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

// Description is what can be changed about a session. What is nil or not named stays as it is.
type Description struct {
	Title    *string            `json:"title,omitzero"`
	Archived *bool              `json:"archived,omitzero"`
	Metadata map[string]*string `json:"metadata,omitempty"` // nil removes a key
	// Settings are by their names in the JSON of [event.Settings], and nil removes one. They count from the next turn.
	Settings map[string]any `json:"settings,omitempty"`
}

// NewSession describes a session to make. Any field may be zero.
type NewSession struct {
	Agent  string        `json:"agent,omitzero"`
	Owner  string        `json:"owner,omitzero"`   // the end user whose session it is; see also [Client.For]
	Name   string        `json:"name,omitzero"`    // your own id for it; a second for one owner and agent is refused as session_exists
	Blocks []event.Block `json:"blocks,omitempty"` // the input of its first turn
	Description
}

// Start is [Client.Create] for a session with a description.
func (c *Client) Start(ctx context.Context, wanted NewSession, opts ...RequestOption) (receipt Receipt, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/sessions", wanted, &receipt, c.once(opts)...)
	return receipt, err
}

// Session is a session's whole row.
type Session struct {
	view.Session
	Live bool `json:"live"`
}

// Session is [Client.OverviewOf] with the session's description.
func (c *Client) Session(ctx context.Context, session uuid.UUID) (Session, error) {
	return get[Session](ctx, c, sessionPath(session, "/overview"))
}

// Update changes a session, live or stored, and returns its row.
func (c *Client) Update(ctx context.Context, session uuid.UUID, changes Description, opts ...RequestOption) (row Session, err error) {
	err = c.Do(ctx, http.MethodPatch, sessionPath(session, ""), changes, &row, c.once(opts)...)
	return row, err
}

// Rewind says where to go back to.
type Rewind struct {
	TurnID uuid.UUID     `json:"turn_id"`          // the first turn to set aside
	Blocks []event.Block `json:"blocks,omitempty"` // the new input; that turn's own if there are none
}

// Rewind sets a turn and all later ones aside, starts another, and returns its command id. Tools are not undone.
func (c *Client) Rewind(ctx context.Context, session uuid.UUID, to Rewind, opts ...RequestOption) (command uuid.UUID, err error) {
	var receipt Receipt
	err = c.Do(ctx, http.MethodPost, sessionPath(session, "/rewind"), to, &receipt, c.once(opts)...)
	return receipt.CommandID, err
}

// Fork describes a session to make from another. It has its source's owner, and
// unless they are changed here its agent, title, metadata and settings.
type Fork struct {
	TurnID uuid.UUID `json:"turn_id,omitzero"` // the last turn to take; the last that has ended if zero
	NewSession
}

// Fork makes a session with a copy of another's conversation.
func (c *Client) Fork(ctx context.Context, source uuid.UUID, wanted Fork, opts ...RequestOption) (receipt Receipt, err error) {
	err = c.Do(ctx, http.MethodPost, sessionPath(source, "/fork"), wanted, &receipt, c.once(opts)...)
	return receipt, err
}
