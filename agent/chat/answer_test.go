package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

type shown struct{ strings.Builder }

func (s *shown) Text(chunk string)     { s.WriteString(chunk) }
func (s *shown) Thinking(chunk string) { s.WriteString(chunk) }

// piece is a chunk with one fragment, whose other keys are in head.
func piece(head, name string, arguments any) string {
	function, _ := json.Marshal(map[string]any{"name": name, "arguments": arguments})
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{%s"function":%s}]}}]}`, head, function) + "\n"
}

var fragmentCases = map[string]struct{ stream, want string }{
	"interleaved by index": {
		piece(`"index":0,`, "f", `{"a"`) + piece(`"index":1,`, "g", `{"b"`) + piece(`"index":0,`, "", `:1}`) + piece(`"index":1,`, "", `:2}`),
		`f{"a":1} g{"b":2} `,
	},
	"interleaved by id": {
		piece(`"id":"x",`, "f", `{"a"`) + piece(`"id":"y",`, "g", `{"b"`) + piece(`"id":"x",`, "", `:1}`) + piece(`"id":"y",`, "", `:2}`),
		`f{"a":1} g{"b":2} `,
	},
	"name on every fragment": {
		piece(`"id":"x",`, "f", `{"a":`) + piece(`"id":"x",`, "f", `{}`) + piece(`"id":"x",`, "f", `}`) + piece(`"id":"x",`, "f", ``),
		`f{"a":{}} `,
	},
	"name and a fresh id on every fragment": {piece(`"id":"x",`, "f", `{"a"`) + piece(`"id":"y",`, "f", `:1}`), `f{"a":1} `},
	"one id for all calls":                  {piece(`"id":"x",`, "f", `{"a":1}`) + piece(`"id":"x",`, "f", `{"a":2}`), `f{"a":1} f{"a":2} `},
	"a broken call, then a sound one":       {piece(`"id":"x",`, "f", `{"a"`) + piece(`"id":"y",`, "f", `{}`), `f{"a" f{} `},
	"two calls without arguments":           {piece(`"id":"x",`, "f", nil) + piece(`"id":"y",`, "f", ""), `f f `},
	"the name comes late":                   {piece(`"id":"x",`, "", "") + piece(``, "f", `{}`), `f{} `},
	"arguments as an object":                {piece(``, "f", map[string]int{"a": 1}), `f{"a":1} `},
	"an empty fragment":                     {piece(`"index":0,`, "", ""), ``},
}

func TestFragments(t *testing.T) {
	for name, c := range fragmentCases {
		var a answer
		for line := range strings.Lines(c.stream) {
			if _, err := a.add([]byte(line), new(shown)); err != nil {
				t.Fatal(name, err)
			}
		}
		var got string
		for _, call := range a.calls {
			got += call.name + string(call.arguments) + " "
		}
		equal(t, name, got, c.want)
	}
}

func TestEmptyChunksAreNotProgress(t *testing.T) {
	for _, data := range []string{``, `{}`, `{"choices":[{"delta":{"content":""}}]}`, `{"usage":{}}`, piece(`"id":"x",`, "", "")} {
		progress, err := new(answer).add([]byte(data), new(shown))
		equal(t, data, progress || err != nil, false)
	}
}

func TestUsageIsTheLastTotal(t *testing.T) {
	var a answer
	for _, completion := range []int{1, 9} {
		const format = `{"usage":{"prompt_tokens":10,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}}`
		if _, err := a.add(fmt.Appendf(nil, format, completion), new(shown)); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "usage", a.usage, event.Usage{InputTokens: 6, CacheReadTokens: 4, OutputTokens: 9, ReasoningTokens: 3})
}

// FuzzAnswer checks that no stream loses or repeats a byte of arguments, or yields a call that cannot be sent back.
func FuzzAnswer(f *testing.F) {
	for _, c := range fragmentCases {
		f.Add([]byte(c.stream))
	}
	f.Add([]byte(`{"choices":[{"delta":{"content":"a","reasoning":"b"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var a answer
		var out shown
		missing := 0
		for line := range bytes.Lines(stream) {
			before := out.Len()
			progress, err := a.add(line, &out)
			if err != nil {
				equal(t, "the error is safe to show", isExplained(err), true)
				return
			}
			equal(t, "text without progress", out.Len() > before && !progress, false)
			if c := new(chunk); json.Unmarshal(line, c) == nil && len(c.Choices) > 0 {
				for _, fragment := range c.Choices[0].Delta.ToolCalls {
					missing += len(fragment.Function.Arguments)
				}
			}
		}
		for _, call := range a.calls {
			missing -= len(call.arguments)
			input, _ := objectOf(call.arguments)
			equal(t, "error in the input", json.Unmarshal(input, new(map[string]json.RawMessage)), nil)
			name := plainName(call.name)
			equal(t, "the name is plain", name != "" && len(name) <= maxNameBytes && !notInNames.MatchString(name), true)
		}
		equal(t, "bytes of arguments lost", missing, 0)
		equal(t, "calls are bounded", len(a.calls) <= agent.MaxOpenCalls, true)
	})
}
