package httpapi

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/registry"
)

// unmatched is the route of a request that was answered before or without finding one.
const unmatched = "unmatched"

// call is one request on its way through the handler, and the writer of its reply.
type call struct {
	http.ResponseWriter
	handler     *Handler
	request     *http.Request
	id          string
	route       string
	status      int      // 0 until the reply has begun
	held        int64    // bytes of the handler's memory budget
	heldOfShare int64    // and of an end user's share of that
	cleanUps    []func() // run when the call ends, the last first

	caller   Caller
	metadata map[string]string // that the caller's JWT gives to new sessions
	agent    registry.Agent    // for an end user, the session's agent, unless it is not for them

	session   uuid.UUID  // the path's {sid}
	query     url.Values // nil if there is none
	mayRepeat bool       // it has an idempotency key and a JSON body
	hasStored bool       // something of its own stays even if it fails, so its charges stand
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{ResponseWriter: w, handler: h, request: r, id: newRequestID(), route: unmatched}
	w.Header()["X-Request-Id"] = []string{c.id}
	defer c.finish(time.Now())

	switch preflight, err := h.guard.check(w.Header(), r); {
	case err != nil:
		c.fail(err)
	case preflight:
		_ = c.noContent()
	default:
		h.mux.ServeHTTP(c, forMux(r))
	}
}

func newRequestID() string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

// finish is deferred. A panic after the reply has begun cuts the connection, so that half a reply never looks whole.
func (c *call) finish(start time.Time) {
	panicked, begun := recover(), c.status != 0
	aborted := panicked == any(http.ErrAbortHandler)
	if panicked != nil && !aborted {
		c.fail(fmt.Errorf("panic: %v\n%s", panicked, debug.Stack()))
	}
	c.release()
	for _, cleanUp := range slices.Backward(c.cleanUps) {
		cleanUp()
	}

	status, took := cmp.Or(c.status, http.StatusOK), time.Since(start)
	if observe := c.handler.opts.Observe; observe != nil {
		observe(c.route, status, took)
	}
	c.log(zerolog.DebugLevel).Int("status", status).Dur("took", took).Msg("request")
	if aborted || (panicked != nil && begun) {
		panic(http.ErrAbortHandler)
	}
}

// fail logs err and, unless the reply has begun, answers with its envelope.
func (c *call) fail(err error) {
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(c.checkCredential(), err)
	}
	f, level := failureOf(err), zerolog.InfoLevel
	if f.status >= http.StatusInternalServerError && !errors.Is(err, context.Canceled) { // A client may leave.
		level = zerolog.ErrorLevel
	}
	c.log(level).Int("status", cmp.Or(c.status, f.status)).Str("code", f.Code).Err(err).Msg("request failed")
	if c.status != 0 {
		return
	}
	c.Header().Del("Content-Disposition")
	if f.Retryable && c.Header().Get("Retry-After") == "" {
		c.Header().Set("Retry-After", "1")
	}
	if f.status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	if r := c.request; r.ProtoMajor == 1 && (r.ContentLength < 0 || r.ContentLength > smallBytes) {
		c.Header().Set("Connection", "close") // Otherwise the server waits for more of the body before it replies.
		defer c.discardBody()
	}
	_ = c.reply(f.status, c.envelope(f)) // An envelope is small and always encodes.
}

// log names the route and not the URL, into which a client may have put anything.
func (c *call) log(level zerolog.Level) *zerolog.Event {
	line := c.handler.opts.Log.WithLevel(level)
	if !line.Enabled() {
		return line
	}
	line = line.Str("request_id", c.id).Str("route", c.route)
	if c.session != uuid.Nil {
		line = line.Stringer("session_id", c.session)
	}
	if c.caller.Name != "" {
		line = line.Str("caller", c.caller.Name)
	}
	return line
}

func (c *call) WriteHeader(status int) {
	c.status = cmp.Or(c.status, status)
	c.ResponseWriter.WriteHeader(status)
}

func (c *call) Write(p []byte) (int, error) {
	c.status = cmp.Or(c.status, http.StatusOK)
	return c.ResponseWriter.Write(p)
}

// Unwrap is for [http.ResponseController].
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// FlushError is for [http.ResponseController], which would otherwise settle for Flush.
func (c *call) FlushError() error {
	c.status = cmp.Or(c.status, http.StatusOK)
	return http.NewResponseController(c.ResponseWriter).Flush()
}

// Flush is for mounted handlers that look for an [http.Flusher].
func (c *call) Flush() { _ = c.FlushError() }

// hold raises the call's share of the memory budget to total bytes, until the call ends or releases it.
func (c *call) hold(total int) error {
	if more := int64(total) - c.held; more > 0 {
		share := c.handler.quotas.memory
		if c.caller.EndUser && !share.Take(c.caller.Owner, more) {
			return errRateLimited.saying("your open requests hold too many bytes")
		}
		if c.caller.EndUser {
			c.heldOfShare += more
		}
		if !c.handler.memory.take(more) {
			return errOverloaded
		}
		c.held += more
	}
	return nil
}

func (c *call) release() {
	c.handler.memory.give(c.held)
	if c.heldOfShare > 0 {
		c.handler.quotas.memory.Give(c.caller.Owner, c.heldOfShare)
	}
	c.held, c.heldOfShare = 0, 0
}

// budget is a limit that refuses instead of making anyone wait.
type budget struct {
	left atomic.Int64
}

func (b *budget) take(n int64) bool {
	if b.left.Add(-n) < 0 {
		b.left.Add(n)
		return false
	}
	return true
}

func (b *budget) give(n int64) {
	if n != 0 {
		b.left.Add(n)
	}
}
