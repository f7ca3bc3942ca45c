// Package credential lets a write ask, at the last moment, whether its caller may still make it.
// A context's own end cannot say that, since it also comes when a client only stops listening.
package credential

import "context"

// Key is the key under which a request's context has a func() error that checks its credential.
type Key struct{}

// Check returns an error if ctx has a credential that was revoked, has expired or has used up a quota.
func Check(ctx context.Context) error {
	if check, ok := ctx.Value(Key{}).(func() error); ok {
		return check()
	}
	return nil
}
