package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
)

var (
	errTokensOff = forbidden("this needs a server that was started with a token")
	tokenName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
)

// setUpTokens makes Options.Token the owner's, and reads the named tokens.
func (h *Handler) setUpTokens() (err error) {
	if h.opts.Token == "" {
		return nil
	}
	if h.opts.Authenticator != nil {
		return errors.New("give a token or an authenticator, not both")
	}
	secret := strings.TrimSpace(h.opts.Token) // A header cannot carry the line end that a file leaves on it.
	if secret == "" || len(secret) > 1024 || strings.ContainsFunc(secret, unicode.IsControl) {
		return errors.New("the token must be one line of 1 to 1024 bytes")
	}
	owner := tokens.Grant{Name: "owner", Scope: string(Admin)}
	if h.tokens, err = tokens.Open(h.opts.Journal, secret, owner, h.opts.Log); err != nil {
		return fmt.Errorf("reading tokens: %w", err)
	}
	return nil
}

// tokenRequest is read strictly, because a limit that is null, empty or misspelt would give a wider token than was meant.
type tokenRequest struct {
	Name      string    `json:"name"`
	Scope     Scope     `json:"scope"`
	Session   given     `json:"session_id,omitzero" jsonschema:"If set, the only session that the token reaches."`
	Owner     ownerName `json:"owner,omitzero" jsonschema:"If set, the token is this end user's, and reaches only their sessions."`
	ExpiresIn seconds   `json:"expires_in,omitzero" jsonschema:"Seconds. Without it, the token lasts until it is revoked."`
}

// given is a string that knows whether its key was there, even with null.
type given struct {
	text    string
	present bool
}

func (g *given) UnmarshalJSON(data []byte) error {
	g.present = true
	return json.Unmarshal(data, &g.text)
}

// ownerName is refused if it is null or empty, which would mean every owner.
type ownerName string

func (o *ownerName) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(o)) != nil || !isOwner(string(*o)) {
		return invalidBody("owner must be 1 to 255 bytes of text, with no NUL")
	}
	return nil
}

// seconds is a lifetime. Null and 0 are refused, as they would mean for ever.
type seconds int64

const maxTokenSeconds = 10 * 365 * 24 * 60 * 60

func (s *seconds) UnmarshalJSON(data []byte) error {
	var n float64
	if json.Unmarshal(data, &n) != nil || n < 1 || n > maxTokenSeconds || n != math.Trunc(n) {
		return invalidBody(fmt.Sprintf("expires_in must be a whole number of seconds from 1 to %d", maxTokenSeconds))
	}
	*s = seconds(n)
	return nil
}

func (t *tokenRequest) UnmarshalJSON(data []byte) error {
	type fields tokenRequest
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	err := strict.Decode((*fields)(t))
	if err != nil && !errors.As(err, new(failure)) {
		return invalidBody("the body must be an object of the strings name and scope and, if wanted, session_id, owner and expires_in")
	}
	return err
}

func (h *Handler) grantOf(body tokenRequest) (grant tokens.Grant, err error) {
	grant = tokens.Grant{Name: body.Name, Scope: strings.ToLower(string(body.Scope)), Owner: string(body.Owner)}
	if !tokenName.MatchString(grant.Name) {
		return grant, invalidBody("name must be 1 to 64 letters, digits and . _ @ -, starting with a letter or digit")
	}
	if !slices.Contains(scopes, Scope(grant.Scope)) {
		return grant, invalidBody("scope must be read, write or admin")
	}
	if body.ExpiresIn != 0 {
		grant.ExpiresAt = time.Now().UTC().Add(time.Duration(body.ExpiresIn) * time.Second)
	}
	if !body.Session.present {
		return grant, nil
	}
	if grant.Session, err = parseID("session_id", body.Session.text); err != nil {
		return grant, invalidBody(err.Error())
	}
	if _, err := h.reader.Overview(grant.Session); err != nil {
		return grant, StoreReadError{"session", err}
	}
	return grant, nil
}

type newToken struct {
	tokens.Grant
	Token string `json:"token"`
}

type tokenList struct {
	Tokens []tokens.Grant `json:"tokens"`
}

func (h *Handler) createToken(c *call) error {
	var body tokenRequest
	if err := c.decodeBody(h.opts.MaxBodyBytes, &body); err != nil {
		return err
	}
	grant, err := h.grantOf(body)
	if err != nil {
		return err
	}
	token, secret, err := h.tokens.Create(c.request.Context(), grant)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, newToken{token.Grant, secret})
}

func (h *Handler) listTokens(c *call) error {
	return c.reply(http.StatusOK, tokenList{h.tokens.List()})
}

func (h *Handler) revokeToken(c *call) error {
	if err := h.tokens.Revoke(c.request.Context(), c.request.PathValue("name")); err != nil {
		return err
	}
	return c.noContent()
}
