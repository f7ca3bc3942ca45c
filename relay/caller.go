package relay

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/credential"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// A code or a token is its prefix, its relay's id in hex, and a random text.
const (
	codePrefix  = "tl_invite_"
	tokenPrefix = "tl_relay_"
)

func newSecret(prefix string, id uuid.UUID) string {
	return prefix + hex.EncodeToString(id[:]) + rand.Text()
}

// relayOfSecret returns the relay that a code or token claims to be for.
func relayOfSecret(prefix, secret string) (id uuid.UUID, ok bool) {
	const digits = 2 * len(id)
	rest, ok := strings.CutPrefix(secret, prefix)
	if !ok || len(rest) < digits {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(rest[:digits]))
	return id, err == nil
}

// caller is who made a request. The zero value is a stranger.
type caller struct {
	role string

	// For a token.
	relay     uuid.UUID
	tokenHash string
	expires   time.Time // zero for a hosted seat's

	Grant
	check func() error // of the owner's credential, which the server around the relay has judged
}

func unauthorized() error {
	return rules.Refuse(rules.Unauthorized, "The token is missing, wrong, replaced or expired. An agent needs a new invitation from the relay's owner.")
}

// identify finds out who made a request, and counts it against that caller's limit.
// Credentials that are not valid make a stranger, never the owner.
func (s *Service) identify(r *http.Request, mayBeOwner bool) (caller, error) {
	header := r.Header.Get("Authorization")
	scheme, token, _ := strings.Cut(header, " ")
	token = strings.TrimSpace(token)
	id, isRelayToken := relayOfSecret(tokenPrefix, token)
	switch {
	case isRelayToken && strings.EqualFold(scheme, "Bearer"):
		c, err := s.holderOf(id, rules.Hash(token))
		if err != nil {
			return caller{}, err
		}
		if c.role != "" {
			return c, s.tokens.allow(c.tokenHash)
		}
	case !mayBeOwner:
	case s.opts.Owner != nil:
		if grant, ok := s.opts.Owner(r); ok {
			return caller{role: rules.Owner, Grant: grant, check: func() error { return credential.Check(r.Context()) }}, nil
		}
	case header == "":
		return caller{role: rules.Owner, Grant: Grant{Write: true, Delete: true}}, nil
	}
	return caller{}, s.addresses.allow(s.addressOf(r))
}

// holderOf returns who holds a token, or a stranger, and notes the call.
func (s *Service) holderOf(id uuid.UUID, hash string) (c caller, err error) {
	err = s.inRoom(id, func(r *room) error {
		if c = s.holderIn(r.state, hash); c.role != "" {
			r.lastCall[c.role] = time.Now()
		}
		return nil
	})
	if errors.Is(err, journal.ErrNotFound) {
		return caller{}, nil
	}
	return c, err
}

func (s *Service) holderIn(state *rules.State, hash string) caller {
	if role, expires, ok := state.RoleOfToken(hash, time.Now()); ok {
		return caller{role: role, relay: state.ID, tokenHash: hash, expires: expires}
	}
	if seat, ok := s.seats.holding(hash); ok && state.Member(seat.role).Session == seat.session {
		return caller{role: seat.role, relay: state.ID, tokenHash: hash, Grant: Grant{Revoked: seat.released}}
	}
	return caller{}
}

// isRevoked is asked last before a write, when the body has been read and the relay is locked.
func (c caller) isRevoked() bool {
	select {
	case <-c.Revoked:
		return true
	default:
		return c.check != nil && c.check() != nil // The timer that closes Revoked can be late.
	}
}

// as runs fn like inRoom, if the caller's credentials are good for the relay at that moment.
func (s *Service) as(c caller, id uuid.UUID, fn func(*room) error) error {
	return s.inRoom(id, func(r *room) error {
		if c.isRevoked() || (c.role != rules.Owner && s.holderIn(r.state, c.tokenHash).role != c.role) {
			return unauthorized()
		}
		if err := r.state.Admit(c.role); err != nil {
			return err
		}
		return fn(r)
	})
}

// may refuses a caller who is not allowed an operation.
func (c caller) may(op *operation) error {
	switch {
	case op.audience == rules.ForAnyone:
		return nil
	case c.role == "":
		return unauthorized()
	case c.role == rules.Owner && !op.readOnly && !c.Write:
		return rules.Refuse(rules.Forbidden, "These credentials can only read.")
	case c.role == rules.Owner && op.method == http.MethodDelete && !c.Delete:
		return rules.Refuse(rules.Forbidden, "These credentials cannot delete.")
	}
	return op.audience.Check(c.role)
}

// relayNamed returns the relay that a request names, if the caller's token is for it.
func (c caller) relayNamed(name string) (uuid.UUID, error) {
	id, err := uuid.Parse(name)
	switch {
	case err != nil:
		return id, rules.Refuse(rules.InvalidRequest, "The relay's id must be a UUID.")
	case c.role != rules.Owner && c.relay != id:
		return id, rules.Refuse(rules.Forbidden, "The token is for another relay.")
	}
	return id, nil
}
