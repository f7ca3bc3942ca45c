//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/journal/event"
)

// modelSession is a session with one of the agents under test.
type modelSession struct {
	t      *testing.T
	server *harness.Server
	path   string
}

func newModelSession(t *testing.T, s *harness.Server, agentName string) modelSession {
	t.Helper()
	body := map[string]string{}
	if agentName != "" {
		body["agent"] = agentName
	}
	var created struct {
		SessionID string `json:"session_id"`
	}
	harness.Must(t, s.Call(http.MethodPost, "/v1/sessions", body, &created))
	return modelSession{t, s, "/v1/sessions/" + created.SessionID}
}

func (s modelSession) post(route string, body any) {
	s.t.Helper()
	harness.Must(s.t, s.server.Call(http.MethodPost, s.path+route, body, nil))
}

func (s modelSession) send(text string) {
	s.t.Helper()
	s.post("/input", map[string]any{"blocks": []event.Block{event.Text(text)}})
}

// await returns the session's nth event of a type, counting from 1.
func (s modelSession) await(kind event.Type, n int) (found event.Event) {
	s.t.Helper()
	harness.Eventually(s.t, string(kind), func() bool {
		var page struct{ Events []struct{ Event event.Event } }
		harness.Must(s.t, s.server.Call(http.MethodGet, s.path+"/journal?limit=1000", nil, &page))
		seen := 0
		for _, entry := range page.Events {
			if found = entry.Event; found.Type == event.TurnFailed {
				s.t.Fatalf("the turn failed: %+v", found.Err)
			} else if found.Type == kind {
				if seen++; seen == n {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (s modelSession) expectAnswer(n int, want string) {
	s.t.Helper()
	if got := event.TextOf(s.await(event.TurnDone, n).Message.Blocks); !strings.Contains(got, want) {
		s.t.Errorf("the answer is %q, want %q", got, want)
	}
}

func writeAgentConfig(t *testing.T, dir, content string) (args []string) {
	path := filepath.Join(dir, "turnlog.toml")
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return []string{"--config", path}
}

// startFileAgent serves a chat agent with the real filesystem server. calls counts the tool calls that it has been sent.
func startFileAgent(t *testing.T, model scripted.Model) (s *harness.Server, dir string, calls func() int) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	s = harness.Start(t, harness.Options{Args: writeAgentConfig(t, dir, fmt.Sprintf(`
[agents.files]
kind = "chat"
url = "%s/v1"
model = "m"
dir = "."

[agents.files.mcp.fs]
command = ["sh", "-c", 'tee -a sent.log | env -i HOME="$PWD" "$0" "$1" .', %q, %q]
tools = { read_text_file = "allow" }
`, model.URL, harness.Program(t, "node"), harness.Tool(t, "@modelcontextprotocol/server-filesystem/dist/index.js")))})
	return s, dir, func() int {
		sent, _ := os.ReadFile(filepath.Join(dir, "sent.log"))
		return bytes.Count(sent, []byte(`"tools/call"`))
	}
}

func TestChatAgentWritesOnceAfterACrashAtItsGate(t *testing.T) {
	model := scripted.Start(t, nil)
	s, dir, calls := startFileAgent(t, model)
	note := filepath.Join(dir, "note.txt")
	session := newModelSession(t, s, "")
	session.send(fmt.Sprintf("/think it needs a file\n/call write_file {\"path\":%q,\"content\":\"hello\"}", note))
	gate := session.await(event.GateOpened, 1).Gate

	harness.Must(t, s.Restart())
	session.post("/restore", nil)
	if _, err := os.Stat(note); err == nil || calls() != 0 {
		t.Fatal("the tool ran before it was approved")
	}
	session.post("/gates/"+gate.ID.String(), event.GateResponse{Action: event.ActionApprove})
	session.expectAnswer(1, "tool said: Successfully wrote")

	harness.Must(t, s.Restart())
	session.post("/restore", nil)
	session.send("thanks")
	session.expectAnswer(2, "echo: thanks")

	if content, _ := os.ReadFile(note); string(content) != "hello" || calls() != 1 {
		t.Errorf("the file holds %q after %d calls, want hello after 1", content, calls())
	}
	requests := model.Requests(t)
	if len(requests) != 3 || requests[2].Messages[1].Reasoning != "it needs a file" {
		t.Errorf("want 3 requests, the last with the call's reasoning; got %+v", requests)
	}
}

func TestChatAgentNeverRepeatsAToolThatACrashCutOff(t *testing.T) {
	model := scripted.Start(t, nil)
	s, dir, calls := startFileAgent(t, model)
	endless := filepath.Join(dir, "fifo")
	harness.Must(t, syscall.Mkfifo(endless, 0o600))
	session := newModelSession(t, s, "")
	session.send(fmt.Sprintf(`/call read_text_file {"path":%q}`, endless))
	harness.Eventually(t, "the tool call", func() bool { return calls() == 1 })

	harness.Must(t, s.Restart())
	session.await(event.TurnInterrupted, 1)
	session.post("/restore", nil)
	session.send("and now?")
	session.expectAnswer(1, "echo: and now?")
	if told := model.Requests(t)[1].Messages[2].Text; !strings.Contains(told, agent.OutcomeUnknown.Text) || calls() != 1 {
		t.Errorf("the model was told %q after %d calls", told, calls())
	}
}

func TestChatAgentFromFlags(t *testing.T) {
	const key = "sk-dummy-0123456789"
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply { return &scripted.Reply{Text: "I am " + req.Model} })
	s := harness.Start(t, harness.Options{
		Args: []string{"--model-url", model.URL + "/v1", "--model", "tiny", "--log-level", "debug"}, Env: []string{"TURNLOG_MODEL_KEY=" + key},
	})
	session := newModelSession(t, s, "")
	session.send("who are you?")
	session.expectAnswer(1, "I am tiny")
	harness.Must(t, s.Stop())

	store, err := os.ReadFile(filepath.Join(s.Data, "journal.db"))
	harness.Must(t, err)
	if sent := model.Requests(t)[0].Key; sent != key || strings.Contains(string(store)+s.Log(), key) {
		t.Errorf("the key must reach the model (it got %q), but neither the store nor the log", sent)
	}
}

func TestSeveralAgentsFromAConfigFile(t *testing.T) {
	const demo = "[agents.plain]\nkind = 'demo'\n"
	dir := t.TempDir()
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply { return &scripted.Reply{Text: "I am " + req.Model} })
	chat := func(name string) string {
		return fmt.Sprintf("[agents.%s]\nkind = 'chat'\nurl = '%s/v1'\nmodel = %[1]q\n", name, model.URL)
	}
	s := harness.Start(t, harness.Options{Args: writeAgentConfig(t, dir, demo+chat("small")+chat("big"))})

	type listed struct{ Name, Kind string }
	var list struct{ Agents []listed }
	harness.Must(t, s.Call(http.MethodGet, "/v1/agents", nil, &list))
	if want := []listed{{"plain", "demo"}, {"small", "chat"}, {"big", "chat"}}; !slices.Equal(list.Agents, want) {
		t.Errorf("the agents are %v, want %v", list.Agents, want)
	}
	if reply, err := s.Do(http.MethodPost, "/v1/sessions", `{"agent":"huge"}`); err != nil || reply.Status != http.StatusBadRequest {
		t.Errorf("an unknown agent gives %d, %v", reply.Status, err)
	}
	byDefault, small, big := newModelSession(t, s, ""), newModelSession(t, s, "small"), newModelSession(t, s, "big")
	for session, want := range map[modelSession]string{byDefault: "hello", small: "I am small", big: "I am big"} {
		session.send("hello")
		session.expectAnswer(1, want)
	}

	writeAgentConfig(t, dir, "[serve]\nauto_restore = true\n"+chat("small")+demo)
	harness.Must(t, s.Restart())
	byDefault.send("still the demo")
	byDefault.expectAnswer(2, "still the demo")
	big.expectAnswer(1, "I am big")
	if reply, err := s.Do(http.MethodPost, big.path+"/restore", nil); err != nil || !bytes.Contains(reply.Body, []byte("agent")) || reply.Status < 400 {
		t.Errorf("restoring a session whose agent has left gives %d %s, %v", reply.Status, reply.Body, err)
	}

	writeAgentConfig(t, dir, chat("big"))
	harness.Must(t, s.Restart())
	big.post("/restore", nil)
	big.send("back again?")
	big.expectAnswer(2, "I am big")
}

func TestConfigMistakeStopsTheServer(t *testing.T) {
	dir := t.TempDir()
	args := writeAgentConfig(t, dir, "[agents.a]\nkind = 'demo'\nsize = 'm'\n")
	result := harness.Run(t, append([]string{"serve", "--addr", "127.0.0.1:0", "--data", dir}, args...)...)
	if result.Code == 0 || !strings.Contains(result.Stderr, "turnlog.toml:3: agents.a.size: unknown key") {
		t.Errorf("got %+v", result)
	}
}
