package chat

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// response is what a [provider] sends, byte for byte.
type response struct {
	status int    // 200 if 0
	header string // "Name: value"
	body   string
}

// events is a stream with one event for each line of JSON, or for [DONE]. Any other line stays as it is.
func events(lines ...string) response {
	var body strings.Builder
	for _, line := range lines {
		if strings.HasPrefix(line, "{") || line == "[DONE]" {
			line = "data: " + line
		}
		body.WriteString(line + "\n\n")
	}
	return response{header: "Content-Type: text/event-stream", body: body.String()}
}

func refuse(status int, body string) response { return response{status: status, body: body} }

// delta is a Chat Completions chunk.
func delta(fields string) string { return `{"choices":[{"index":0,"delta":{` + fields + `}}]}` }

func finish(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

// annCall is the fields of a delta with a whole call.
const annCall = `"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"t__echo","arguments":"{\"text\":\"ann\"}"}}]`

// saysOK is the answer "ok" in each API.
var saysOK = map[API]response{
	ChatCompletions: events(delta(`"content":"ok"`), finish("stop"), "[DONE]"),
	Responses:       events(`{"type":"response.output_text.delta","delta":"ok"}`, `{"type":"response.completed","response":{"status":"completed"}}`),
	Anthropic: events(
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"ok"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`),
}

// received is a request to a [provider].
type received struct {
	uri    string
	header http.Header
	body   string
	status int // of its response
}

// provider is a model server that knows nothing of any API.
type provider struct {
	url string

	mu       sync.Mutex
	answer   func(body string) response
	requests []received
}

func newProvider(t *testing.T, answer func(body string) response) *provider {
	p := &provider{answer: answer}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	p.mu.Lock()
	resp := p.answer(string(body))
	resp.status = cmp.Or(resp.status, http.StatusOK)
	p.requests = append(p.requests, received{req.RequestURI, req.Header, string(body), resp.status})
	p.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	if name, value, ok := strings.Cut(resp.header, ": "); ok {
		w.Header().Set(name, value)
	}
	w.WriteHeader(resp.status)
	_, _ = io.WriteString(w, resp.body)
}

// become changes how p answers from now on.
func (p *provider) become(answer func(body string) response) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = answer
}

func (p *provider) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.requests)
}

func (p *provider) last() received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[len(p.requests)-1]
}

func always(resp response) func(string) response { return func(string) response { return resp } }

// inOrder answers with each response once, and then with the last.
func inOrder(responses ...response) func(string) response {
	return func(string) response {
		resp := responses[0]
		if len(responses) > 1 {
			responses = responses[1:]
		}
		return resp
	}
}

// refusingIf sends refusal to the requests that are bad, and otherwise says "ok".
func refusingIf(refusal response, bad func(body string) bool) func(string) response {
	return func(body string) response {
		if bad(body) {
			return refusal
		}
		return saysOK[ChatCompletions]
	}
}

func has(text string) func(string) bool {
	return func(body string) bool { return strings.Contains(body, text) }
}

func lacks(text string) func(string) bool {
	return func(body string) bool { return !strings.Contains(body, text) }
}

// sameJSON compares two JSON texts whatever their spacing and their order of keys.
func sameJSON(t testing.TB, what, got, want string) {
	t.Helper()
	normal := func(text string) string {
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%s: %v in %s", what, err, text)
		}
		encoded, _ := json.Marshal(value)
		return string(encoded)
	}
	if got, want := normal(got), normal(want); got != want {
		t.Errorf("%s =\n%s\nwant\n%s", what, got, want)
	}
}

func omits(t testing.TB, what, got, unwanted string) {
	t.Helper()
	if strings.Contains(got, unwanted) {
		t.Errorf("%s = %.600s, want it without %q", what, got, unwanted)
	}
}
