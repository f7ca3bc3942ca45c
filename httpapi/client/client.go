// Package client is a Go client for a Turnlog server.
//
// Its streams reconnect and resume by themselves, and give each enduring event
// once, in order. With [Options.RetryFor] a request outlasts a lost reply or a
// restart, and still takes effect once.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

const keyHeader = "Idempotency-Key"

// Options configure a client. The zero value sends no token and repeats no request.
type Options struct {
	Token string
	// HTTP makes the requests. It must have no Timeout, which would cut streams.
	HTTP *http.Client
	// RetryFor is how long a request that is safe to repeat is tried again after a
	// passing failure. Requests that change a session then get an idempotency key of their own.
	RetryFor time.Duration
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	base  string
	opts  Options
	owner *string // nil unless the client is bound to one
	// reached is set by the first connection. Until then a failure is more likely
	// a wrong address than an outage, so it is reported instead of waited out.
	reached atomic.Bool
}

// New returns a client of the server at baseURL, such as "http://127.0.0.1:8080".
func New(baseURL string, opts Options) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the server's URL must look like http://HOST:PORT or https://HOST/PATH")
	}
	opts.HTTP = cmp.Or(opts.HTTP, &http.Client{
		// Following a redirect would turn a POST into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	return &Client{base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), opts: opts}, nil
}

// For returns a client that acts for one end user: it makes sessions that are theirs, and finds no others.
// The server refuses an empty owner, so a missing id never widens what a request reaches.
func (c *Client) For(owner string) *Client {
	bound := &Client{base: c.base, opts: c.opts, owner: &owner}
	bound.reached.Store(c.reached.Load())
	return bound
}

// identify sets the headers that say who is asking.
func (c *Client) identify(set func(header, value string)) {
	if c.opts.Token != "" {
		set("Authorization", "Bearer "+c.opts.Token)
	}
	if c.owner != nil {
		set("Turnlog-Owner", url.PathEscape(*c.owner))
	}
}

// RequestOption adjusts one request.
type RequestOption func(http.Header)

// IdempotencyKey makes a request take effect once, however often it is sent in 24 hours.
func IdempotencyKey(key string) RequestOption {
	return func(h http.Header) { h.Set(keyHeader, key) }
}

// once gives a request a key if it may be repeated. A key among opts wins.
func (c *Client) once(opts []RequestOption) []RequestOption {
	if c.opts.RetryFor == 0 {
		return opts
	}
	return append([]RequestOption{IdempotencyKey(uuid.NewString())}, opts...)
}

// Do calls any JSON route. It sends in and decodes the reply into out; either may
// be nil. A refusal is an [*Error]. Only a GET or a request with a key is repeated.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...RequestOption) error {
	header := http.Header{}
	for _, opt := range opts {
		opt(header)
	}
	var body []byte
	if in != nil {
		var err error
		if body, err = event.Marshal(in); err != nil {
			return err
		}
		header.Set("Content-Type", "application/json")
	}
	attempt := func() error { return c.exchange(ctx, method, path, header, body, out) }
	if method != http.MethodGet && header.Get(keyHeader) == "" {
		return attempt()
	}
	return c.retry(ctx, attempt)
}

func (c *Client) exchange(ctx context.Context, method, path string, header http.Header, body []byte, out any) error {
	resp, err := c.send(ctx, method, path, header, bytes.NewReader(body))
	if err != nil {
		return err
	}
	return decode(resp, out)
}

// send returns a successful reply, whose body the caller must close.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(c.traced(ctx), method, c.base+path, body)
	if err != nil {
		return nil, err
	}
	req.Header = header.Clone()
	c.identify(req.Header.Set)
	resp, err := c.opts.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	return resp, refusal(resp)
}

func (c *Client) traced(ctx context.Context) context.Context {
	if c.reached.Load() {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.reached.Store(true) }})
}

func decode(resp *http.Response, out any) error {
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil || out == nil {
		return err
	}
	if err := json.Unmarshal(data, out); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

func get[T any](ctx context.Context, c *Client, path string) (out T, err error) {
	err = c.Do(ctx, http.MethodGet, path, nil, &out)
	return out, err
}
