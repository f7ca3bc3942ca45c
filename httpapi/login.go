package httpapi

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/jwts"
	"github.com/turnlog/turnlog/httpapi/internal/tokens"
)

const (
	loginLifetime = 30 * 24 * time.Hour
	// maxLoginBytes is small because anyone can send this body.
	maxLoginBytes = 4 << 10
	// maxCookieBytes leaves room for the name in the 4,096 that a browser keeps.
	maxCookieBytes = 4000
	// jwtCookie begins a cookie that holds a JWT. No token's name has its last character, so no ticket begins so.
	jwtCookie = "jwt~"
)

var errNoCredentials = errors.New("the request has no bearer token and no login cookie")

// identify authenticates for [Options.Token]. A request with an Authorization header is judged by it alone.
func (h *Handler) identify(r *http.Request) (identity, error) {
	if r.Header.Get("Authorization") != "" {
		found, _, err := h.checkSecret(bearer(r))
		return found, err
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return identity{}, errNoCredentials
	}
	if signed, isJWT := strings.CutPrefix(cookie.Value, jwtCookie); isJWT && h.jwts != nil {
		return h.checkJWT(signed)
	}
	token, until, err := h.tokens.CheckTicket(cookie.Value, time.Now())
	if err != nil {
		return identity{}, err
	}
	return identityOf(token, until), nil
}

// checkSecret judges a token or a JWT. For a JWT, it returns no token.
func (h *Handler) checkSecret(secret string) (identity, *tokens.Token, error) {
	var refusal error
	if h.jwts != nil && jwts.Resembles(secret) {
		found, err := h.checkJWT(secret)
		if err == nil {
			return found, nil, nil
		}
		refusal = err // The server's own token may have two dots as well.
	}
	token, err := h.tokens.Check(secret)
	if err != nil {
		return identity{}, nil, cmp.Or(refusal, err)
	}
	return identityOf(token, token.ExpiresAt), token, nil
}

func identityOf(token *tokens.Token, expires time.Time) identity {
	return identity{expires: expires, Caller: Caller{
		Name: token.Name, Scope: Scope(token.Scope), Session: token.Session, Lifetime: token.Lifetime(),
		Owner: token.Owner, EndUser: token.Owner != "",
	}}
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
	Owner    string    `json:"owner,omitzero" jsonschema:"The end user that the request is bound to."`
	Search   bool      `json:"search,omitzero" jsonschema:"Whether GET /v1/search is on."`
}

func (h *Handler) whoAmI(c *call) error {
	return c.reply(http.StatusOK, login{h.opts.authenticates(), h.rig == nil, c.caller.Name, c.caller.Scope, c.caller.Session, c.caller.Owner, h.opts.Search != nil})
}

type loginRequest struct {
	Token string `json:"token,omitzero"`
}

// signIn trades a token or a JWT, from the body or else the Authorization header, for a cookie that does not outlast it.
func (h *Handler) signIn(c *call) error {
	if c.namesOwner() { // The cookie would be the backend's own, and not bound as was meant.
		return forbidden("a cookie cannot be bound by Turnlog-Owner; sign in with a JWT or a token that has an owner")
	}
	var body loginRequest
	if err := c.decodeBody(maxLoginBytes, &body); err != nil {
		return err
	}
	secret := strings.TrimSpace(body.Token)
	if secret == "" {
		secret = bearer(c.request)
	}
	found, token, err := h.checkSecret(secret)
	if err != nil {
		return refuseCredential(err)
	}
	value, until := jwtCookie+secret, time.Now().Add(loginLifetime)
	if !found.expires.IsZero() && found.expires.Before(until) {
		until = found.expires
	}
	if token != nil {
		value = h.tokens.Ticket(token, until)
	}
	if len(value) > maxCookieBytes {
		return invalidBody("the JWT is too long for a cookie; send it as a bearer token")
	}
	c.caller = found.Caller
	setCookie(c, value, max(int(math.Ceil(time.Until(until).Seconds())), 1))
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
