//go:build e2e

package e2e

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
	modelRequest struct {
		Model, Key, Refused string
		Tools               []string
		Messages            []struct {
			Role, Text, Reasoning string
			Calls                 []modelCall
		}
	}
	modelReply struct {
		Text  string
		Calls []modelCall
	}
	modelCall struct{ Name, Arguments string }
)

// fakeModel is the scripted model, running as a program.
type fakeModel struct {
	URL string // http://127.0.0.1:PORT; OpenAI clients add /v1
}

// startModel runs the model until the test ends. Where script is nil or returns nil, it follows fakemodel.Obey.
func startModel(t *testing.T, script func(modelRequest) *modelReply) fakeModel {
	t.Helper()
	program, err := harness.Build("./agent/internal/fakemodel/cmd")
	harness.Must(t, err)
	cmd := harness.Command(program)
	if script != nil {
		callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var req modelRequest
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
	return fakeModel{URL: strings.TrimSpace(url)}
}

// requests returns what the model has been asked, oldest first.
func (m fakeModel) requests(t *testing.T) (requests []modelRequest) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(m.URL + "/requests")
	harness.Must(t, err)
	defer resp.Body.Close()
	harness.Must(t, json.NewDecoder(resp.Body).Decode(&requests))
	return requests
}
