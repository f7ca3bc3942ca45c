package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"
)

// Token is a named token. The server keeps only a hash of its secret.
type Token struct {
	Name      string    `json:"name"`
	Scope     string    `json:"scope"`               // "read", "write" or "admin"
	SessionID uuid.UUID `json:"session_id,omitzero"` // if set, the only session that it reaches
	CreatedAt time.Time `json:"created_at,omitzero"`
	Secret    string    `json:"token,omitzero"` // only in the reply to CreateToken
}

// CreateToken makes a token, for one session or, with [uuid.Nil], for all.
func (c *Client) CreateToken(ctx context.Context, name, scope string, session uuid.UUID) (token Token, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/tokens", Token{Name: name, Scope: scope, SessionID: session}, &token)
	return token, err
}

// Tokens lists the named tokens.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	reply, err := get[struct{ Tokens []Token }](ctx, c, "/v1/tokens")
	return reply.Tokens, err
}

// RevokeToken ends a token and its open streams.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodDelete, "/v1/tokens/"+url.PathEscape(name), nil, nil)
}

// Caller is who the server takes a client for.
type Caller struct {
	Auth      bool      `json:"auth"`      // the server asks for tokens
	ReadOnly  bool      `json:"read_only"` // the server takes no writes from anyone
	Name      string    `json:"name,omitzero"`
	Scope     string    `json:"scope"`
	SessionID uuid.UUID `json:"session_id,omitzero"`
}

// WhoAmI asks what the client's token may do.
func (c *Client) WhoAmI(ctx context.Context) (Caller, error) { return get[Caller](ctx, c, "/v1/login") }
