package aguiapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
)

func TestARemoteGetsBackAllThatItSent(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.SetState(json.RawMessage(`{"todo":[]}`))
	c.fields = map[string]any{"context": []any{map[string]any{"description": "d", "value": "v"}}, "forwardedProps": map[string]any{"tone": "dry"}}
	c.answer(
		`{"type":"STEP_STARTED","stepName":"plan"}`, `{"type":"RAW","event":1}`, `{"type":"OF_THE_FUTURE"}`,
		`{"type":"REASONING_MESSAGE_CHUNK","messageId":"why","delta":"hm"}`,
		`{"type":"REASONING_ENCRYPTED_VALUE","subtype":"message","entityId":"why","encryptedValue":"sig"}`,
		`{"type":"TEXT_MESSAGE_START","messageId":"m","name":"ann","metadata":{"a":1}}`,
		`{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"\ud83d","metadata":{"b":2}}`,
		`{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"\ude00"}`, `{"type":"TEXT_MESSAGE_END","messageId":"m"}`,
		`{"type":"TOOL_CALL_START","toolCallId":"c","toolCallName":"look","parentMessageId":"m"}`,
		`{"type":"REASONING_ENCRYPTED_VALUE","subtype":"tool-call","entityId":"c","encryptedValue":"gis"}`,
		`{"type":"TOOL_CALL_ARGS","toolCallId":"c","delta":"{\"q\": 1}"}`, `{"type":"TOOL_CALL_END","toolCallId":"c"}`,
		`{"type":"TOOL_CALL_RESULT","messageId":"r","toolCallId":"c","content":[{"type":"text","text":"seen"}]}`,
		`{"type":"STATE_DELTA","delta":[{"op":"add","path":"/todo/-","value":"milk"}]}`,
		`{"type":"STATE_DELTA","delta":[{"op":"remove","path":"/nothing"}]}`,
		`{"type":"CUSTOM","name":"ping","value":null}`,
		`{"type":"ACTIVITY_SNAPSHOT","messageId":"a","activityType":"plan","content":{"n":1}}`,
		`{"type":"ACTIVITY_DELTA","messageId":"a","activityType":"plan","patch":[{"op":"replace","path":"/n","value":2}]}`,
		`{"type":"RUN_FINISHED","threadId":"t","runId":"r","result":7}`)
	c.wantJSON("the result", c.send("hi").Result, `7`)
	first := c.posted()
	c.wantJSON("the request", []any{first.ThreadID, first.State, first.Context, first.ForwardedProps, first.Tools},
		`["t",{"todo":[]},[{"description":"d","value":"v"}],{"tone":"dry"},[]]`)
	c.wantJSON("the custom events", c.saw(agui.Custom), `[{"type":"CUSTOM","name":"ping","value":null}]`)
	const answer = `{"id":"why","role":"reasoning","content":"hm","encryptedValue":"sig"},
		{"id":"m","role":"assistant","name":"ann","content":"😀","metadata":{"a":1,"b":2},"toolCalls":[
			{"id":"c","type":"function","function":{"name":"look","arguments":"{\"q\": 1}"},"encryptedValue":"gis"}]},
		{"id":"r","role":"tool","toolCallId":"c","content":[{"type":"text","text":"seen"}]}`
	c.wantJSON("the answer", c.Messages[1:], `[`+answer+`,{"id":"a","role":"activity","activityType":"plan","content":{"n":2}}]`)
	c.wantHistory()

	c.restart()
	c.answer()
	c.do("POST", "/v1/chat/ag-ui", `{"id":"t","locale":"nb","messages":[{"id":"u2","role":"user","parts":[{"type":"text","text":"more"}]}]}`)
	second := c.posted()
	c.wantJSON("the history", second.Messages[1:], `[`+answer+`,{"id":"u2","role":"user","content":"more"}]`)
	c.wantJSON("the rest", []any{second.State, second.ForwardedProps}, `[{"todo":["milk"]},{"locale":"nb"}]`)
}

func TestFilesReachARemoteAsDataAndTheHistoryAsLinks(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	const content = `[{"type":"image","source":{"type":"data","value":"iVBORw0KGgo=","mimeType":"image/png"},"metadata":{"alt":"dot"}},
		{"type":"video","source":{"type":"url","value":"https://example.com/v.mp4"}},{"type":"text","text":"What?"}]`
	c.Add(&agui.Message{ID: "u", Role: agui.RoleUser, Name: "ann", Content: json.RawMessage(content)})
	c.answer(text("m", "A dot."))
	c.run()
	c.wantJSON("the message", c.posted().Messages, `[{"id":"u","role":"user","name":"ann","content":`+content+`}]`)

	c.run()
	var parts []agui.Part
	_ = json.Unmarshal(c.Messages[0].Content, &parts)
	link := parts[0].Source.Value
	if status, file := c.do("GET", strings.TrimPrefix(link, c.url), ""); status != http.StatusOK || string(file) != "\x89PNG\r\n\x1a\n" {
		t.Fatalf("%s gave %d %q", link, status, file)
	}
	c.wantJSON("the parts", parts, strings.Replace(content, `"data","value":"iVBORw0KGgo="`, `"url","value":"`+link+`"`, 1))
}

func approval(callID string) string {
	return fmt.Sprintf(`{"id":"int-%s","reason":"tool_call","toolCallId":%q}`, callID, callID)
}

func TestAllAnswersOfAStepGoInOneRequest(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.fields["tools"] = locate
	c.answer(call("a", "pay", "{}"), call("b", "pay", "{}"), call("c", "locate", "{}"), call("d", "look", "{}"),
		result("d", "seen"), interrupted(approval("a")+","+approval("b")))
	asked := c.interrupts(c.send("go"), 2)
	c.wantJSON("the tools", c.posted().Tools, string(locate))
	c.restart()
	end := c.run(resolve(asked[0], `{"approved":true,"editedArgs":{"n":1}}`), resolve(asked[1], `{"approved":false,"reason":"no","sneak":1}`))
	c.wantJSON("the outcome", end.Outcome, `{"type":"success","pendingToolCallIds":["c"]}`)

	c.answer(result("a", "paid"), text("n", "Done."))
	c.addResult("c", "Oslo").run()
	second := c.posted()
	c.wantJSON("the resume", second.Resume, `[{"interruptId":"int-a","status":"resolved","payload":{"approved":true,"editedArgs":{"n":1}}},
		{"interruptId":"int-b","status":"resolved","payload":{"approved":false,"reason":"no"}}]`)
	c.wantTalk(second.Messages, "user:go", "assistant: pay{} pay{} locate{} look{}", "tool:seen", "tool:Oslo")
	c.wantTalk(c.Messages[2:], "tool:seen", "tool:Oslo", "tool:paid",
		"tool:The tool was not run: permission was denied. The reason given was: no", "assistant:Done.")
	c.wantHistory()
}

func TestAnAnswerFromElsewherePostsTheStateThatTheRemoteLeft(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.SetState(json.RawMessage(`{"n":1}`))
	c.answer(`{"type":"STATE_SNAPSHOT","snapshot":{"n":2}}`, call("a", "pay", "{}"), interrupted(approval("a")))
	c.send("go")
	c.posted()
	c.answer(result("a", "paid"))
	c.answerGates(`{"action":"Approve"}`)
	c.wantJSON("the state", c.posted().State, `{"n":2}`)
}

func TestAnOldTabsResultDoesNotAnswerALaterCallWithItsID(t *testing.T) {
	r := newRig(t)
	old, other := r.tab("ai-sdk", "t"), r.tab("ai-sdk", "t")
	calling := []string{`{"type":"tool-input-available","toolCallId":"c","toolName":"locate","input":{}}`, `{"type":"finish"}`, "[DONE]", ""}
	r.say(calling...)
	first := old.send("one").Outcome.Pending[0]
	other.run()
	r.say(`{"type":"finish"}`, "[DONE]", "")
	other.addResult(first, "Oslo").run()
	r.say(calling...)
	second := other.send("two").Outcome
	r.say(`{"type":"finish"}`, "[DONE]", "")
	r.wantJSON("the outcome", old.addResult(first, "Rome").run().Outcome, show(second))
}

// announced is an interrupt as ag-ui-langgraph sends it by default.
func announced(id, value string) string {
	return fmt.Sprintf(`{"type":"CUSTOM","name":"on_interrupt","value":%s,"rawEvent":{"id":%q}}`, agui.Quote(value), id)
}

func TestLangGraphsInterrupts(t *testing.T) {
	for name, test := range map[string]struct {
		events, answers []string
		resume, props   string
	}{
		"of words": {
			[]string{announced("i", "Go on?")}, []string{`{"action":"Deny","values":{"reason":"no"}}`},
			`[{"interruptId":"i","status":"resolved","payload":{"approved":false,"reason":"no"}}]`, `{}`,
		},
		"that want a boolean": {
			[]string{announced("i", `{"response_schema":{"type":"boolean"}}`)}, []string{`{"action":"Deny"}`},
			`[{"interruptId":"i","status":"resolved","payload":false}]`, `{}`,
		},
		"that are several": {
			[]string{announced("i", "A?"), announced("j", "B?")}, []string{`{"action":"Approve"}`, `{"action":"Approve","values":{"payload":"red"}}`},
			`null`, `{"command":{"resume":{"i":{"approved":true},"j":"red"}}}`,
		},
		"of its middleware": {
			[]string{call("a", "pay", `{"n": 1}`), call("b", "pay", `{"n": 2}`),
				announced("i", `{"action_requests":[{"name":"pay","args":{"n":1}},{"name":"pay","args":{"n":2}}]}`)},
			[]string{`{"action":"Approve"}`, `{"action":"Deny","values":{"reason":"no"}}`},
			`[{"interruptId":"i","status":"resolved","payload":{"decisions":[{"type":"approve"},{"type":"reject","message":"no"}]}}]`, `{}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newRig(t).tab("ag-ui", "t")
			c.answer(test.events...)
			c.interrupts(c.send("go"), len(test.answers))
			c.posted()
			c.answer(text("n", "Done."))
			c.answerGates(test.answers...)
			second := c.posted()
			c.wantJSON("the answer", []any{second.Resume, second.ForwardedProps}, "["+test.resume+","+test.props+"]")
			if c.run(); strings.Contains(show(c.Messages)+show(second.Messages), "interrupt") || agui.TextOf(c.Messages[len(c.Messages)-1].Content) != "Done." {
				t.Fatal(show(c.Messages), show(second.Messages))
			}
		})
	}
}

func TestOnlyAGateResumesAnInterrupt(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.fields["forwardedProps"] = json.RawMessage(`{"command":{"resume":true,"goto":"a"},"Command":{"\u0072esume":true},"n":1.0}`)
	c.answer()
	c.send("go")
	c.wantJSON("the props", c.posted().ForwardedProps, `{"command":{"goto":"a"},"Command":{},"n":1}`)

	c.answer()
	c.do("POST", "/v1/chat/ag-ui", `{"id":"t","command":{"resume":true},"messages":[{"id":"u2","role":"user","parts":[{"type":"text","text":"more"}]}]}`)
	c.wantJSON("the props of useChat", c.posted().ForwardedProps, `{"command":{}}`)
}

func TestAFreeFormPayloadIsPassedOn(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	for _, payload := range []string{`{"colour":"red"}`, `"red"`, `false`} {
		c.answer(interrupted(`{"id":"i","reason":"input_required","message":"Which?","metadata":{"k":1}}`))
		asked := c.interrupts(c.send("go"), 1)[0]
		c.wantJSON("the interrupt", asked, `{"id":"`+asked.ID+`","reason":"input_required","message":"Which?","metadata":{"k":1}}`)
		c.posted()
		c.answer()
		c.run(resolve(asked, payload))
		c.wantJSON("the resume", c.posted().Resume, `[{"interruptId":"i","status":"resolved","payload":`+payload+`}]`)
	}
}

func TestASnapshotAddsWhatWasNotStreamedAndNothingTwice(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t").add("go")
	const theirs = `{"id":"m","role":"assistant","content":"One.","toolCalls":[{"id":"a","type":"function","function":{"name":"look","arguments":"{}"}}]},
		{"id":"renamed","role":"tool","toolCallId":"a","content":"seen"},{"id":"m2","role":"assistant","content":"Two."},
		{"id":"m3","role":"assistant","content":"Three.","toolCalls":[{"id":"b","type":"function","function":{"name":"look","arguments":"{}"}}]},
		{"id":"rb","role":"tool","toolCallId":"b","content":"too"}`
	snapshot := `{"type":"MESSAGES_SNAPSHOT","messages":[` + show(c.Messages[0]) + `,` + theirs + `]}`
	c.answer(text("aside", "Psst."), text("m", "One."), call("a", "look", "{}"), result("a", "seen"), text("streamed", "Two."), snapshot, snapshot,
		`{"type":"STATE_SNAPSHOT","snapshot":{"n":1,"messages":[{"type":"human","additional_kwargs":{}}]}}`)
	c.run()
	c.wantTalk(c.Messages[1:], "assistant:Psst.", "assistant:One. look{}", "tool:seen", "assistant:Two.", "assistant:Three. look{}", "tool:too")
	c.wantJSON("the state", c.State(), `{"n":1}`)
	c.wantHistory()

	c.posted()
	c.answer(snapshot) // It lacks the new message, and repeats only the old turn.
	c.send("more")
	c.wantJSON("what the remote gets back", c.posted().Messages[1:6], "["+theirs+"]")
	c.wantTalk(c.Messages[7:], "user:more")
}

func TestARemoteMayStreamBySnapshots(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	var events []string
	for i := range 600 {
		events = append(events, `{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"m","role":"assistant","content":"`+strings.Repeat("x", i+1)+`"}]}`)
	}
	c.answer(events...)
	c.wantJSON("the outcome", c.send("go").Outcome, `{"type":"success"}`)
	c.wantTalk(c.Messages, "user:go", "assistant:"+strings.Repeat("x", 600))
}

// A model refuses a conversation in which a call has no result.
func TestACallThatAStopClosedKeepsItsResultBesideASnapshot(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.answer(call("a", "pay", "{}"), `{"type":"MESSAGES_SNAPSHOT","messages":[`+
		`{"id":"new","role":"assistant","toolCalls":[{"id":"a","type":"function","function":{"name":"pay","arguments":"{}"}}]}]}`, interrupted(approval("a")))
	c.send("go")
	c.posted()
	c.do("POST", "/v1/ag-ui/ag-ui/t/stop", "")
	c.run()
	c.answer()
	c.send("next")
	c.wantTalk(c.posted().Messages, "user:go", "assistant: pay{}", "tool:"+agent.NotRun.Text, "user:next")
}

func TestTheThreadChangesWhenTheRemotesOwnRecordIsOutOfDate(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.path += "?rewind=1"
	threadOf := func(events ...string) string {
		c.answer(events...)
		c.send("go")
		return c.posted().ThreadID
	}
	first := threadOf()
	c.Reset(nil)
	rewound, same := threadOf(), threadOf(announced("i", "Go on?"))
	c.do("POST", "/v1/ag-ui/ag-ui/t/stop", "")
	c.run()
	if stopped := threadOf(); first != "t" || rewound == first || same != rewound || stopped == rewound || stopped != threadOf() {
		t.Fatal(first, rewound, same, stopped)
	}

	const fails = `{"type":"RUN_ERROR","message":"No."}`
	before := threadOf(call("a", "look", "{}"), result("a", "seen"), fails)
	if kept, left := threadOf(call("b", "look", "{}"), fails), threadOf(); kept != before || left == kept {
		t.Fatal(before, kept, left)
	}
}

func TestABadRunFailsItsTurnAndKeepsItsText(t *testing.T) {
	r := newRig(t)
	for i, test := range [][2]string{
		{"", "was cut off"},
		{`[1]`, "not of its protocol"},
		{`{"type":"TOOL_CALL_START","toolCallId":"c"}`, "not of its protocol"},
		{`{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":5}`, "not of its protocol"},
		{`{"type":"STATE_DELTA","delta":[{"op":"add","path":"no slash","value":1}]}`, "not of its protocol"},
		{`{"type":"TOOL_CALL_RESULT","messageId":"r","toolCallId":"c","content":[1]}`, "not of its protocol"},
		{interrupted(""), "not of its protocol"},
		{`{"type":"STATE_SNAPSHOT","snapshot":"` + strings.Repeat("x", agui.MaxStateBytes) + `"}`, "state is over"},
		{`{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","delta":"` + strings.Repeat("x", agent.MaxInputBytes+1) + `"}`, "over 256 KiB of arguments"},
		{`{"type":"RUN_ERROR","message":"Out of credit."}`, "Out of credit."},
		{`{"type":"RUN_FINISHED","outcome":{"type":"cancelled"}}`, "cancelled its run"},
	} {
		c := r.tab("ag-ui", fmt.Sprint(i))
		if r.say(text("m", "Kept."), test[0]); test[0] != "" {
			r.say("")
		}
		if end := c.send("go"); end.Type != agui.RunError || !strings.Contains(end.Message, test[1]) {
			t.Fatalf("after %.80s the run ended with %s", test[0], show(end))
		}
		c.wantTalk(c.Messages, "user:go", "assistant:Kept.")
		c.wantHistory()
	}
}
