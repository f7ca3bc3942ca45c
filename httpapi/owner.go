package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/turnlog/turnlog/journal"
)

// ownerAccess is how a route treats a caller who is bound to an owner.
type ownerAccess int

const (
	closedToOwners ownerAccess = iota // as is a row that says nothing
	ownSession                        // the path's {sid} must be theirs, which admit checks
	ownOnly                           // the handler keeps to the caller's owner
	noSessions                        // the route touches no session
)

const maxOwnerBytes = 255

var (
	ownerParam = parameter{
		"Turnlog-Owner", "header", "Binds the request to this end user's sessions. It is percent-encoded UTF-8, of up to 255 bytes when decoded.",
		object{"type": "string", "minLength": 1},
	}
	errClosedToOwners = forbidden("a request that is bound to an owner cannot use this route")
	errWrongOwner     = forbidden("this request is bound to another owner")
)

// isOwner refuses NUL, which neither a coding agent's environment nor a command line can hold.
func isOwner(text string) bool { return fitsOwner(text) && !strings.Contains(text, "\x00") }

func fitsOwner(text string) bool {
	return text != "" && len(text) <= maxOwnerBytes && utf8.ValidString(text)
}

func (c *call) namesOwner() bool { return c.request.Header[ownerParam.name] != nil }

// bindOwner narrows the caller to the owner in the request's header, if there is one.
func (c *call) bindOwner() error {
	if !c.namesOwner() {
		return nil
	}
	header := strings.Join(c.request.Header[ownerParam.name], ", ") // as proxies and fetch join repeats
	owner, err := url.PathUnescape(header)
	switch {
	case err != nil || !isOwner(owner) || strings.Contains(header+" ", ", "):
		return InvalidParamError{ownerParam.name, "must be sent once, with 1 to 255 bytes of percent-encoded UTF-8 and no NUL"}
	case c.caller.Owner != "" && c.caller.Owner != owner:
		return errWrongOwner
	}
	c.caller.Owner = owner
	return nil
}

// keepToOwner answers a bound caller alike for another's session and for none, before any handler can tell them apart.
func (c *call) keepToOwner() error {
	if c.caller.Owner == "" || c.request.PathValue("sid") == "" {
		return nil
	}
	if c.handler.plainReader == nil {
		return errNotImplemented
	}
	_, state, err := c.handler.plainReader.State(c.session)
	switch {
	case errors.Is(err, journal.ErrDamaged): // Whose it is cannot be read.
		return fmt.Errorf("%w: %w", errSessionNotFound, err)
	case err != nil:
		return StoreReadError{"session", err}
	case state.Owner != c.caller.Owner:
		return fmt.Errorf("%w: it is not the caller's", errSessionNotFound)
	case !c.caller.EndUser:
		return nil
	}
	c.agent = c.handler.agentForOwners(state.Agent)
	if method := c.request.Method; c.agent.Owners == nil && method != http.MethodGet && method != http.MethodHead && method != http.MethodDelete {
		return errNotForOwners
	}
	return nil
}
