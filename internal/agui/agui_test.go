package agui_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/internal/agui"
)

// assemble takes events, one to a line.
func assemble(stream string) (thread agui.Thread, types []string, err error) {
	decoder := agui.Decoder{Emit: func(e *agui.Event) error {
		thread.Apply(e)
		types = append(types, string(e.Type))
		return nil
	}}
	for line := range strings.Lines(stream) {
		if err == nil && json.Valid([]byte(line)) {
			err = decoder.Add([]byte(line))
		}
	}
	return thread, types, err
}

var assemblies = map[string]struct{ stream, want string }{
	"shorthands go on without their ids": {
		`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"a"}
		{"type":"TEXT_MESSAGE_CHUNK","delta":"b"}
		{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","parentMessageId":"m"}
		{"type":"TOOL_CALL_CHUNK","delta":"{}"}`,
		`[{"id":"m","role":"assistant","content":"ab","toolCalls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]}]`,
	},
	"each subagent has its own shorthand": {
		`{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"a"}
		{"type":"TEXT_MESSAGE_CHUNK","messageId":"n","subagentRunId":"s","delta":"x"}
		{"type":"TEXT_MESSAGE_CHUNK","delta":"b"}
		{"type":"TEXT_MESSAGE_CHUNK","subagentRunId":"s","delta":"y"}`,
		`[{"id":"m","role":"assistant","content":"ab"},{"id":"n","role":"assistant","content":"xy","subagentRunId":"s"}]`,
	},
	"a result follows its call, and nulls are absent fields": {
		`{"type":"TOOL_CALL_START","toolCallId":"c","toolCallName":"f","parentMessageId":null,"rawEvent":null}
		{"type":"TEXT_MESSAGE_START","messageId":"m","name":null}
		{"type":"TOOL_CALL_RESULT","messageId":"r","toolCallId":"c","content":"x"}`,
		`[{"id":"c","role":"assistant","toolCalls":[{"id":"c","type":"function","function":{"name":"f","arguments":""}}]},` +
			`{"id":"r","role":"tool","content":"x","toolCallId":"c"},{"id":"m","role":"assistant","content":""}]`,
	},
	"a snapshot keeps the order, and reasoning if it has none": {
		`{"type":"REASONING_MESSAGE_CHUNK","messageId":"w","delta":"hm"}
		{"type":"TEXT_MESSAGE_CHUNK","messageId":"gone","delta":"a"}
		{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"a"}
		{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"u","role":"user","content":"q"},{"id":"m","role":"assistant","content":"b"}]}`,
		`[{"id":"w","role":"reasoning","content":"hm"},{"id":"m","role":"assistant","content":"b"},{"id":"u","role":"user","content":"q"}]`,
	},
}

func TestMessagesAreAssembledAsByTheClient(t *testing.T) {
	for name, test := range assemblies {
		thread, _, err := assemble(test.stream)
		if got, _ := json.Marshal(thread.Messages); err != nil || string(got) != test.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestTheRetiredThinkingEventsAreReasoning(t *testing.T) {
	thread, types, err := assemble(`{"type":"THINKING_START"}
		{"type":"THINKING_TEXT_MESSAGE_START"}
		{"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"hm"}
		{"type":"THINKING_TEXT_MESSAGE_END"}`)
	if err != nil || len(types) != 3 || thread.Messages[0].Role != agui.RoleReasoning || string(thread.Messages[0].Content) != `"hm"` {
		t.Fatal(types, err)
	}
}

func TestAShorthandNeedsAnIDToBegin(t *testing.T) {
	if _, _, err := assemble(`{"type":"TEXT_MESSAGE_CHUNK","delta":"a"}`); !errors.Is(err, agui.ErrEvent) {
		t.Fatal(err)
	}
}

func TestAPatchIsBounded(t *testing.T) {
	doubling := `{"op":"copy","from":"/a","path":"/a/x"},{"op":"copy","from":"/a","path":"/a/y"},`
	for _, patch := range []string{
		"[" + strings.Repeat(doubling, 40) + `{"op":"remove","path":"/a"}]`,
		"[" + strings.Repeat(`{"op":"add","path":"/a","value":1},`, 1000) + `{"op":"remove","path":"/a"}]`,
		`[{"op":"remove","path":"` + strings.Repeat("/a", 65) + `"}]`,
		`[{"op":"add","path":"/a","value":"` + strings.Repeat("x", agui.MaxStateBytes) + `"}]`,
	} {
		if _, err := agui.Patched([]byte(`{"a":{}}`), []byte(patch)); !errors.Is(err, agui.ErrTooLarge) {
			t.Errorf("%.60s gave %v", patch, err)
		}
	}
}

func TestDataGivesWholeValues(t *testing.T) {
	var data agui.Data
	for _, test := range [][2]string{
		{`{"type":"STATE_SNAPSHOT","snapshot":{"a":1}}`, `state state {"a":1}`},
		{`{"type":"STATE_DELTA","delta":[{"op":"add","path":"/b","value":2}]}`, `state state {"a":1,"b":2}`},
		{`{"type":"CUSTOM","name":"ping"}`, `ping  null`},
		{`{"type":"ACTIVITY_SNAPSHOT","messageId":"p","activityType":"plan","content":{"n":1}}`, `plan p {"n":1}`},
		{`{"type":"STEP_STARTED","stepName":"s"}`, `  `},
	} {
		name, id, value, ok := data.Of([]byte(test[0]))
		if got := name + " " + id + " " + string(value); got != test[1] || ok != (name != "") {
			t.Errorf("%s gave %s, %v", test[0], got, ok)
		}
	}
}

func TestADeltaTakesOneAllocation(t *testing.T) {
	decoder := agui.Decoder{Emit: func(*agui.Event) error { return nil }}
	data := []byte(`{"type":"TEXT_MESSAGE_CONTENT","timestamp":1,"messageId":"message","delta":"token ","rawEvent":{"a":[1]}}`)
	if allocations := testing.AllocsPerRun(100, func() { _ = decoder.Add(data) }); allocations > 1 {
		t.Fatalf("a delta took %v allocations", allocations)
	}
}

func FuzzDecoder(f *testing.F) {
	for _, test := range assemblies {
		f.Add(test.stream)
	}
	f.Add(`{"type":"STATE_DELTA","delta":[{"op":"add","path":"","value":null},{"op":"move","from":"/a","path":"/b"}]}`)
	f.Fuzz(func(t *testing.T, stream string) {
		thread, _, _ := assemble(stream)
		frame, err := (&agui.Event{Type: agui.MessagesSnapshot, Messages: thread.Messages, Snapshot: thread.State()}).AppendFrame(nil)
		if err != nil || bytes.Count(frame, []byte("\n")) != 2 {
			t.Fatalf("the thread's frame is %q, %v", frame, err)
		}
	})
}
