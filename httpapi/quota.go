package httpapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/httpapi/internal/quota"
	"github.com/turnlog/turnlog/internal/credential"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Quotas limit each end user, with 429 rate_limited. A zero field has its default. The counts start afresh with the handler.
type Quotas struct {
	TurnsPerMinute    int   // 60
	SessionsPerMinute int   // made or forked; 60
	Streams           int   // open at once; 32
	TokensPerDay      int64 // of models, in all of the owner's sessions; no limit
	UploadBytesPerDay int64 // in files, the bodies of other writes, and what those copy; 1 GiB
}

// An end user's part of what the whole server has.
const (
	maxOwnerRequests      = 64 // at once, beside streams
	maxOwnerBytesInFlight = maxBytesInFlight / 4
	placesPerOwnersPlace  = 8
	// writeBytes is charged for a write beside its body, since even an empty one is stored.
	writeBytes = 1 << 10
)

var errRateLimited = define(http.StatusTooManyRequests, "rate_limited", "an end user is at one of their quotas").retryable()

// quotas are the counts for [Quotas].
type quotas struct {
	turns, sessions, uploads  *quota.Rate
	tokens                    *quota.Rate // nil if there is no limit
	streams, requests, memory *quota.Share
	places                    map[*budget]*quota.Share // read only while routes are registered
}

func (h *Handler) setUpQuotas() error {
	const day = 24 * time.Hour
	limits := h.opts.Quotas
	if min(limits.TurnsPerMinute, limits.SessionsPerMinute, limits.Streams) < 0 || min(limits.TokensPerDay, limits.UploadBytesPerDay) < 0 {
		return errors.New("a quota cannot be negative")
	}
	h.quotas = quotas{
		turns:    quota.NewRate(int64(cmp.Or(limits.TurnsPerMinute, 60)), time.Minute),
		sessions: quota.NewRate(int64(cmp.Or(limits.SessionsPerMinute, 60)), time.Minute),
		uploads:  quota.NewRate(cmp.Or(limits.UploadBytesPerDay, 1<<30), day),
		streams:  quota.NewShare(int64(cmp.Or(limits.Streams, 32))),
		requests: quota.NewShare(maxOwnerRequests),
		memory:   quota.NewShare(maxOwnerBytesInFlight),
		places:   map[*budget]*quota.Share{},
	}
	if limits.TokensPerDay == 0 || h.rig == nil {
		return nil
	}
	counter, counts := h.registryExtras.(interface {
		OnUsage(func(owner string, usage event.Usage))
	})
	if !counts {
		return errors.New("a quota of tokens needs a registry to count them")
	}
	tokens := quota.NewRate(limits.TokensPerDay, day)
	h.quotas.tokens = tokens
	counter.OnUsage(func(owner string, u event.Usage) { tokens.Add(owner, int64(turns.Tokens(u))) })
	return nil
}

// shareOut returns the step that holds an end user's request to their part of a route.
func (h *Handler) shareOut(rt *route) func(*call) error {
	open, refusal := h.quotas.requests, "you have too many requests open"
	if rt.isStream() {
		open, refusal = h.quotas.streams, "you have too many streams open"
	}
	var places *quota.Share
	if rt.places != nil {
		if h.quotas.places[rt.places] == nil { // Routes can have a budget in common.
			h.quotas.places[rt.places] = quota.NewShare(max(rt.places.left.Load()/placesPerOwnersPlace, 1))
		}
		places = h.quotas.places[rt.places]
	}
	return func(c *call) error {
		if err := c.holdShare(open, 1, refusal); err != nil || places == nil {
			return err
		}
		return c.holdShare(places, 1, "you have too many requests of this kind open")
	}
}

// holdShare takes n of an end user's share until the call ends.
func (c *call) holdShare(share *quota.Share, n int64, refusal string) error {
	if !c.caller.EndUser {
		return nil
	}
	owner := c.caller.Owner
	if !share.Take(owner, n) {
		return errRateLimited.saying(refusal)
	}
	c.cleanUps = append(c.cleanUps, func() { share.Give(owner, n) })
	return nil
}

// charge takes n of an end user's rate, and gives it back if the call fails.
func (c *call) charge(rate *quota.Rate, n int64, refusal string) error {
	if !c.caller.EndUser {
		return nil
	}
	owner := c.caller.Owner
	if wait := rate.Take(owner, n); wait > 0 {
		c.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return c.refuseUnlessRepeat(errRateLimited.saying(refusal))
	}
	c.cleanUps = append(c.cleanUps, func() {
		if c.status >= http.StatusBadRequest && !c.hasStored {
			rate.Add(owner, -n)
		}
	})
	return nil
}

// refuseUnlessRepeat leaves the refusal of a keyed request to the registry, which answers a repeat before it asks whether it may write.
func (c *call) refuseUnlessRepeat(refusal error) error {
	if !c.mayRepeat {
		return refusal
	}
	c.request = c.request.WithContext(context.WithValue(c.request.Context(), credential.Key{}, func() error { return refusal }))
	return nil
}
