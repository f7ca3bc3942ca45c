package aisdk

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// assembled are streams with what ai 7.0.185 makes of them.
var assembled = map[string]struct{ chunks, message string }{
	"texts side by side, and an id used again": {`
{"type":"text-start","id":"0","providerMetadata":{"p":{"n":1}}}
{"type":"reasoning-start","id":"0"}
{"type":"text-delta","id":"0","delta":"a"}
{"type":"reasoning-delta","id":"0","delta":"r","providerMetadata":{"p":{"signature":"s"}}}
{"type":"text-delta","id":"0","delta":"b"}
{"type":"text-end","id":"0","citations":[]}
{"type":"text-start","id":"0"}`, `{"parts":[
{"type":"text","text":"ab","state":"done","providerMetadata":{"p":{"n":1}},"citations":[]},
{"type":"reasoning","id":"0","text":"r","state":"streaming","providerMetadata":{"p":{"signature":"s"}}},
{"type":"text","text":"","state":"streaming"}]}`},

	"metadata is merged": {`
{"type":"start","messageMetadata":{"a":{"x":1},"b":[1]}}
{"type":"message-metadata","messageMetadata":null}
{"type":"finish","messageMetadata":{"a":{"y":2},"b":[2],"prototype":1}}`, `{"metadata":{"a":{"x":1,"y":2},"b":[2]},"parts":[]}`},

	"data is replaced by type and id, but not across a reset": {`
{"type":"data-a","id":"1","data":1,"own":true}
{"type":"data-b","id":"1","data":2}
{"type":"data-a","data":3}
{"type":"data-a","id":"1","data":4}
{"type":"data-a","id":"1","data":5,"transient":true}
{"type":"start-step"}
{"type":"data-c","id":"1","data":6}
{"type":"reset-step"}
{"type":"data-c","id":"1","data":7}`, `{"parts":[
{"type":"data-a","id":"1","data":4,"own":true},{"type":"data-b","id":"1","data":2},{"type":"data-a","data":3},
{"type":"step-start"},{"type":"data-c","id":"1","data":7}]}`},

	"a call is approved and runs": {`
{"type":"tool-input-start","toolCallId":"c","toolName":"pay","dynamic":true,"title":"Pay","providerMetadata":{"p":{"n":1}}}
{"type":"tool-input-available","toolCallId":"c","toolName":"pay","dynamic":true,"input":{"n":1}}
{"type":"tool-approval-request","toolCallId":"c","approvalId":"A","reason":"much","signature":"s","isAutomatic":false,"inputSchemaInput":null}
{"type":"start-step"}
{"type":"tool-approval-response","approvalId":"A","approved":true,"reason":"ok"}
{"type":"tool-output-available","toolCallId":"c","output":1,"preliminary":true}
{"type":"tool-output-available","toolCallId":"c","output":null,"providerMetadata":{"p":{"n":2}}}`, `{"parts":[
{"type":"dynamic-tool","toolName":"pay","toolCallId":"c","title":"Pay","state":"output-available","input":{"n":1},"output":null,
 "approval":{"id":"A","requestReason":"much","signature":"s","inputSchemaInput":null,"approved":true,"reason":"ok"},
 "callProviderMetadata":{"p":{"n":1}},"resultProviderMetadata":{"p":{"n":2}}},{"type":"step-start"}]}`},

	"a step shows once something follows it": {`
{"type":"start-step"}
{"type":"message-metadata","messageMetadata":{}}
{"type":"start-step"}
{"type":"finish-step"}
{"type":"finish"}`, `{"metadata":{},"parts":[{"type":"step-start"}]}`},

	"a call's id is used again in the next step": {`
{"type":"tool-input-error","toolCallId":"c","toolName":"a","input":"{","errorText":"bad"}
{"type":"start-step"}
{"type":"tool-input-start","toolCallId":"c","toolName":"b","providerExecuted":true}
{"type":"tool-input-delta","toolCallId":"c","inputTextDelta":"[1]"}
{"type":"tool-output-available","toolCallId":"c","output":2}`, `{"parts":[
{"type":"tool-a","toolCallId":"c","state":"output-error","input":"{","errorText":"bad"},{"type":"step-start"},
{"type":"tool-b","toolCallId":"c","state":"output-available","input":[1],"output":2,"providerExecuted":true}]}`},
}

// assemble skips the chunks that the client would refuse.
func assemble(chunks string) (m *Message, refused int) {
	m = &Message{}
	for line := range strings.Lines(strings.TrimSpace(chunks)) {
		if !json.Valid([]byte(line)) {
			refused++
		} else if chunk, err := ReadChunk([]byte(line)); err != nil || m.Add(chunk) != nil {
			refused++
		}
	}
	return m, refused
}

func decoded(t *testing.T, data []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%v: %s", err, data)
	}
	return v
}

func TestAssembly(t *testing.T) {
	for name, tc := range assembled {
		m, refused := assemble(tc.chunks)
		got := m.Object().without("id", "role").AppendJSON(nil)
		if refused > 0 || !reflect.DeepEqual(decoded(t, got), decoded(t, []byte(tc.message))) {
			t.Errorf("%s: %d chunks were refused, and the message is %s", name, refused, got)
		}

		retold := &Message{metadata: m.metadata}
		for _, chunk := range m.retell(nil) {
			if err := retold.Add(chunk); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if again := retold.Object().without("id", "role").AppendJSON(nil); !reflect.DeepEqual(decoded(t, again), decoded(t, got)) {
			t.Errorf("%s: told again, the message is %s", name, again)
		}
	}
}

func TestChunksThatTheClientRefuses(t *testing.T) {
	for _, chunk := range []string{
		`1`, `{}`, `{"Type":"start"}`, `{"type":"text"}`, `{"type":"text-start"}`, `{"type":"text-start","id":null}`,
		`{"type":"text-start","id":"0","providerMetadata":{"p":1}}`, `{"type":"text-end","id":"0"}`,
		`{"type":"tool-output-denied","toolCallId":"c"}`, `{"type":"tool-approval-response","approvalId":"A","approved":true}`,
		`{"type":"tool-input-start","toolCallId":"c","toolName":"t","dynamic":"yes"}`,
	} {
		if _, refused := assemble(chunk); refused != 1 {
			t.Errorf("%s was taken", chunk)
		}
	}
}

func TestACopyIsBroughtUpToDate(t *testing.T) {
	const (
		step  = `{"type":"start-step"}` + "\n"
		half  = `{"type":"text-start","id":"0"}` + "\n" + `{"type":"text-delta","id":"0","delta":"a"}` + "\n"
		whole = half + `{"type":"text-delta","id":"0","delta":"b"}` + "\n" + `{"type":"text-end","id":"0"}` + "\n"
	)
	data := func(n string) string { return `{"type":"data-n","id":"n","data":` + n + "}\n" }
	for name, tc := range map[string]struct{ had, now string }{
		"it lacks a step":         {step + whole, step + whole + step + whole},
		"it has half of a text":   {step + whole + step + half, step + whole + step + whole},
		"it has what was lost":    {step + whole + half, step + whole},
		"its data is out of date": {data("1") + step, data("2") + step + whole},
	} {
		client, _ := assemble(tc.had)
		server, _ := assemble(tc.now)
		client.parts, client.unseen, client.open = client.seen(), 0, nil
		for _, chunk := range server.retell(Posted{Parts: client.Object().Get("parts")}.List()) {
			if err := client.Add(chunk); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if got := client.Object().AppendJSON(nil); !reflect.DeepEqual(decoded(t, got), decoded(t, server.Object().AppendJSON(nil))) {
			t.Errorf("%s: the client has %s", name, got)
		}
	}
}
