//go:build e2e

package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// provider answers each request with the next of its streams, or else the last.
// A stream is a file with an event to a line.
type provider struct {
	*httptest.Server

	mu       sync.Mutex
	requests []request
}

type request struct {
	envelope map[string]string // the path, and the headers that the APIs demand
	body     []byte
}

func startProvider(t *testing.T, streams ...string) *provider {
	p := new(provider)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := p.record(r)
		events, err := os.ReadFile(filepath.Join("testdata", streams[min(n, len(streams)-1)]+".jsonl"))
		if err != nil {
			t.Error(err)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for data := range bytes.Lines(events) {
			var named struct{ Type string }
			if json.Unmarshal(data, &named) == nil && named.Type != "" {
				fmt.Fprintf(w, "event: %s\n", named.Type)
			}
			fmt.Fprintf(w, "data: %s\n", data)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

// record keeps a request, and returns how many came before it.
func (p *provider) record(r *http.Request) int {
	body, _ := io.ReadAll(r.Body) // A short one fails to decode.
	envelope := map[string]string{"path": r.Method + " " + r.URL.RequestURI()}
	for _, name := range []string{"Content-Type", "Authorization", "X-Api-Key", "Anthropic-Version"} {
		envelope[name] = r.Header.Get(name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request{envelope, body})
	return len(p.requests) - 1
}

func (p *provider) received() []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}
