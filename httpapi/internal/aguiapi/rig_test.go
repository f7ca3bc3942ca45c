package aguiapi_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/internal/agui"
)

// rig is a server with the demo agent, and the agents "ag-ui" and "ai-sdk", whose remote says what a test gives it.
type rig struct {
	*testing.T
	url    string
	opts   turnlog.Options
	server atomic.Pointer[turnlog.Server]
	// Each request takes the next stream, so that one which is cut short leaves nothing to another.
	streams chan chan string
	open    chan string // the stream that say adds to
	posts   chan posted
}

// posted is a request that the remote got.
type posted struct {
	ThreadID                                      string
	Messages                                      []*agui.Message
	State, Tools, Context, ForwardedProps, Resume json.RawMessage
}

func newRig(t *testing.T, more ...turnlog.Agent) *rig {
	t.Parallel()
	r := &rig{T: t, streams: make(chan chan string, 1024), posts: make(chan posted, 1024)}
	far := httptest.NewServer(http.HandlerFunc(r.serveRemote))
	t.Cleanup(far.Close)
	r.opts = turnlog.Options{Dir: t.TempDir(), Log: new(zerolog.Nop()), Agents: append(more, turnlog.Agent{Name: "demo", Agent: demo.Agent{}})}
	for _, protocol := range []remote.Protocol{remote.AGUI, remote.AISDK} {
		r.opts.Agents = append(r.opts.Agents, turnlog.Agent{Name: string(protocol), Agent: must(remote.New(remote.Options{Protocol: protocol, URL: far.URL}))})
	}
	r.server.Store(must(turnlog.Open(r.opts)))
	near := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.server.Load().ServeHTTP(w, req) }))
	r.url = near.URL
	t.Cleanup(func() { _ = r.server.Load().Close(); near.Close() })
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) restart() {
	if err := r.server.Load().Close(); err != nil {
		r.Fatal(err)
	}
	r.server.Store(must(turnlog.Open(r.opts)))
}

func (r *rig) serveRemote(w http.ResponseWriter, req *http.Request) {
	var p posted
	_ = json.Unmarshal(must(io.ReadAll(req.Body)), &p)
	r.posts <- p
	w.Header().Set("Content-Type", "text/event-stream")
	for streams, lines := r.streams, (chan string)(nil); ; {
		select {
		case lines = <-streams:
			streams = nil
		case line := <-lines:
			if line == "" {
				return
			}
			fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(line, "\n", ""))
			w.(http.Flusher).Flush()
		case <-req.Context().Done():
			return
		}
	}
}

// say has the remote send events. An empty one ends its stream.
func (r *rig) say(events ...string) {
	for _, e := range events {
		if r.open == nil {
			r.open = make(chan string, 4096)
			r.streams <- r.open
		}
		if r.open <- e; e == "" {
			r.open = nil
		}
	}
}

const finished = `{"type":"RUN_FINISHED","threadId":"t","runId":"r"}`

// answer has the remote send a whole run. One that is not finished by its events is finished here.
func (r *rig) answer(events ...string) {
	r.say(`{"type":"RUN_STARTED","threadId":"t","runId":"r"}`)
	if r.say(events...); len(events) == 0 || !strings.Contains(events[len(events)-1], `"RUN_`) {
		r.say(finished)
	}
	r.say("")
}

func (r *rig) posted() posted {
	r.Helper()
	select {
	case p := <-r.posts:
		return p
	case <-time.After(time.Minute):
		r.Fatal("the remote got no request")
		return posted{}
	}
}

func text(id, delta string) string {
	return fmt.Sprintf(`{"type":"TEXT_MESSAGE_CHUNK","messageId":%q,"delta":%s}`, id, agui.Quote(delta))
}

// call belongs to the message "m".
func call(id, name, arguments string) string {
	return fmt.Sprintf(`{"type":"TOOL_CALL_CHUNK","parentMessageId":"m","toolCallId":%q,"toolCallName":%q,"delta":%q}`, id, name, arguments)
}

func result(callID, content string) string {
	return fmt.Sprintf(`{"type":"TOOL_CALL_RESULT","messageId":"r-%s","toolCallId":%q,"content":%q}`, callID, callID, content)
}

func interrupted(interrupts string) string {
	return `{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":{"type":"interrupt","interrupts":[` + interrupts + `]}}`
}

func (r *rig) do(method, path, body string) (status int, reply []byte) {
	resp, err := http.DefaultClient.Do(must(http.NewRequest(method, r.url+path, strings.NewReader(body))))
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, must(io.ReadAll(resp.Body))
}

// answerGates answers the server's open gates, in order, through Turnlog's own API.
func (r *rig) answerGates(responses ...string) {
	r.Helper()
	var inbox struct {
		Gates []struct {
			Session string `json:"session_id"`
			Gate    struct{ ID string }
		}
	}
	_, reply := r.do("GET", "/v1/gates", "")
	if _ = json.Unmarshal(reply, &inbox); len(inbox.Gates) != len(responses) {
		r.Fatalf("the inbox is %s, want %d gates", reply, len(responses))
	}
	for i, g := range inbox.Gates {
		r.do("POST", "/v1/sessions/"+g.Session+"/restore", "")
		if status, reply := r.do("POST", "/v1/sessions/"+g.Session+"/gates/"+g.Gate.ID, responses[i]); status/100 != 2 {
			r.Fatalf("answering a gate gave %d %s", status, reply)
		}
	}
}

// tab is a client that keeps a thread as HttpAgent does, and is as strict about the order of events.
type tab struct {
	*rig
	agui.Thread
	path, thread string
	fields       map[string]any
	events       []*agui.Event // of its last run
}

func (r *rig) tab(agent, thread string) *tab {
	return &tab{rig: r, path: "/v1/ag-ui/" + agent, thread: thread, fields: map[string]any{}}
}

func (c *tab) add(content string) *tab {
	c.Add(&agui.Message{ID: uuid.NewString(), Role: agui.RoleUser, Content: agui.Quote(content)})
	return c
}

func (c *tab) send(content string) *agui.Event { c.Helper(); return c.add(content).run() }

// run posts, and returns the event that ends the run.
func (c *tab) run(resume ...agui.Resume) *agui.Event { c.Helper(); return c.runUntil(nil, resume...) }

// runUntil drops the connection after the first event for which leave is true.
func (c *tab) runUntil(leave func(*agui.Event) bool, resume ...agui.Resume) *agui.Event {
	c.Helper()
	body := map[string]any{
		"threadId": c.thread, "runId": "run", "state": c.State(), "tools": []any{}, "context": []any{}, "forwardedProps": map[string]any{}, "resume": resume,
		"messages": slices.DeleteFunc(slices.Clone(c.Messages), func(m *agui.Message) bool { return m.Role == agui.RoleActivity }),
	}
	for name, value := range c.fields {
		body[name] = value
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Post(c.url+c.path, "application/json", bytes.NewReader(must(json.Marshal(body))))
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		c.Fatalf("the run got %d %s", resp.StatusCode, must(io.ReadAll(resp.Body)))
	}
	c.events = nil
	open := map[string]bool{}
	lines := bufio.NewScanner(resp.Body)
	for lines.Buffer(nil, 10<<20); lines.Scan(); {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok {
			continue
		}
		e := new(agui.Event)
		if err := json.Unmarshal(data, e); err != nil || e.Check() != nil {
			c.Fatalf("%s: %v %v", data, err, e.Check())
		}
		if e.Type.IsDelta() {
			_ = json.Unmarshal(e.Delta, &e.Text)
		}
		c.verify(e, open)
		c.events = append(c.events, e)
		if e.Metadata["@ag-ui/client"] != nil {
			c.Reset(slices.DeleteFunc(c.Messages, func(m *agui.Message) bool { return m.Role == agui.RoleActivity }))
		}
		if c.Apply(e); leave != nil && leave(e) {
			return e
		}
	}
	if lines.Err() != nil || len(c.events) == 0 || open["RUN"] {
		c.Fatalf("the run was cut off after %s: %v", show(c.events), lines.Err())
	}
	return c.events[len(c.events)-1]
}

func (c *tab) verify(e *agui.Event, open map[string]bool) {
	c.Helper()
	cut := max(0, strings.LastIndexByte(string(e.Type), '_'))
	key, phase := string(e.Type[:cut])+e.MessageID+e.CallID+e.StepName, string(e.Type[cut:])
	sound := open["RUN"]
	switch {
	case e.Type == agui.RunStarted:
		sound, open[key] = len(c.events) == 0 && e.ThreadID == c.thread && e.RunID == "run", true
	case strings.HasPrefix(phase, "_START"):
		isUsed := e.Type == agui.CallStart && slices.ContainsFunc(c.Messages, func(m *agui.Message) bool {
			return slices.ContainsFunc(m.Calls, func(call *agui.Call) bool { return call.ID == e.CallID })
		})
		sound, open[key] = sound && !open[key] && !isUsed, true
	case e.Type.IsDelta():
		sound = open[key]
	case phase == "_END", phase == "_FINISHED", phase == "_ERROR":
		sound = open[key] && (e.Type != agui.RunFinished || len(open) == 1)
		delete(open, key)
	}
	if !sound {
		c.Fatalf("a client refuses %s after %s", show(e), show(c.events))
	}
}

func (c *tab) saw(t agui.Type) (events []*agui.Event) {
	return slices.DeleteFunc(slices.Clone(c.events), func(e *agui.Event) bool { return e.Type != t })
}

// wantHistory checks that a new client is given what this one has assembled.
func (c *tab) wantHistory() {
	c.Helper()
	fresh := &tab{rig: c.rig, path: c.path, thread: c.thread}
	fresh.run()
	c.wantJSON("the history", fresh.Messages, show(c.Messages))
	if fresh.State() != nil || len(c.saw(agui.StateSnapshot)) > 0 {
		c.wantJSON("the state", fresh.State(), show(c.State()))
	}
}

func (r *rig) wantJSON(what string, got any, want string) {
	r.Helper()
	var a, b any
	if json.Unmarshal([]byte(show(got)), &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		r.Fatalf("%s is\n%.4000s\nwant\n%.4000s", what, show(got), want)
	}
}

// wantTalk compares messages by their roles, content and calls.
func (r *rig) wantTalk(messages []*agui.Message, want ...string) {
	r.Helper()
	var got []string
	for _, m := range messages {
		line := m.Role + ":" + agui.TextOf(m.Content)
		for _, call := range m.Calls {
			line += " " + call.Function.Name + agui.TextOf(call.Function.Arguments)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the messages are\n%q\nwant\n%q", got, want)
	}
}

func show(v any) string { return string(must(json.Marshal(v))) }

func resolve(interrupt agui.Interrupt, payload string) agui.Resume {
	return agui.Resume{InterruptID: interrupt.ID, Status: agui.Resolved, Payload: json.RawMessage(payload)}
}

// interrupts are those of a run's last event, which must be so many.
func (r *rig) interrupts(end *agui.Event, count int) []agui.Interrupt {
	r.Helper()
	if end.Outcome == nil || len(end.Outcome.Interrupts) != count {
		r.Fatalf("the run ended with %s, want %d interrupts", show(end), count)
	}
	return end.Outcome.Interrupts
}
