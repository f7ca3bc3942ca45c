package aichat_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/internal/aisdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(v any) string { return string(must(json.Marshal(v))) }

func decode[T any](text string) (v T) {
	must(0, json.Unmarshal([]byte(text), &v))
	return v
}

// server is a real Turnlog with one agent, named "a", whose address outlasts a restart.
type server struct {
	*httptest.Server
	options turnlog.Options
	current atomic.Pointer[turnlog.Server]
}

func serve(t testing.TB, a agent.Agent) *server {
	s := &server{options: turnlog.Options{Dir: t.TempDir(), Log: new(zerolog.Nop()), Agents: []turnlog.Agent{{Name: "a", Agent: a}}}}
	s.current.Store(must(turnlog.Open(s.options)))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current.Load().ServeHTTP(w, r) }))
	s.Client().Timeout = time.Minute
	t.Cleanup(func() {
		must(0, s.current.Load().Close())
		s.Close()
	})
	return s
}

func (s *server) restart() {
	must(0, s.current.Load().Close())
	s.current.Store(must(turnlog.Open(s.options)))
}

func (s *server) do(method, path, body string) *http.Response {
	request := must(http.NewRequest(method, s.URL+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	return must(s.Client().Do(request))
}

func (s *server) call(method, path, body string) (status int, reply string) {
	response := s.do(method, path, body)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// route is an application's own chat route.
type route struct {
	mu     sync.Mutex
	bodies []object
}

func (r *route) posts() []object {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

// serveRemote has answer give the data of each event.
func serveRemote(t testing.TB, answer func(post int, body object) []string) (*server, *route) {
	r := &route{}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		body := decode[object](string(must(io.ReadAll(request.Body))))
		r.bodies = append(r.bodies, body)
		w.Header().Set("Content-Type", "text/event-stream")
		for _, data := range answer(len(r.bodies)-1, body) {
			fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(data, "\n", "\ndata: "))
			w.(http.Flusher).Flush()
		}
	}))
	t.Cleanup(app.Close)
	return serve(t, must(remote.New(remote.Options{Protocol: remote.AISDK, URL: app.URL}))), r
}

// script answers each post with its lines of chunks.
func script(streams ...string) func(int, object) []string {
	return func(post int, _ object) []string { return strings.Split(strings.TrimSpace(streams[post]), "\n") }
}

// chat does what the SDK's Chat does with DefaultChatTransport. The tests of the real one are in cmd/turnlog/e2e.
type chat struct {
	*testing.T
	server *server
	id     string
	fields object

	earlier []object
	answer  *aisdk.Message // the last message, if it is the assistant's
	sent    int

	// Of the last response:
	chunks  []object
	ending  string // the reason for its finish, or its error
	leaveAt int    // if set, the next is dropped after this many chunks
}

func (s *server) chat(t *testing.T, id string) *chat { return &chat{T: t, server: s, id: id} }

func (c *chat) path() string { return "/v1/chat/a/" + url.PathEscape(c.id) }

func (c *chat) messages() []object {
	if c.answer == nil {
		return slices.Clone(c.earlier)
	}
	return append(slices.Clone(c.earlier), decode[object](encode(c.answer.Object())))
}

func (c *chat) parts() []object {
	messages := c.messages()
	return decode[[]object](encode(messages[len(messages)-1]["parts"]))
}

// shown is the last message in short: each part's text, or else its type and state.
func (c *chat) shown() string {
	var words []string
	for _, p := range c.parts() {
		if p["text"] != nil {
			words = append(words, p["text"].(string))
		} else if p["state"] != nil {
			words = append(words, fmt.Sprint(p["type"], ":", p["state"]))
		} else if p["type"] != "step-start" {
			words = append(words, p["type"].(string))
		}
	}
	return strings.Join(words, "|")
}

func (c *chat) expect(shown, ending string) {
	c.Helper()
	if c.shown() != shown || c.ending != ending {
		c.Fatalf("the client shows %q and ended with %q, want %q and %q\n%s", c.shown(), c.ending, shown, ending, encode(c.chunks))
	}
}

func text(words string) []object { return []object{{"type": "text", "text": words}} }

func (c *chat) send(words string) { c.Helper(); c.sendMessage(object{"parts": text(words)}) }

func (c *chat) sendMessage(message object) {
	c.Helper()
	c.sent++
	message["id"], message["role"] = fmt.Sprint("u", c.sent), "user"
	c.earlier, c.answer = append(c.messages(), decode[object](encode(message))), nil
	c.post(nil)
}

// cutAfter drops the messages after one of the user's, as an edit or a regeneration does.
func (c *chat) cutAfter(id string) object {
	at := slices.IndexFunc(c.earlier, func(m object) bool { return m["id"] == id })
	c.earlier, c.answer = c.earlier[:at+1], nil
	return c.earlier[at]
}

func (c *chat) body(more object) string {
	body := object{"id": c.id, "messages": c.messages(), "trigger": "submit-message"}
	if c.answer != nil {
		body["messageId"] = c.answer.ID
	}
	maps.Copy(body, c.fields)
	maps.Copy(body, more)
	return encode(body)
}

func (c *chat) post(more object) {
	c.Helper()
	c.read(c.server.do("POST", "/v1/chat/a", c.body(more))) //nolint:bodyclose // read closes it
}

func (c *chat) resume() {
	c.Helper()
	c.answer = nil
	c.read(c.server.do("GET", c.path()+"/stream", "")) //nolint:bodyclose // read closes it
}

// read fails where the stock client would.
func (c *chat) read(response *http.Response) {
	c.Helper()
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		c.Fatalf("status %d: %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	c.answer, c.chunks, c.ending = cmp.Or(c.answer, &aisdk.Message{}), nil, ""
	leaveAt, started := c.leaveAt, map[string]bool{}
	c.leaveAt = 0
	for lines := bufio.NewReader(response.Body); leaveAt == 0 || len(c.chunks) < leaveAt; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			c.Fatalf("the stream ended without [DONE]: %v\n%s", err, encode(c.chunks))
		}
		data, isData := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: "))
		if !isData {
			continue
		} else if string(data) == aisdk.Done {
			return
		}
		c.chunks = append(c.chunks, decode[object](string(data)))
		chunk := must(aisdk.ReadChunk(data))
		switch kind, event, _ := strings.Cut(chunk.Type(), "-"); {
		case chunk.Type() == "start":
			if id := chunk.Text("messageId"); c.answer.ID != "" && c.answer.ID != id {
				c.Fatalf("the message %s goes on as %s, which makes a duplicate", c.answer.ID, id)
			}
			c.answer.ID = chunk.Text("messageId")
		case kind == "error", chunk.Type() == "finish":
			c.ending = cmp.Or(c.ending, chunk.Text("errorText"), chunk.Text("finishReason"))
		case (kind == "text" || kind == "reasoning") && event != "file":
			if key := kind + chunk.Text("id"); event == "start" {
				started[key] = true
			} else if !started[key] {
				c.Fatalf("%s goes on with a part of another response", data)
			}
		}
		if err := c.answer.Add(chunk); err != nil {
			c.Fatalf("%v: %s\n%s", err, data, encode(c.chunks))
		}
	}
}

func (c *chat) count(kind string) int {
	return len(slices.DeleteFunc(slices.Clone(c.chunks), func(chunk object) bool { return chunk["type"] != kind }))
}

// waiting lists the calls in a state.
func (c *chat) waiting(state string) []object {
	return slices.DeleteFunc(c.parts(), func(p object) bool { return p["state"] != state })
}

func add(m *aisdk.Message, chunk string) { must(0, m.Add(must(aisdk.ReadChunk([]byte(chunk))))) }

func (c *chat) approve(call object, approved bool, reason string) (chunk string) {
	response := object{"type": "tool-approval-response", "approvalId": call["approval"].(object)["id"], "approved": approved}
	if reason != "" {
		response["reason"] = reason
	}
	add(c.answer, encode(response))
	return encode(response)
}

func (c *chat) output(call object, output any) (chunk string) {
	chunk = encode(object{"type": "tool-output-available", "toolCallId": call["toolCallId"], "output": output})
	add(c.answer, chunk)
	return chunk
}

func (c *chat) history() (session string, messages []object) {
	c.Helper()
	status, reply := c.server.call("GET", c.path(), "")
	if status != http.StatusOK {
		c.Fatalf("status %d: %s", status, reply)
	}
	got := decode[struct {
		SessionID string `json:"session_id"`
		Messages  []object
	}](reply)
	return got.SessionID, got.Messages
}

func (c *chat) equal(what string, got, want any) {
	c.Helper()
	if !reflect.DeepEqual(decode[any](encode(got)), decode[any](encode(want))) {
		c.Fatalf("%s:\n got %.6000s\nwant %.6000s", what, encode(got), encode(want))
	}
}

// agrees checks that the history, and a client that comes now, have what this one has.
func (c *chat) agrees() {
	c.Helper()
	_, history := c.history()
	c.equal("the history", history, c.messages())
	late := c.server.chat(c.T, c.id)
	late.resume()
	c.equal("a replay", late.answer.Object(), c.answer.Object())
}

// answerElsewhere answers the oldest open gate through Turnlog's own API.
func (c *chat) answerElsewhere(response string) {
	c.Helper()
	session, _ := c.history()
	_, list := c.server.call("GET", "/v1/gates", "")
	gates := decode[struct {
		Gates []struct{ Gate struct{ ID string } }
	}](list).Gates
	if status, reply := c.server.call("POST", "/v1/sessions/"+session+"/gates/"+gates[0].Gate.ID, response); status >= 300 {
		c.Fatalf("status %d: %s", status, reply)
	}
}
