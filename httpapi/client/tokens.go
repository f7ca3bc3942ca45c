package client

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Token is a named token. The server keeps only a hash of its secret.
type Token struct {
	Name      string    `json:"name"`
	Scope     string    `json:"scope"`               // "read", "write" or "admin"
	SessionID uuid.UUID `json:"session_id,omitzero"` // if set, the only session that it reaches
	Owner     string    `json:"owner,omitzero"`      // if set, the end user whose sessions alone it reaches
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	Secret    string    `json:"token,omitzero"` // only in the reply to CreateToken
}

// CreateToken makes a token, for one session or, with [uuid.Nil], for all.
func (c *Client) CreateToken(ctx context.Context, name, scope string, session uuid.UUID) (token Token, err error) {
	return c.IssueToken(ctx, NewToken{Name: name, Scope: scope, SessionID: session})
}

// NewToken describes a token to make. It needs a Name and a Scope.
type NewToken struct {
	Name      string    `json:"name"`
	Scope     string    `json:"scope"`
	SessionID uuid.UUID `json:"session_id,omitzero"` // limits it to one session
	// Owner makes it an end user's token. It is a pointer so that an empty id is refused, and not taken for none.
	Owner     *string       `json:"owner,omitzero"`
	ExpiresIn time.Duration `json:"-"` // rounded up to seconds; it never expires if 0
}

// IssueToken makes a token. Only the result has its secret.
func (c *Client) IssueToken(ctx context.Context, wanted NewToken) (token Token, err error) {
	body := struct {
		NewToken
		Seconds *int64 `json:"expires_in,omitzero"`
	}{NewToken: wanted}
	if wanted.ExpiresIn != 0 {
		body.Seconds = new(int64(math.Ceil(wanted.ExpiresIn.Seconds())))
	}
	err = c.Do(ctx, http.MethodPost, "/v1/tokens", body, &token)
	return token, err
}

// Erased counts what [Client.EraseOwner] removed.
type Erased struct {
	Sessions int `json:"sessions"`
	Tokens   int `json:"tokens"`
}

// EraseOwner removes all of an end user's sessions and tokens for good.
func (c *Client) EraseOwner(ctx context.Context, owner string) (erased Erased, err error) {
	segment := strings.ReplaceAll(url.PathEscape(owner), ".", "%2E") // An owner may be called "..".
	err = c.Do(ctx, http.MethodDelete, "/v1/owners/"+segment, nil, &erased)
	return erased, err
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
	Owner     string    `json:"owner,omitzero"` // the end user that it is bound to
}

// WhoAmI asks what the client's token may do.
func (c *Client) WhoAmI(ctx context.Context) (Caller, error) { return get[Caller](ctx, c, "/v1/login") }
