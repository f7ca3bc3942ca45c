// Package httpapi serves sessions over HTTP. docs/api.md describes the routes.
// To embed the whole server, use Open in the module's root package.
//
// It guarantees that:
//   - a request is authenticated, then validated, and only then reaches the [Rig] or the [Reader];
//   - a write whose credential ends before its session takes it up has no effect;
//   - every failure is one JSON envelope, whose cause goes to the log and never into the body;
//   - to a caller who is bound to an owner, another's session is like one that does not exist;
//   - a web page of another origin cannot write, with or without authentication;
//   - the bytes that requests hold in memory have a bound, however slow their clients are.
package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/httpapi/internal/jwts"
	"github.com/turnlog/turnlog/httpapi/internal/tokens"
	"github.com/turnlog/turnlog/internal/search"
	"github.com/turnlog/turnlog/internal/webhook"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

// Options configure a handler. The zero value serves loopback hosts, with no authentication.
type Options struct {
	// Token turns authentication on, with this secret as the owner's bearer token.
	// It brings the cookie login and, with a Journal, named tokens.
	Token string
	// Authenticator turns authentication on, in place of Token.
	Authenticator Authenticator
	// JWT lets end users in by tokens that the application or its identity provider signs. It needs Token.
	JWT JWTOptions
	// Quotas limit each end user.
	Quotas Quotas
	// AllowedHosts are the names, beside loopback, that Host may have while authentication is off.
	AllowedHosts []string
	// AllowedOrigins, such as "https://app.example", may use the API from a browser.
	AllowedOrigins []string

	// MaxBodyBytes limits a JSON body. It is 1 MiB by default, and 10 MiB at most.
	MaxBodyBytes int64
	// MaxFileBytes limits an uploaded file. It is 32 MiB by default, and 256 MiB at most.
	MaxFileBytes int64

	// Journal brings backups and named tokens, and decides /readyz.
	Journal *journal.Journal
	// Hub brings /v1/changes, and a read-only handler's streams.
	Hub *sse.Hub
	// Search brings /v1/search. Its type is internal: Open in the module's root package sets it.
	Search *search.Index

	// Webhooks are what /v1/webhooks shows. The root package sets it: its type is internal, and may change in any release.
	Webhooks *webhook.Set

	// Console gets the GET requests that match no route. It needs no authentication.
	Console http.Handler
	// Metrics is served at /metrics, to callers who may read.
	Metrics http.Handler
	// Relay is served under /relay/v1/, behind the Host and origin checks. It
	// authenticates for itself, and learns of the owner from [CallerOf].
	Relay http.Handler
	// RelayOpenAPI is an OpenAPI document whose paths and components join /openapi.json.
	RelayOpenAPI []byte

	// Observe is told of each finished request. A route is a pattern such as
	// "GET /v1/sessions/{sid}/status", so there are few of them.
	Observe func(route string, status int, took time.Duration)
	Log     zerolog.Logger
}

const (
	defaultBodyBytes = 1 << 20
	largestBodyBytes = 10 << 20
	largestFileBytes = 256 << 20
)

// Handler is the HTTP API. It has no goroutine of its own.
type Handler struct {
	backend
	opts Options

	mux       *http.ServeMux
	guard     *guard
	tokens    *tokens.Store  // nil without Options.Token
	jwts      *jwts.Verifier // nil without Options.JWT
	quotas    quotas
	justEnded time.Duration          // tests shrink it
	document  func() ([]byte, error) // /openapi.json, made when it is first asked for

	memory                                       budget // the bytes of large bodies and replies in flight
	watches, downloads, imports                  budget // the requests in flight
	gateLists, inputLists, turnLists, renderings buildSlots
	searches                                     buildSlots
}

// NewHandler returns the handler of every route. An error is a mistake in its arguments.
func NewHandler(b Backend, opts Options) (*Handler, error) {
	if b.Reader == nil || (b.Rig != nil && b.Registry == nil) {
		return nil, errors.New("a backend needs a Reader, and with a Rig also a Registry")
	}
	sessions := backend{rig: b.Rig, reader: b.Reads, readerExtras: b.Reader, plainReader: b.Reader}
	if b.Reads == nil {
		sessions.reader = b.Reader
	}
	if b.Registry != nil {
		sessions.registryExtras = b.Registry
		if b.Rig == nil {
			sessions.rig = b.Registry
		}
	}
	return newHandler(sessions, opts)
}

// New is [NewHandler] for a rig and a reader that stand alone. Turnlog's own routes need more methods than
// [Rig] and [Reader] have: those of a *registry.Registry and a [*reader.Reader], or of a type that embeds one.
// If rig or sessions lacks them, New logs a warning and those routes answer 501 not_implemented.
//
// Deprecated: Use [NewHandler], whose routes do not depend on the types that it is given.
func New(rig Rig, sessions Reader, opts Options) (*Handler, error) {
	b := backend{rig: rig, reader: sessions}
	b.registryExtras, _ = rig.(registryExtras)
	b.readerExtras, _ = sessions.(readerExtras)
	b.plainReader, _ = sessions.(*reader.Reader)
	if (rig != nil && b.registryExtras == nil) || (sessions != nil && b.readerExtras == nil) {
		opts.Log.Warn().Msg("some routes will answer 501, as the rig or the reader has only the protocol's methods; " +
			"to wrap a registry or a reader, use httpapi.NewHandler")
	}
	return newHandler(b, opts)
}

func newHandler(b backend, opts Options) (*Handler, error) {
	opts.MaxBodyBytes = cmp.Or(opts.MaxBodyBytes, defaultBodyBytes)
	if opts.MaxBodyBytes < 0 || opts.MaxBodyBytes > largestBodyBytes {
		return nil, fmt.Errorf("the limit on a body must be from 1 to %d bytes", largestBodyBytes)
	}
	if opts.MaxFileBytes < 0 || opts.MaxFileBytes > largestFileBytes {
		return nil, fmt.Errorf("the limit on a file must be from 1 to %d bytes", largestFileBytes)
	}
	h := &Handler{backend: b, opts: opts, mux: http.NewServeMux(), justEnded: justEnded}
	for _, slots := range []*buildSlots{&h.gateLists, &h.inputLists, &h.turnLists, &h.renderings, &h.searches} {
		*slots = make(buildSlots, maxBuildSlots)
	}
	h.memory.left.Store(maxBytesInFlight)
	h.watches.left.Store(maxChangeStreams)
	h.downloads.left.Store(maxDownloads)
	h.imports.left.Store(maxImports)

	err := cmp.Or(h.setUpTokens(), h.setUpJWTs(), h.setUpQuotas())
	if err != nil {
		return nil, err
	}
	if h.guard, err = newGuard(h.opts); err != nil {
		return nil, err
	}
	if opts.RelayOpenAPI != nil && !json.Valid(opts.RelayOpenAPI) {
		return nil, errors.New("the relay's OpenAPI document is not JSON")
	}
	h.document = sync.OnceValues(func() ([]byte, error) { return describeAPI(h.routes(), opts.RelayOpenAPI) })
	h.register()
	return h, nil
}

// NewReadOnly returns a handler that needs no live sessions. Routes that would write answer 403 read_only.
func NewReadOnly(sessions Reader, opts Options) (*Handler, error) { return New(nil, sessions, opts) }
