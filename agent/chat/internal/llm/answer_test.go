package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

type shown struct{ text, thinking strings.Builder }

func (s *shown) Text(chunk string)     { s.text.WriteString(chunk) }
func (s *shown) Thinking(chunk string) { s.thinking.WriteString(chunk) }

// stream is a transport whose every response is this text.
type stream string

func (s stream) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(s)))}, nil
}

func ask(t testing.TB, api, text string) (*Client, *Answer, *shown, error) {
	c, err := New(Options{API: api, URL: "http://127.0.0.1:1", Model: "m", Transport: stream(text)})
	if err != nil {
		t.Fatal(err)
	}
	out := &shown{}
	a, err := c.Send(t.Context(), &Body{}, func() {}, time.Minute, out)
	return c, a, out, err
}

func data(lines ...string) string { return "data: " + strings.Join(lines, "\n\ndata: ") + "\n\n" }

// piece is a chunk with one fragment, whose other keys are in head.
func piece(head, name string, arguments any) string {
	function, _ := json.Marshal(object{"name": name, "arguments": arguments})
	return data(fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{%s"function":%s}]}}]}`, head, function))
}

func item(event, more, item string) string {
	return data(`{"type":"response.output_item.` + event + `",` + more + `"item":{"type":"function_call",` + item + `}}`)
}

func completed(calls ...string) string {
	const head = `{"type":"function_call",`
	return data(`{"type":"response.completed","response":{"output":[` + head + strings.Join(calls, "},"+head) + `}]}}`)
}

const x, y, first, second = `"id":"x",`, `"id":"y",`, `"index":0,`, `"index":1,`

var callCases = map[string]struct{ api, stream, want string }{
	"interleaved by index": {"chat", piece(first, "f", `{"a"`) + piece(second, "g", `{"b"`) + piece(first, "", `:1}`) + piece(second, "", `:2}`), `f{"a":1} g{"b":2} `},
	"interleaved by id":    {"chat", piece(x, "f", `{"a"`) + piece(y, "g", `{"b"`) + piece(x, "", `:1}`) + piece(y, "", `:2}`), `f{"a":1} g{"b":2} `},

	"name on every fragment":                {"chat", piece(x, "f", `{"a":`) + piece(x, "f", `{}`) + piece(x, "f", `}`) + piece(x, "f", ``), `f{"a":{}} `},
	"name and a fresh id on every fragment": {"chat", piece(x, "f", `{"a"`) + piece(y, "f", `:1}`), `f{"a":1} `},
	"one id for all calls":                  {"chat", piece(x, "f", `{"a":1}`) + piece(x, "f", `{"a":2}`), `f{"a":1} f{"a":2} `},
	"one id and no index, told again":       {"chat", piece(x, "f", `{}`) + piece(x, "f", `{"a":1}`) + piece(x, "f", `{"a": 1}`), `f{"a": 1} `},
	"told again under another index":        {"chat", piece(first+x, "f", `{"a":1}`) + piece(second+x, "f", `{"a":1}`), `f{"a":1} `},
	"told again in another spelling":        {"chat", piece(first+x, "f", `{"a":"é","b":2}`) + piece(second+x, "f", `{"b": 2, "a": "\u00e9"}`), `f{"a":"é","b":2} `},
	"filled in under another index":         {"chat", piece(first+x, "f", `{}`) + piece(second+x, "f", `{"a":1}`), `f{"a":1} `},
	"emptied under another index":           {"chat", piece(first+x, "f", `{"a":1}`) + piece(second+x, "f", ``), `f{"a":1} `},
	"filled in without an id":               {"chat", piece(first, "f", `{}`) + piece(first, "f", `{"a":1}`) + piece(first, "f", `{"a": 1}`), `f{"a":1} `},
	"the same call twice, without ids":      {"chat", piece(first, "f", `{"a":1}`) + piece(second, "f", `{"a":1}`), `f{"a":1} f{"a":1} `},
	"the same call twice, with two ids":     {"chat", piece(first+x, "f", `{"a":1}`) + piece(first+y, "f", `{"a":1}`), `f{"a":1} f{"a":1} `},
	"a nested object like a prefix":         {"chat", piece(x, "f", `{"a":`) + piece(x, "", `{"a":1}`) + piece(x, "", `}`), `f{"a":{"a":1}} `},
	"an inner object is not the call":       {"chat", piece(x, "f", `{"a":`) + piece(x, "", `{"b":1}`), `f{"a":{"b":1} `},
	"a broken call, then a sound one":       {"chat", piece(x, "f", `{"a"`) + piece(y, "f", `{}`), `f{"a" f{} `},
	"two calls without arguments":           {"chat", piece(x, "f", nil) + piece(y, "f", ""), `f f `},
	"the name comes late":                   {"chat", piece(x, "", "") + piece(``, "f", `{}`), `f{} `},
	"arguments as an object":                {"chat", piece(``, "f", object{"a": 1}), `f{"a":1} `},
	"an empty fragment":                     {"chat", piece(first, "", ""), ``},

	"items that only end": {"responses", item("done", "", `"call_id":"x","name":"f","arguments":"{}"`) + item("done", "", `"call_id":"y","name":"f","arguments":"{}"`), `f{} f{} `},
	"an item that ends twice, with a new id": {
		"responses", item("added", `"output_index":0,`, `"id":"1","call_id":"x","name":"f","arguments":"{}"`) +
			strings.Repeat(item("done", `"output_index":0,`, `"id":"2","call_id":"x","name":"f","arguments":"{\"a\":1}"`), 2), `f{"a":1} `,
	},
	"items only in the response": {
		"responses", data(`{"type":"response.completed","response":{"output":[{"type":"function_call","call_id":"x","name":"f","arguments":"{}"}]}}`), `f{} `,
	},
	"filled in by another item": {
		"responses", item("done", `"output_index":0,`, `"call_id":"x","name":"f","arguments":"{}"`) +
			item("done", `"output_index":1,`, `"call_id":"x","name":"f","arguments":"{\"a\":1}"`), `f{"a":1} `,
	},
	"arguments only at their end": {
		"responses", item("added", "", `"id":"1","call_id":"x","name":"f"`) +
			data(`{"type":"response.function_call_arguments.done","item_id":"1","arguments":"{\"a\":1}"}`), `f{"a":1} `,
	},
	"items untold, finished and open": {
		"responses", item("done", "", `"call_id":"y","name":"g","arguments":"{}"`) + item("added", "", `"call_id":"z","name":"h"`) +
			completed(`"call_id":"x","name":"f","arguments":"{}"`, `"call_id":"y","name":"g"`, `"call_id":"z","name":"h","arguments":"{\"a\":1}"`), `f{} g{} h{"a":1} `,
	},
	"new ids in the response": {
		"responses", item("done", "", `"id":"1","call_id":"x","name":"f","arguments":"{}"`) + completed(`"id":"2","call_id":"y","name":"f","arguments":"{}"`), `f{} `,
	},
	"filled in by another block": {"anthropic", data(
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"x","name":"f","input":{}}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"x","name":"f","input":{"a":1}}}`, `{"type":"message_stop"}`), `f{"a":1} `},
	"input at the start and again in deltas": {"anthropic", data(
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"x","name":"f","input":{"a":1}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":":1}"}}`, `{"type":"message_stop"}`), `f{"a":1} `},
}

func TestCalls(t *testing.T) {
	for name, c := range callCases {
		_, a, _, err := ask(t, c.api, c.stream+data(endOfStream))
		var got string
		for _, call := range a.Calls {
			got += call.Name + string(call.Arguments) + " "
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestEmptyChunksAreNotProgress(t *testing.T) {
	for _, chunk := range []string{
		`{}`, `{"choices":[{"delta":{"content":"","reasoning_details":[]}}]}`, `{"usage":{}}`, `{"type":"ping"}`, `{"type":"response.in_progress"}`,
		`{"choices":[{"delta":{"tool_calls":[{"id":"x"}]}}]}`,
	} {
		for api, p := range protocols {
			if a := new(Answer); a.add([]byte(chunk), p.reader(a)) != nil || a.progress {
				t.Errorf("%s counts in %s", chunk, api)
			}
		}
	}
}

func TestUsageIsTheLastTotal(t *testing.T) {
	const format = `{"usage":{"prompt_tokens":10,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}}`
	_, a, _, _ := ask(t, "chat", data(fmt.Sprintf(format, 1), fmt.Sprintf(format, 9)))
	if want := (event.Usage{InputTokens: 6, CacheReadTokens: 4, OutputTokens: 9, ReasoningTokens: 3}); a.Usage != want {
		t.Errorf("got %+v, want %+v", a.Usage, want)
	}
}

func TestAnAnswerIsBounded(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	for name, text := range map[string]string{
		"a line":      "data: " + strings.Repeat(megabyte, 17),
		"an event":    strings.Repeat("data: "+megabyte+"\n", 17),
		"kept fields": strings.Repeat(data(`{"choices":[{"delta":{"more":["`+megabyte+`"]}}]}`), 17),
		"calls":       strings.Repeat(piece("", "f", "")+piece("", "g", ""), maxParts),
	} {
		_, _, _, err := ask(t, "chat", text)
		if e, _ := errors.AsType[*Error](err); e == nil || e.Kind != TooLarge {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzAnswer checks that any stream gives an [Error], or an answer that can be stored and sent back.
func FuzzAnswer(f *testing.F) {
	for _, c := range callCases {
		f.Add(c.stream)
	}
	f.Add(data(`{"choices":[{"delta":{"content":"a","reasoning":"b","x":[{"text":"c","index":0}]},"finish_reason":"stop"}]}`))
	f.Add(data(`{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"s"}}`) + "error: {}\n[{}]")
	f.Fuzz(func(t *testing.T, text string) {
		for api := range protocols {
			c, a, out, err := ask(t, api, text+"\n"+data(endOfStream))
			if _, ok := errors.AsType[*Error](err); ok && a.Calls == nil {
				continue
			} else if err != nil || len(a.Calls) > agent.MaxOpenCalls {
				t.Fatalf("%s: %d calls, %v", api, len(a.Calls), err)
			}
			stored, err := json.Marshal(a.Kept)
			m := Message{Role: event.RoleAssistant, Text: out.text.String(), Reasoning: out.thinking.String(), Calls: a.Calls}
			for i := range m.Calls {
				m.Calls[i].Arguments = []byte("{}")
			}
			if kept, isOurs := c.ReadKept(stored); err != nil || isOurs != (a.Kept != nil) {
				t.Fatalf("%s: %s cannot be read back: %v", api, stored, err)
			} else if isOurs {
				m.Kept = kept
			}
			if _, ok := m.keptBlocks(nil); m.Kept != nil && api != "chat" && !ok {
				t.Fatalf("%s: %s does not describe %+v", api, stored, m)
			}
			body, err := c.Encode(Request{Messages: []Message{m}})
			if sent, _ := io.ReadAll(body.Open()); err != nil || !json.Valid(sent) {
				t.Fatalf("%s: %s, %v", api, sent, err)
			}
		}
	})
}
