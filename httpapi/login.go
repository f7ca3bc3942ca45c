package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
)

const (
	loginLifetime = 30 * 24 * time.Hour
	// maxLoginBytes is small because anyone can send this body.
	maxLoginBytes = 4 << 10
)

var errNoCredentials = errors.New("the request has no bearer token and no login cookie")

// tokenCaller authenticates for [Options.Token]. A request with an Authorization header is judged by it alone.
// Only a cookie expires.
func (h *Handler) tokenCaller(r *http.Request) (caller Caller, expires time.Time, err error) {
	if r.Header.Get("Authorization") != "" {
		caller, err = callerOf(h.tokens.Check(bearer(r)))
		return caller, expires, err
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return caller, expires, errNoCredentials
	}
	token, expires, err := h.tokens.CheckTicket(cookie.Value, time.Now())
	caller, err = callerOf(token, err)
	return caller, expires, err
}

func callerOf(token *tokens.Token, err error) (Caller, error) {
	if err != nil {
		return Caller{}, err
	}
	return Caller{token.Name, Scope(token.Scope), token.Session, token.Lifetime()}, nil
}

// bearer is empty for another scheme.
func bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// login is the reply that tells a client who it is.
type login struct {
	Auth     bool      `json:"auth" jsonschema:"Whether the server asks for a token."`
	ReadOnly bool      `json:"read_only"`
	Name     string    `json:"name,omitzero"`
	Scope    Scope     `json:"scope"`
	Session  uuid.UUID `json:"session_id,omitzero"`
}

func (h *Handler) whoAmI(c *call) error {
	return c.reply(http.StatusOK, login{h.opts.authenticates(), h.rig == nil, c.caller.Name, c.caller.Scope, c.caller.Session})
}

type loginRequest struct {
	Token string `json:"token,omitzero"`
}

// signIn trades a token, from the body or else the Authorization header, for a cookie.
func (h *Handler) signIn(c *call) error {
	var body loginRequest
	if err := c.decodeBody(maxLoginBytes, &body); err != nil {
		return err
	}
	secret := strings.TrimSpace(body.Token)
	if secret == "" {
		secret = bearer(c.request)
	}
	token, err := h.tokens.Check(secret)
	if c.caller, err = callerOf(token, err); err != nil {
		return fmt.Errorf("%w: %w", errUnauthorized, err)
	}
	setCookie(c, h.tokens.Ticket(token, time.Now().Add(loginLifetime)), int(loginLifetime.Seconds()))
	return h.whoAmI(c)
}

func signOut(c *call) error {
	setCookie(c, "", -1)
	return c.noContent()
}

func setCookie(c *call, value string, maxAge int) {
	r := c.request
	http.SetCookie(c, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// cookieName has the port in it, because browsers give all ports of a host one set of cookies.
func cookieName(r *http.Request) string {
	port := (&url.URL{Host: r.Host}).Port()
	if _, err := strconv.Atoi(port); err != nil {
		return "turnlog"
	}
	return "turnlog_" + port
}
