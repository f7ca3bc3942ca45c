//go:build e2e

// Package sdk has the makers' own SDKs judge what the chat agent sends and how it reads a stream.
// It stands apart because they take minutes to compile.
package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
	"github.com/turnlog/turnlog/journal/event"
)

// judge is an SDK's view of one API.
type judge struct {
	api      string // as in an agent's settings, and in the names of its streams in testdata
	history  string // the request's field for the conversation
	reencode func(t *testing.T, request []byte) []byte
	// ask requests a stream from the server at url. It returns what the SDK makes of it,
	// and the entries that the SDK would add to the conversation.
	ask func(t *testing.T, url string) (answer, []any)
}

// answer is what one stream said.
type answer struct {
	Text, Thinking string
	Calls          []call
	Usage          event.Usage
}

type call struct {
	ID, Name string
	Input    any
}

func TestChatCompletions(t *testing.T) { completionsJudge.hear(t) }
func TestResponses(t *testing.T)       { responsesJudge.hear(t) }
func TestAnthropic(t *testing.T)       { anthropicJudge.hear(t) }

func (j judge) hear(t *testing.T) {
	streams := []string{j.api + "-calls", j.api + "-answer"}
	ours, theirs := startProvider(t, streams...), startProvider(t, streams...)
	steps := converse(t, j.api, ours.URL)
	requests := ours.received()
	if len(requests) != 3 || len(steps) != 3 {
		t.Fatalf("%d requests made %d steps, want 3", len(requests), len(steps))
	}

	for i, request := range requests {
		same(t, fmt.Sprintf("request %d after the SDK's types", i+1), decode(t, request.body), decode(t, j.reencode(t, request.body)))
	}
	misspelt := bytes.Replace(requests[0].body, []byte(`"description":`), []byte(`"purpose":`), 1)
	if cmp.Equal(decode(t, misspelt), decode(t, j.reencode(t, misspelt)), spelling) {
		t.Error("the SDK's types let an unknown field through, so they prove nothing")
	}

	for i, stream := range streams {
		want, entries := j.ask(t, theirs.URL)
		same(t, stream+" as stored", want, stored(t, steps[i]))
		// Each later request holds the answer, right after what the request that got it held.
		start := len(j.conversation(t, requests[i].body))
		for _, later := range requests[i+1:] {
			sent := j.conversation(t, later.body)[start:]
			same(t, stream+" as sent back", decode(t, encode(t, entries)), sent[:min(len(sent), len(entries))])
		}
	}
	same(t, "the path and headers", theirs.received()[0].envelope, requests[0].envelope)
}

// converse holds two turns. The first has an image, two calls of which one is denied, and a kill at a gate.
func converse(t *testing.T, api, url string) (steps []event.Event) {
	painter := chattest.StartPainter(t)
	settings := fmt.Sprintf(`
url = "%s/v1"
api = %q
model = "m"
system_prompt = "You paint walls."
temperature = 0
max_tokens = 4096
reasoning_effort = "low"`, url, api) + painter.Settings

	chat := chattest.Start(t, settings)
	chat.Say("Paint this wall 赤と青.", chattest.Image(t))
	gate := chat.Await(event.GateOpened).Gate
	chat.Crash(settings)
	chat.Answer(gate, event.ActionApprove)
	chat.Answer(chat.Await(event.GateOpened).Gate, event.ActionDeny)
	chat.Await(event.TurnDone)
	chat.Say("Thank you.")
	chat.Await(event.TurnDone)
	if painted := painter.Painted(); !slices.Equal(painted, []string{"red"}) {
		t.Errorf("the tool painted %v, want red", painted)
	}
	return chat.Stored(event.StepDone)
}

func stored(t *testing.T, step event.Event) answer {
	message := step.Messages[0]
	a := answer{Text: event.TextOf(message.Blocks), Usage: message.Usage}
	for _, block := range message.Blocks {
		a.Thinking += block.Thinking
		if block.Type == event.ToolUseBlock {
			a.Calls = append(a.Calls, call{block.ID, block.Name, decode(t, block.Input)})
		}
	}
	return a
}

func (j judge) conversation(t *testing.T, request []byte) []any {
	return decode(t, request).(map[string]any)[j.history].([]any)
}

// spelling hides the three ways in which Turnlog and the SDKs spell the same thing differently.
var spelling = cmp.Transformer("spelling", func(object map[string]any) map[string]any {
	object = maps.Clone(object)
	var compact bytes.Buffer
	if arguments, ok := object["arguments"].(string); ok && json.Compact(&compact, []byte(arguments)) == nil {
		object["arguments"] = compact.String() // The journal keeps JSON without its white space.
	}
	if object["type"] == "function_call" && object["status"] == "completed" {
		delete(object, "status") // It is optional.
	}
	if text, ok := object["content"].(string); ok && object["type"] == "tool_result" {
		object["content"] = []any{map[string]any{"type": "text", "text": text}} // A string is short for this.
	}
	return object
})

func same(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, spelling); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	harness.Must(t, err)
	return data
}

func decode(t *testing.T, data []byte) any { return decodeAs[any](t, data) }

func decodeAs[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal(data, &value))
	return value
}

// streamed encodes a request as the SDKs do for a stream, whose field their types lack.
func streamed(t *testing.T, params any) []byte {
	request := decodeAs[map[string]any](t, encode(t, params))
	request["stream"] = true
	return encode(t, request)
}
