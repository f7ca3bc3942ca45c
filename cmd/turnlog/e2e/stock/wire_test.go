//go:build e2e && linux

package stock

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// wire is a proxy that can be cut. What passed through it is shown if the test fails, or with WIRE=1.
type wire struct {
	*httptest.Server

	begun, ended atomic.Int32 // replies

	mu      sync.Mutex
	traffic bytes.Buffer
	headers []http.Header // of the requests
}

func startWire(t *testing.T, name, to string) *wire {
	target, err := url.Parse(to)
	harness.Must(t, err)
	w := new(wire)
	w.Server = httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
			w.mu.Lock()
			w.headers = append(w.headers, r.In.Header.Clone())
			w.mu.Unlock()
			fmt.Fprintf(w, "\n>>> %s %s\n", r.In.Method, r.In.URL)
			if r.Out.Body != nil { // Read at once, since the reply's start would close it under the transport.
				body, _ := io.ReadAll(io.TeeReader(r.Out.Body, w))
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			fmt.Fprintf(w, "\n<<< %s\n", resp.Status)
			resp.Body = tapped{io.TeeReader(resp.Body, w), resp.Body, w}
			w.begun.Add(1)
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(w, "!!! ", 0),
	})
	t.Cleanup(func() {
		w.cut()
		w.Close()
		if t.Failed() || os.Getenv("WIRE") != "" {
			t.Logf("the wire of %s:%s", name, bytes.ReplaceAll(w.traffic.Bytes(), []byte("\n\n"), []byte("\n")))
		}
	})
	return w
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.traffic.Write(p)
}

// tapped is the body of a reply on a wire.
type tapped struct {
	io.Reader
	body io.Closer
	wire *wire
}

func (t tapped) Close() error {
	t.wire.ended.Add(1)
	return t.body.Close()
}

// cut drops the open connections, as a network does.
func (w *wire) cut() { w.CloseClientConnections() }

// requests returns the headers of each request so far.
func (w *wire) requests() []http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.headers)
}
