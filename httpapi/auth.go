package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"
)

// Authenticator says who sent a request. An error gives 401 unauthorized, and goes to the log.
type Authenticator func(*http.Request) (Caller, error)

// Scope is how much a caller may do. Each includes the ones before it.
type Scope string

// The scopes.
const (
	Read  Scope = "read"  // status, lists, journals, streams and exports
	Write Scope = "write" // create, restore, input, interrupt and gate answers
	Admin Scope = "admin" // delete, import, backup and tokens
)

var scopes = []Scope{Read, Write, Admin}

// Includes reports whether s allows all that other does. An unknown scope allows nothing.
func (s Scope) Includes(other Scope) bool {
	rank := slices.Index(scopes, s)
	return rank >= 0 && rank >= slices.Index(scopes, other)
}

// Caller is who sent a request. The zero value may do nothing.
type Caller struct {
	Name    string    // recorded with gate answers; idempotency keys are kept apart by it
	Scope   Scope     // what the caller may do
	Session uuid.UUID // if set, the only session that the caller can reach
	// Lifetime, if set, is how long the credential holds. When it ends, so do the caller's
	// open requests and streams, and a write that has not begun is refused with 401.
	Lifetime context.Context

	// Owner, if set, binds the caller to one end user's sessions. To them, no other exists.
	Owner string
	// EndUser says that the caller is that user, and not a backend that acts for them. An end user
	// is held to [Quotas] and to each agent's [registry.OwnerPolicy], and must have an Owner.
	EndUser bool
}

// authenticates reports whether callers need a credential.
func (o *Options) authenticates() bool { return o.Token != "" || o.Authenticator != nil }

// sees reports whether a session is within the caller's reach.
func (c Caller) sees(session uuid.UUID) bool { return c.Session == uuid.Nil || c.Session == session }

type callerKey struct{}

// CallerOf tells [Options.Relay] whom the server's own authentication found in
// a request, if anyone. While authentication is off, everyone is a nameless admin.
// A request that is bound to an owner never gets that far.
func CallerOf(r *http.Request) (Caller, bool) {
	caller, ok := r.Context().Value(callerKey{}).(Caller)
	return caller, ok
}

// authorize holds the caller against a route's needs. It runs before validation,
// so a caller who is limited to a session is refused any other {sid}, well-formed or not.
func (c *call) authorize(rt *route) error {
	if c.caller.Owner != "" && rt.owners == closedToOwners {
		return errClosedToOwners
	}
	needed := rt.scope
	if needed == Admin && rt.owners == ownSession && c.caller.EndUser { // They may delete what is theirs.
		needed = Write
	}
	if !c.caller.Scope.Includes(needed) {
		return forbidden("this needs the scope " + string(needed))
	}
	if c.caller.Session == uuid.Nil || rt.filters {
		return nil
	}
	if session, err := parseID("sid", c.request.PathValue("sid")); err != nil || session != c.caller.Session {
		return forbidden("this token is limited to one session")
	}
	return nil
}
