package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnlog/turnlog/agent/internal/endpoint"
)

const (
	maxErrorBytes = 64 << 10
	maxRedirects  = 10
	usageWait     = 5 * time.Second        // for the usage, once the answer is whole
	closeWait     = 100 * time.Millisecond // for the body's end, without which the connection cannot be used again
)

// Options configure a [Client].
type Options struct {
	API        string // chat, responses or anthropic
	URL        string // the API's base, with any query
	Model, Key string
	Headers    map[string]string

	Temperature *float64
	MaxTokens   int // the Anthropic API needs it
	Effort      string
	Extra       map[string]any // laid over each request

	Transport http.RoundTripper
}

// Client asks one model. It is safe for concurrent use.
type Client struct {
	opts     Options
	protocol protocol
	url      *url.URL
	header   http.Header
	http     http.Client
}

// New checks opts. Its errors quote neither the URL nor a header's value.
func New(opts Options) (*Client, error) {
	c := &Client{opts: opts, protocol: protocols[opts.API], header: endpoint.Header()}
	base, isHTTP := endpoint.Parse(opts.URL)
	switch {
	case !isHTTP:
		return nil, errors.New("the model's URL must start with http:// or https://")
	case opts.Model == "":
		return nil, errors.New("the model needs a name")
	case c.protocol == nil:
		return nil, errors.New("the model's API must be chat, responses or anthropic")
	}
	for _, key := range []string{"model", "messages", "input", "tools", "stream"} {
		if _, isSet := opts.Extra[key]; isSet {
			return nil, fmt.Errorf("the extra fields cannot hold %q, which Turnlog writes itself", key)
		}
	}
	if _, err := json.Marshal([]any{opts.Extra, opts.Temperature}); err != nil {
		return nil, fmt.Errorf("the temperature or an extra field cannot be sent: %w", err)
	}

	c.url = c.protocol.address(base, opts.Key, c.header)
	for name, value := range opts.Headers {
		c.header.Set(name, value)
	}
	c.http = http.Client{Transport: opts.Transport, CheckRedirect: c.redirect}
	return c, nil
}

// With returns a client of the same server that asks with other options.
func (c *Client) With(model string, temperature *float64, maxTokens int, effort string) *Client {
	other := *c
	other.opts.Model, other.opts.Temperature, other.opts.MaxTokens, other.opts.Effort = model, temperature, maxTokens, effort
	return &other
}

// below returns base with path at its end, where it may be already.
func below(base *url.URL, path string) *url.URL {
	if base = base.JoinPath(); !strings.HasSuffix(strings.TrimRight(base.Path, "/"), path) {
		base = base.JoinPath(path)
	}
	base.Path = "/" + strings.Trim(base.Path, "/")
	return base
}

func setBearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

// redirect keeps the headers, any of which may be a key, from other hosts.
func (c *Client) redirect(req *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	upgraded := c.url.Scheme == "http" && req.URL.Scheme == "https" && req.URL.Hostname() == c.url.Hostname()
	if !upgraded && (req.URL.Host != c.url.Host || req.URL.Scheme != c.url.Scheme) {
		req.Header = http.Header{"Content-Type": {"application/json"}}
	}
	return nil
}

// Settings names the options that no mend takes away: max_tokens, and extra.KEY for each extra field.
func (c *Client) Settings() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(c.opts.Extra)) {
		names = append(names, "extra."+key)
	}
	if c.opts.MaxTokens > 0 {
		names = append(names, "max_tokens")
	}
	return names
}

// Encode spells req for the server. It may change req's messages.
func (c *Client) Encode(req Request) (*Body, error) {
	opts, req := mended(c.opts, req)
	body := &Body{}
	all := c.protocol.request(opts, req, body)
	setIf(all, "temperature", opts.Temperature)
	overlay(all, opts.Extra)
	if len(req.Tools) == 0 { // Servers refuse these without tools.
		delete(all, "tool_choice")
		delete(all, "parallel_tool_calls")
	}
	return body, body.Encode(all)
}

// Send makes one attempt, and streams the answer into out. It calls sent once it has let go of body,
// and gives up when nothing new has come for as long as patience.
// The answer is never nil. The error is ctx's, an [*Error], or that of loading an image.
func (c *Client) Send(parent context.Context, body *Body, sent func(), patience time.Duration, out Output) (*Answer, error) {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(&Error{Kind: Stalled}) })
	defer stall.Stop()

	a := &Answer{out: out, from: c.source()}
	letGo := sync.OnceValue(func() error {
		defer sent()
		return body.Free()
	})
	resp, err := c.post(ctx, body)
	if body.WasRead() { // A server may also begin its response before it has read the request.
		_ = letGo() // It gives the same below.
	}
	if err == nil {
		defer resp.Body.Close()
		err = c.read(resp, a, stall, patience)
	}
	loadErr := letGo()
	stalled, isStalled := errors.AsType[*Error](context.Cause(ctx))
	switch {
	case parent.Err() != nil:
		return a, parent.Err()
	case loadErr != nil:
		return a, loadErr
	case isStalled && !a.ended:
		return a, stalled
	case err != nil:
		return a, err
	}
	if limit := c.opts.MaxTokens; c.opts.API == "responses" && limit > 0 && a.Usage.OutputTokens >= limit {
		a.reason = "max_output_tokens" // llama.cpp calls such a response completed.
	}
	return a, a.close()
}

func (c *Client) post(ctx context.Context, body *Body) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), body.Open())
	if err != nil {
		return nil, unreachable(err)
	}
	req.Header, req.Host, req.ContentLength = c.header.Clone(), c.header.Get("Host"), int64(body.Size)
	req.GetBody = func() (io.ReadCloser, error) { return body.Open(), nil }
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, unreachable(err)
	}
	return resp, nil
}

// read returns nil if the answer came to an end, good or bad.
func (c *Client) read(resp *http.Response, a *Answer, stall *time.Timer, patience time.Duration) error {
	if resp.StatusCode >= http.StatusBadRequest {
		words, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // The status is enough.
		return httpRefusal(resp, words)
	}
	add := c.protocol.reader(a)
	for data, err := range messagesOf(resp) {
		if err == nil {
			a.progress = false
			err = a.add(data, add)
		}
		switch failure, _ := errors.AsType[*Error](err); {
		case a.done && err == nil:
			stall.Reset(closeWait)
			_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBytes)
			return nil
		case a.ended && failure != nil && failure.Kind == Cut:
			return nil // Nothing but the usage can be missing.
		case err != nil:
			return err
		case a.progress && a.ended:
			stall.Reset(min(usageWait, patience))
		case a.progress:
			stall.Reset(patience)
		}
	}
	return nil
}

// source names what makes this client's answers. Only the same source gets their [Kept] data back.
func (c *Client) source() string { return c.opts.API + " " + c.opts.Model }
