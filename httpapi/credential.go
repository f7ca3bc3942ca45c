package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/turnlog/turnlog/httpapi/internal/jwts"
	"github.com/turnlog/turnlog/internal/credential"
)

// identity is what a token, a JWT or a cookie stands for.
type identity struct {
	Caller
	expires  time.Time         // zero if it never does
	metadata map[string]string // a JWT's claim
}

// authenticate sets the call's caller, and ties the request's context to its credential until the call ends.
func (c *call) authenticate() (err error) {
	var found identity
	switch h := c.handler; {
	case h.tokens != nil:
		found, err = h.identify(c.request)
	case h.opts.Authenticator != nil:
		if found.Caller, err = h.opts.Authenticator(c.request); err == nil && found.EndUser && found.Owner == "" {
			err = errors.New("the authenticator gave an end user with no owner")
		}
	default:
		found.Scope = Admin
	}
	if err != nil {
		return refuseCredential(err)
	}
	c.caller, c.metadata = found.Caller, found.metadata
	if !found.expires.IsZero() {
		lifetime, cancel := context.WithDeadline(cmp.Or(c.caller.Lifetime, context.Background()), found.expires)
		c.caller.Lifetime, c.cleanUps = lifetime, append(c.cleanUps, cancel)
	}
	if lifetime := c.caller.Lifetime; lifetime != nil {
		ctx, cancel := context.WithCancel(c.request.Context())
		stop := context.AfterFunc(lifetime, cancel)
		c.request = c.request.WithContext(credentialContext{ctx, lifetime, cancel})
		c.cleanUps = append(c.cleanUps, func() { stop(); cancel() })
	}
	return cmp.Or(c.checkCredential(), c.bindOwner())
}

func refuseCredential(cause error) error {
	refusal := errUnauthorized
	if why, ok := errors.AsType[jwts.Refusal](cause); ok {
		return refusal.saying(why.Error())
	} else if errors.Is(cause, jwts.ErrNoKeys) { // A 401 would sign the user out.
		refusal = errOverloaded.saying("the JWT cannot be checked while its key server does not answer")
	}
	return fmt.Errorf("%w: %w", refusal, cause)
}

// credentialContext is a request's context that ends with a credential. AfterFunc
// alone would leave a moment in which a revocation has been answered and Err is still nil.
type credentialContext struct {
	context.Context
	lifetime context.Context
	cancel   context.CancelFunc
}

func (c credentialContext) Err() error {
	if hasEnded(c.lifetime) {
		c.cancel()
	}
	return c.Context.Err()
}

func (c credentialContext) Value(key any) any {
	if key != (credential.Key{}) {
		return c.Context.Value(key)
	}
	return func() error {
		if hasEnded(c.lifetime) {
			return errCredentialEnded
		}
		return nil
	}
}

// hasEnded also asks the clock, as a deadline's timer can be late.
func hasEnded(lifetime context.Context) bool {
	deadline, expires := lifetime.Deadline()
	return lifetime.Err() != nil || (expires && !time.Now().Before(deadline))
}

var errCredentialEnded = fmt.Errorf("%w: the credential was revoked or expired during the request", errUnauthorized)

func (c *call) checkCredential() error {
	if c.caller.Lifetime != nil && hasEnded(c.caller.Lifetime) {
		return errCredentialEnded
	}
	return nil
}
