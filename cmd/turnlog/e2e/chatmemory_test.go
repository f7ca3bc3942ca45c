//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal/event"
)

func TestChatsWithManyImagesFitInAGibibyte(t *testing.T) {
	const chats, turns, imageBytes, maxRequestBytes = 12, 24, 700_000, 8 << 20
	var newest atomic.Pointer[[]byte] // how the latest image begins
	var requests, largest atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body := make([]byte, req.ContentLength)
		if _, err := io.ReadFull(req.Body, body); err != nil || len(body) > maxRequestBytes || !bytes.Contains(body, *newest.Load()) {
			t.Errorf("a request of %d bytes is too large, or lacks its turn's image: %v", len(body), err)
		}
		requests.Add(1)
		largest.Store(max(largest.Load(), req.ContentLength))
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"A cat."},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(model.Close)
	s := harness.Start(t, harness.Options{
		Wrap: []string{harness.Program(t, "prlimit"), fmt.Sprint("--data=", 1<<30)},
		Args: writeAgentConfig(t, t.TempDir(), fmt.Sprintf("[agents.a]\nkind = 'chat'\nurl = %q\nmodel = 'm'\ncontext_tokens = 128000\n", model.URL)),
	})

	var sessions []modelSession
	for range chats {
		sessions = append(sessions, newModelSession(t, s, ""))
	}
	random, photo := rand.NewChaCha8([32]byte{}), make([]byte, imageBytes)
	for range turns {
		_, _ = random.Read(photo)
		newest.Store(new(base64.StdEncoding.AppendEncode(nil, photo[:30])))
		image := event.Block{Type: event.ImageBlock, MediaType: "image/jpeg", Source: event.ImageSource{Data: photo}}
		for _, session := range sessions {
			session.post("/input", map[string]any{"blocks": []event.Block{event.Text("What is this?"), image}})
		}
		for _, session := range sessions {
			harness.Eventually(t, "the turn's end", func() bool {
				var status struct{ State string }
				harness.Must(t, s.Call(http.MethodGet, session.path+"/status", nil, &status))
				if status.State == "failed" {
					t.Fatalf("a turn failed: %s", s.Log())
				}
				return status.State == "idle"
			})
		}
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	harness.Must(t, err)
	t.Logf("the largest request had %d bytes; %s", largest.Load(), regexp.MustCompile(`(VmData|RssAnon):.*`).FindAll(status, -1))
	if requests.Load() != chats*turns || largest.Load() < maxRequestBytes/2 {
		t.Errorf("got %d requests, want one a turn, with earlier images too", requests.Load())
	}
}
