package aguiapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/httpapi/internal/aguiapi"
	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

const deploying = `assistant: deploy{"target":"staging"}`

func TestANewMessageGetsItsAnswerAndNoSnapshot(t *testing.T) {
	c := newRig(t).tab("demo", "a/b c")
	for _, words := range []string{"grüße,\n\"世界\"", "again"} {
		if end := c.send(words); end.Outcome.Type != agui.Success || len(c.saw(agui.MessagesSnapshot)) > 0 {
			t.Fatal(show(c.events))
		}
	}
	c.wantTalk(c.Messages, "user:grüße,\n\"世界\"", "assistant:grüße,\n\"世界\"", "user:again", "assistant:again")
	c.wantHistory()
}

func TestAnUnknownThreadLeavesTheClientItsGreeting(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	c.Add(&agui.Message{ID: "hi", Role: agui.RoleAssistant, Content: agui.Quote("Hello")})
	c.run()
	c.wantTalk(c.Messages, "assistant:Hello")
}

func TestAMessageThatIsSentTwiceStartsOneTurn(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	c.send("once")
	c.Reset(c.Messages[:1])
	c.run()
	c.wantTalk(c.Messages, "user:once", "assistant:once")
	c.wantHistory()
}

func TestOnlyAPlainYesApproves(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	asked := c.interrupts(c.send("/tool"), 1)[0]
	if asked.Reason != "tool_call" || asked.CallID != c.Messages[1].Calls[0].ID {
		t.Fatal(show(asked))
	}
	for _, vague := range []string{`{"approve":true}`, `"yes"`, `{"approved":"true"}`, `null`} {
		c.wantJSON("the interrupt", c.interrupts(c.run(resolve(asked, vague)), 1)[0], show(asked))
	}
	c.restart()
	c.wantJSON("the interrupt", c.interrupts(c.tab("demo", "t").run(), 1)[0], show(asked))
	c.run(resolve(asked, `{"approved":true}`))
	if len(c.saw(agui.CallResult)) != 1 {
		t.Fatalf("the result was no event of %s", show(c.events))
	}
	c.run(resolve(c.interrupts(c.send("/tool"), 1)[0], `{"approved":false,"reason":"not now"}`))
	c.wantTalk(c.Messages, "user:/tool", deploying, "tool:deploy ok", "assistant:tool said: deploy ok",
		"user:/tool", deploying, "tool:permission denied: not now", "assistant:tool said: permission denied: not now")
	c.wantHistory()
}

func TestAGateThatWasAnsweredElsewhereEndsTheRunWell(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	asked := c.interrupts(c.send("/tool"), 1)[0]
	c.answerGates(`{"action":"Approve"}`)
	if end := c.run(resolve(asked, `{"approved":false}`)); end.Type != agui.RunFinished {
		t.Fatal(show(end))
	}
	c.wantTalk(c.Messages, "user:/tool", deploying, "tool:deploy ok", "assistant:tool said: deploy ok")
}

func TestAMessageAtAGateDeniesIt(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	asked := c.interrupts(c.send("/tool"), 1)[0]
	c.add("never mind").run(agui.Resume{InterruptID: asked.ID, Status: agui.Cancelled})
	c.wantTalk(c.Messages, "user:/tool", deploying, "tool:permission denied", "assistant:tool said: permission denied", "user:never mind", "assistant:never mind")
	c.wantHistory()
}

func TestAQuestionTakesAString(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	asked := c.interrupts(c.send("/ask"), 1)[0]
	c.wantJSON("the question", []any{asked.Reason, asked.Message, asked.Schema}, `["input_required","Which colour?",{"type":"string","enum":["red","blue"]}]`)
	c.run(resolve(asked, `"blue"`))
	c.wantTalk(c.Messages[2:], "tool:blue", "assistant:tool said: blue")
	c.wantHistory()
}

var locate = json.RawMessage(`[{"name":"locate","description":"Where?","parameters":{"type":"object"}}]`)

func (c *tab) addResult(callID, content string) *tab {
	c.Add(&agui.Message{ID: "mine-" + callID, Role: agui.RoleTool, CallID: callID, Content: agui.Quote(content)})
	return c
}

func TestAClientToolIsAnsweredByAToolMessage(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	c.fields["tools"] = locate
	end := c.send("/call locate")
	c.wantJSON("the outcome", end.Outcome, fmt.Sprintf(`{"type":"success","pendingToolCallIds":[%q]}`, c.Messages[1].Calls[0].ID))
	c.addResult(end.Outcome.Pending[0], "Oslo").run()
	c.wantTalk(c.Messages[2:], "tool:Oslo", "assistant:tool said: Oslo")
	c.wantHistory()

	c.send("/call locate")
	c.send("no, thanks")
	c.wantHistory()
}

func TestStopCancelsTheRunAndAFailureIsItsError(t *testing.T) {
	c := newRig(t).tab("demo", "a/b")
	stopped := false
	end := c.add("/slow 100000").runUntil(func(e *agui.Event) bool {
		if e.Type == agui.TextContent && !stopped {
			stopped = true
			c.do("POST", "/v1/ag-ui/demo/a%2Fb/stop", "")
		}
		return false
	})
	c.wantJSON("the outcome", end.Outcome, `{"type":"cancelled"}`)
	c.wantJSON("the end", c.send("/fail"), `{"type":"RUN_ERROR","message":"The demo agent failed, as asked."}`)
	c.wantHistory()
}

func TestATabThatIsOutOfDateIsPutInOrder(t *testing.T) {
	r := newRig(t, turnlog.Agent{Name: "thinker", Agent: agent.Func(func(_ context.Context, turn agent.Turn) error {
		turn.Thinking("hm")
		turn.Text("so")
		return nil
	})})
	old, other := r.tab("thinker", "t"), r.tab("thinker", "t")
	other.send("one")
	old.send("two")
	old.run()
	r.wantTalk(old.Messages, "user:one", "reasoning:hm", "assistant:so", "user:two", "reasoning:hm", "assistant:so")
}

func TestAResultThatATabMissedComesBeforeItsActivity(t *testing.T) {
	c := newRig(t).tab("ag-ui", "t")
	c.say(call("a", "look", "{}"), `{"type":"TOOL_CALL_END","toolCallId":"a"}`, `{"type":"ACTIVITY_SNAPSHOT","messageId":"p","activityType":"plan","content":{}}`)
	c.add("go").runUntil(func(e *agui.Event) bool { return e.Type == agui.ActivitySnapshot })
	c.say(result("a", "seen"), finished, "")
	c.tab("ag-ui", "t").run()
	c.run()
	c.wantTalk(c.Messages, "user:go", "assistant: look{}", "tool:seen", "activity:")
}

func TestACutHistoryRewindsOnlyOnRequest(t *testing.T) {
	c := newRig(t).tab("demo", "t")
	c.send("one")
	c.send("two")
	c.Reset(c.Messages[:2])
	c.path += "?rewind=1"
	c.send("three")
	c.wantTalk(c.Messages, "user:one", "assistant:one", "user:three", "assistant:three")
	c.wantHistory()
}

func TestASnapshotHasTheNewestTurnsThatAClientCanTake(t *testing.T) {
	t.Parallel()
	var earlier []*piece.Turn
	for i := range 3 {
		input := event.Message{ID: fmt.Sprint(i), Blocks: []event.Block{event.Text("go")}}
		earlier = append(earlier, &piece.Turn{ID: uuid.New(), Input: input, Pieces: []piece.Piece{{Kind: piece.Text, Text: strings.Repeat("x", 3<<20)}}})
	}
	translate := must(must(aguiapi.Read([]byte(`{"threadId":"t"}`))).Translate(&stock.Reply{
		Cause: stock.Watching, Session: uuid.New(), Earlier: func(yield func(*piece.Turn, error) bool) {
			for _, turn := range earlier {
				yield(turn, nil)
			}
		},
	}))
	frames := must(translate(nil, &piece.Piece{Kind: piece.End, End: &piece.Ending{}}))
	if len(frames) > 8<<20 || !bytes.Contains(frames[:500], []byte(`"messages":[{"id":"1","role":"user"`)) {
		t.Fatalf("the run has %d bytes: %.500s", len(frames), frames)
	}
}

func TestTheDataOfAnAISDKAgentBecomesActivities(t *testing.T) {
	c := newRig(t).tab("ai-sdk", "t")
	c.say(`{"type":"start"}`, `{"type":"data-weather","id":"w","data":1}`, `{"type":"data-toast","data":"hi","transient":true}`,
		`{"type":"text-start","id":"0"}`, `{"type":"text-delta","id":"0","delta":"Sunny"}`, `{"type":"text-end","id":"0"}`,
		`{"type":"data-weather","id":"w","data":2}`, `{"type":"source-url","sourceId":"s","url":"https://example.com"}`, `{"type":"finish"}`, "[DONE]", "")
	c.send("weather?")
	c.wantTalk(c.Messages, "user:weather?", "activity:", "assistant:Sunny", "activity:")
	c.wantJSON("the activity", []any{c.Messages[1].ActivityType, c.Messages[1].Content}, `["data-weather",{"id":"w","data":2}]`)
	c.wantJSON("the custom events", c.saw(agui.Custom), `[{"type":"CUSTOM","name":"toast","value":"hi"}]`)
	c.wantHistory()
}
