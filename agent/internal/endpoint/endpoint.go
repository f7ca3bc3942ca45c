// Package endpoint has what the clients of model servers and of remote agents share.
package endpoint

import (
	"errors"
	"net/http"
	"net/url"
)

// Parse reads a URL, and reports whether it is one of HTTP or HTTPS.
func Parse(text string) (u *url.URL, isHTTP bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Transport returns one for streams. Each holds its buffers for as long as it lasts, and a token needs little.
func Transport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, ReadBufferSize: 1 << 10, WriteBufferSize: 1 << 10}
}

// Header returns the headers of a request that sends JSON and asks for a stream.
func Header() http.Header {
	return http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"turnlog"}}
}

// WithoutURL keeps the URL, which may hold a credential, out of a request's error.
func WithoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
