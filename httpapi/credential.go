package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/turnlog/turnlog/internal/credential"
)

// authenticate sets the call's caller, and ties the request's context to its credential until the call ends.
func (c *call) authenticate() (err error) {
	var expires time.Time
	switch h := c.handler; {
	case h.tokens != nil:
		c.caller, expires, err = h.tokenCaller(c.request)
	case h.opts.Authenticator != nil:
		c.caller, err = h.opts.Authenticator(c.request)
	default:
		c.caller = Caller{Scope: Admin}
	}
	if err != nil {
		c.caller = Caller{}
		return fmt.Errorf("%w: %w", errUnauthorized, err)
	}
	if !expires.IsZero() {
		lifetime, cancel := context.WithDeadline(cmp.Or(c.caller.Lifetime, context.Background()), expires)
		c.caller.Lifetime, c.cleanUps = lifetime, append(c.cleanUps, cancel)
	}
	if lifetime := c.caller.Lifetime; lifetime != nil {
		ctx, cancel := context.WithCancel(c.request.Context())
		stop := context.AfterFunc(lifetime, cancel)
		c.request = c.request.WithContext(credentialContext{ctx, lifetime, cancel})
		c.cleanUps = append(c.cleanUps, func() { stop(); cancel() })
	}
	return c.checkCredential()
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
