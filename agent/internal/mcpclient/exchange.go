package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"sync"
)

const (
	largeAnswerBytes = 1 << 20
	maxLargeAnswers  = 4 // that one server's calls read at once; the others wait
	maxRefusalBytes  = 64 << 10
)

// exchange is the HTTP traffic of one message: a POST, and the GETs that resume its stream.
type exchange struct {
	remote *remote
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	session string     // that the server has named
	refusal *httpError // if the POST got no MCP answer
	size    int        // of the bodies so far
	isLarge bool       // it holds a place in remote.large
}

// httpError is an HTTP response that is not an MCP answer.
type httpError struct {
	status int
	words  string // the server's own
	err    error  // the SDK's, which has any JSON-RPC error that the body held
}

func (e *httpError) Error() string { return fmt.Sprintf("HTTP %d", e.status) }
func (e *httpError) Unwrap() error { return e.err }

func statusOf(err error) int {
	if e, ok := errors.AsType[*httpError](err); ok {
		return e.status
	}
	return 0
}

func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := x.remote.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	var refusal *httpError
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode < http.StatusMultipleChoices && (kind == "application/json" || kind == "text/event-stream") {
		resp.Body = meteredBody{resp.Body, x}
	} else {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // The status says enough.
		resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(body))
		refusal = &httpError{status: resp.StatusCode, words: resp.Header.Get("WWW-Authenticate") + "\n" + string(body)}
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	if req.Method == http.MethodPost || req.Response != nil { // A failed resumption does not mean that the call was refused.
		x.refusal = refusal
	}
	x.session = cmp.Or(resp.Header.Get(sessionHeader), x.session)
	resp.Header.Del(sessionHeader) // or the SDK would end the session along with this exchange
	return resp, nil
}

func (x *exchange) sessionID() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.session
}

// finish ends the traffic, and says what lies behind err.
func (x *exchange) finish(err error) error {
	x.cancel()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.isLarge {
		<-x.remote.large
	}
	switch {
	case err == nil:
		return nil
	case x.size > MaxAnswerBytes:
		return errTooLarge
	case x.refusal != nil:
		x.refusal.err = err
		return x.refusal
	}
	return err
}

// count takes n more bytes of the answer. It waits for a place if they make it a large one.
func (x *exchange) count(n int) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.size += n; x.size > MaxAnswerBytes {
		x.cancel()
	}
	if x.size > largeAnswerBytes && !x.isLarge && x.ctx.Err() == nil {
		select {
		case x.remote.large <- struct{}{}:
			x.isLarge = true
		case <-x.ctx.Done():
		}
	}
	return x.ctx.Err()
}

type meteredBody struct {
	io.ReadCloser
	exchange *exchange
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, cmp.Or(b.exchange.count(n), err)
}
