// Package remote is an agent that runs elsewhere, behind a route that speaks the AI SDK's protocol or AG-UI.
//
// It guarantees that:
//   - a request that may have reached the remote is never sent again;
//   - a stream is read to its end whoever watches, and what came before a failure is kept;
//   - all of a step's answers go in one request, also after a restart;
//   - the headers go to the configured URL alone, and neither they nor the URL reach an event or the log.
package remote

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/turnlog/turnlog/agent/internal/endpoint"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Protocol is what a remote agent speaks.
type Protocol string

// The protocols.
const (
	AISDK Protocol = "ai-sdk" // the AI SDK's UI message stream
	AGUI  Protocol = "ag-ui"
)

// Options configure an [Agent]. Protocol and URL are required.
type Options struct {
	Protocol Protocol
	// URL is the route that the protocol's own client would post to.
	URL string
	// Headers go with each request.
	Headers map[string]string

	// ConnectTimeout is how long to keep trying a remote that takes no connection, 15 seconds by default.
	ConnectTimeout time.Duration
	// StallTimeout is how long it may send no event, 5 minutes by default.
	StallTimeout time.Duration
	// StreamTimeout is how long it may take over one request, an hour by default.
	StreamTimeout time.Duration
	// MaxRequestBytes is where a request's oldest files and turns are left out, 32 MiB by default.
	MaxRequestBytes int
}

// Agent is a remote agent. It keeps nothing about a session between turns.
type Agent struct {
	opts    Options
	dialect dialect.Dialect
	url     *url.URL
	header  http.Header
	client  http.Client
}

// New returns an agent. It connects to nothing until a turn runs. Its errors quote neither the URL nor a header.
func New(opts Options) (*Agent, error) {
	opts.ConnectTimeout = cmp.Or(opts.ConnectTimeout, 15*time.Second)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, 5*time.Minute)
	opts.StreamTimeout = cmp.Or(opts.StreamTimeout, time.Hour)
	opts.MaxRequestBytes = cmp.Or(opts.MaxRequestBytes, 32<<20)

	address, isHTTP := endpoint.Parse(opts.URL)
	a := &Agent{opts: opts, dialect: dialects[opts.Protocol], url: address, header: endpoint.Header()}
	switch {
	case !isHTTP:
		return nil, errors.New("the remote agent's URL must start with http:// or https://")
	case a.dialect == nil:
		return nil, errors.New("the remote agent's protocol must be ai-sdk or ag-ui")
	case min(opts.ConnectTimeout, opts.StallTimeout, opts.StreamTimeout) < 0 || opts.MaxRequestBytes < 0:
		return nil, errors.New("the remote agent's limits cannot be negative")
	}
	for name, value := range opts.Headers {
		a.header.Set(name, value)
	}
	transport := endpoint.Transport()
	transport.DialContext, transport.TLSHandshakeTimeout = (&net.Dialer{Timeout: opts.ConnectTimeout}).DialContext, opts.ConnectTimeout
	// A remote may close an idle connection just as it is used, and nobody could then tell whether it had the request.
	transport.DisableKeepAlives = true
	transport.DisableCompression = true // Middleware that compresses a stream tends to hold it back.
	a.client = http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return a, nil
}

// IsRemote has the extra fields of a request stored for the agent. It is for the registry.
func (*Agent) IsRemote() {}

// Accepts takes whatever a user can send: the remote decides what it can use.
func (*Agent) Accepts(block event.Block) bool { return block.Type.FromUser() }

// Delivers lets input that has not left yet wait through a restart. It is for the registry.
func (*Agent) Delivers() {}

// Offers lists the settings that a session may have. It is for the registry.
func (*Agent) Offers() []turns.Offer { return []turns.Offer{{Name: "tools"}} }

// CheckSettings refuses nothing, as the remote's own tools are not known. It is for the registry.
func (*Agent) CheckSettings(event.Settings) *turns.SettingError { return nil }
