//go:build e2e

// Package scripted runs the scripted model of agent/internal/fakemodel as a program.
package scripted

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// These mirror the JSON of agent/internal/fakemodel, which cannot be imported from here.
type (
	// Request is what the model was asked.
	Request struct {
		Model, Key, Refused string
		Tools               []string
		Messages            []struct {
			Role, Text, Reasoning string
			Calls                 []Call
			Images                []string
		}
	}
	// Reply is one answer.
	Reply struct {
		Text  string
		Calls []Call
	}
	// Call is a tool call.
	Call struct{ Name, Arguments string }
)

// Model is the scripted model, running as a program.
type Model struct {
	URL string // http://127.0.0.1:PORT; OpenAI clients add /v1
}

// Start runs the model until the test ends. Where script is nil or returns nil, it follows fakemodel.Obey.
func Start(t *testing.T, script func(Request) *Reply) Model {
	t.Helper()
	program, err := harness.Build("./agent/internal/fakemodel/cmd")
	harness.Must(t, err)
	cmd := harness.Command(program)
	if script != nil {
		callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var req Request
			if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
				return
			}
			if reply := script(req); reply != nil {
				_ = json.NewEncoder(w).Encode(reply)
			} else {
				w.WriteHeader(http.StatusNoContent)
			}
		}))
		t.Cleanup(callback.Close)
		cmd.Args = append(cmd.Args, "-callback", callback.URL)
	}
	stdout, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	harness.Must(t, err)
	return Model{URL: strings.TrimSpace(url)}
}

// Requests returns what the model has been asked, oldest first.
func (m Model) Requests(t *testing.T) (requests []Request) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(m.URL + "/requests")
	harness.Must(t, err)
	defer resp.Body.Close()
	harness.Must(t, json.NewDecoder(resp.Body).Decode(&requests))
	return requests
}
