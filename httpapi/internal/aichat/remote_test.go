package aichat_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

func remoteChat(t *testing.T, streams ...string) (*chat, *route) {
	t.Parallel()
	s, app := serveRemote(t, script(streams...))
	return s.chat(t, "c"), app
}

func says(words string) string {
	return `{"type":"start-step"}
{"type":"text-start","id":"0"}
{"type":"text-delta","id":"0","delta":"` + words + `"}
{"type":"text-end","id":"0"}
{"type":"finish"}`
}

func TestARemoteGetsWhatTheClientPosted(t *testing.T) {
	c, app := remoteChat(t, says("hi"), says("again"))
	c.fields = object{"model": "small", "tools": []string{"search"}}
	c.sendMessage(object{"metadata": object{"at": 1}, "parts": []object{
		{"type": "file", "mediaType": "image/png", "filename": "a.png", "url": "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte("pixels"))},
		{"type": "file", "mediaType": "text/plain", "url": "data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte("notes"))},
		{"type": "text", "text": "look"},
	}})
	c.send("more")
	c.answer = nil
	c.equal("the request", app.posts()[1], decode[object](c.body(nil)))
}

func TestARemoteIsToldAConversationOfOurOwnAPI(t *testing.T) {
	c, app := remoteChat(t, says("hi"))
	_, created := c.server.call("POST", "/v1/sessions", `{"name":"c","settings":{"tools":[{"name":"locate"}]},"blocks":[
		{"type":"text","text":"read"},{"type":"document","name":"n.txt","text":"notes"},{"type":"image","source":{"url":"https://example.com/a"}}]}`)
	c.resume()
	c.expect("hi", "stop")
	if len(app.posts()) != 1 {
		t.Fatal(created)
	}
	post := app.posts()[0]
	c.equal("the tools", post["tools"], object{"locate": object{"parameters": object{"type": "object"}}})
	c.equal("the parts", post["messages"].([]any)[0].(object)["parts"], []object{
		{"type": "text", "text": "read"},
		{"type": "file", "mediaType": "text/plain", "filename": "n.txt", "url": "data:text/plain;base64,bm90ZXM="},
		{"type": "file", "mediaType": "image/*", "url": "https://example.com/a"},
	})
}

func TestAStepsAnswersGoInOnePost(t *testing.T) {
	c, app := remoteChat(t, `{"type":"start-step"}
{"type":"tool-input-available","toolCallId":"a","toolName":"pay","input":{"n":1.0e3}}
{"type":"tool-approval-request","toolCallId":"a","approvalId":"A","signature":"signed"}
{"type":"tool-input-available","toolCallId":"b","toolName":"pay","input":{}}
{"type":"tool-approval-request","toolCallId":"b","approvalId":"B"}
{"type":"tool-input-available","toolCallId":"c","toolName":"locate","input":{}}
[DONE]`, `{"type":"tool-output-available","toolCallId":"a","output":{"paid":true}}
`+says("done"))
	c.send("go")
	c.expect("tool-pay:approval-requested|tool-pay:approval-requested|tool-locate:input-available", "tool-calls")
	c.output(c.waiting("input-available")[0], 7)
	c.approve(c.waiting("approval-requested")[0], true, "")
	c.post(nil)
	c.expect("tool-pay:approval-responded|tool-pay:approval-requested|tool-locate:output-available", "tool-calls")

	c.server.restart()
	if c.resume(); c.count("tool-input-available") != 2 {
		t.Errorf("the client's tool would run again: %s", encode(c.chunks))
	}
	c.approve(c.waiting("approval-requested")[0], false, "too much")
	want := decode[object](c.body(nil))
	c.post(nil)
	c.expect("tool-pay:output-available|tool-pay:output-denied|tool-locate:output-available|done", "stop")
	c.equal("the requests after the first", app.posts()[1:], []object{want})
	c.agrees()
}

func TestARouteOfOneStepGoesOnWhenTheClientAsks(t *testing.T) {
	step := `{"type":"start-step"}
{"type":"data-progress","id":"p","data":"#"}
{"type":"tool-input-available","toolCallId":"#","toolName":"weather","input":{}}
{"type":"tool-output-available","toolCallId":"#","output":"sunny"}
{"type":"finish","finishReason":"tool-calls"}`
	c, app := remoteChat(t, strings.ReplaceAll(step, "#", "1"), strings.ReplaceAll(step, "#", "2"), says("fine"), says("again"))
	c.send("go")
	c.expect("data-progress|tool-weather:output-available", "tool-calls")
	other := c.server.chat(t, c.id)
	other.resume()
	c.post(nil)
	want := decode[object](c.body(nil))
	c.post(nil)
	const whole = "data-progress|tool-weather:output-available|tool-weather:output-available|fine"
	c.expect(whole, "stop")
	c.agrees()
	other.post(nil)
	other.expect(whole, "stop")
	c.equal("the last requests", app.posts()[2:], []object{want})

	c.cutAfter("u1")
	c.post(object{"trigger": "regenerate-message"})
	c.expect("again", "stop")
	c.agrees()
}

func TestAnEmptyLastStepIsNotPostedForEver(t *testing.T) {
	c, app := remoteChat(t, `{"type":"start-step"}
{"type":"tool-input-available","toolCallId":"a","toolName":"weather","input":{}}
{"type":"tool-output-available","toolCallId":"a","output":"sunny"}
{"type":"start-step"}
{"type":"finish"}`)
	c.send("go")
	if c.agrees(); len(c.parts()) != 2 {
		t.Errorf("the client has %s", encode(c.parts()))
	}
	if c.post(nil); c.ending != "interrupted" || len(app.posts()) != 1 {
		t.Errorf("the reply ended with %q, after %d posts", c.ending, len(app.posts()))
	}
}

func TestLargePartsComeBackWhole(t *testing.T) {
	large := strings.Repeat("é\n"+strings.Repeat("x", 96), 3100) // more than a call or a result holds, and three fill a step
	quoted := encode(large)
	c, app := remoteChat(t, `{"type":"tool-input-available","toolCallId":"a","toolName":"write","input":`+quoted+`}
{"type":"file","mediaType":"image/png","url":`+quoted+`}
{"type":"tool-output-available","toolCallId":"a","output":[`+quoted+`]}
[DONE]`, says("ok"))
	c.send("go")
	parts := c.parts()
	c.equal("the parts", []any{parts[0]["input"], parts[0]["output"], parts[1]["url"]}, []any{large, []string{large}, large})
	c.agrees()
	c.send("more")
	c.equal("the request", app.posts()[1]["messages"], c.earlier)
}

func TestAnAnswerThatFailsKeepsItsTextAndClosesItsCalls(t *testing.T) {
	const start = `{"type":"text-start","id":"0"}
{"type":"text-delta","id":"0","delta":"so \ud83d"}
{"type":"text-delta","id":"0","delta":"\ude00"}
{"type":"tool-input-available","toolCallId":"a","toolName":"run","input":{}}
{"type":"tool-input-available","toolCallId":"b","toolName":"ask","input":{}}
{"type":"tool-approval-request","toolCallId":"b","approvalId":"B"}
{"type":"tool-input-start","toolCallId":"c","toolName":"half"}
{"type":"tool-input-delta","toolCallId":"c","inputTextDelta":"{\"a\":"}
`
	for end, want := range map[string]string{
		``: "cut off",
		`{"type":"error","errorText":"No credit."}`:                                            "No credit.",
		`{"type":"abort"}`:                                                                     "aborted",
		`{"type":"RUN_STARTED"}`:                                                               "protocol",
		`{"type":"text-delta","id":"1","delta":"x"}`:                                           "protocol",
		`{"type":"text-delta","id":"0","delta":1}`:                                             "protocol",
		`{"type":"tool-output-available","toolCallId":"z","output":1}`:                         "protocol",
		`{"type":"tool-approval-request","toolCallId":"a","approvalId":"B"}`:                   "protocol",
		strings.Repeat(`{"type":"custom","kind":"a.b"}`+"\n", 10_000):                          "over 10000 parts",
		`{"type":"message-metadata","messageMetadata":"` + strings.Repeat("x", 300_000) + `"}`: "of metadata",
	} {
		t.Run(want, func(t *testing.T) {
			c, _ := remoteChat(t, start+end)
			c.send("go")
			if !strings.HasPrefix(c.shown(), "so 😀|tool-run:output-error|tool-ask:output-denied|tool-half:output-error") || !strings.Contains(c.ending, want) {
				t.Fatalf("the client shows %.200q and ended with %q", c.shown(), c.ending)
			}
			c.agrees()
		})
	}
}

func TestTransientDataIsOnlyLive(t *testing.T) {
	c, _ := remoteChat(t, `{"type":"data-note","data":1,"transient":true}
{"type":"tool-input-available","toolCallId":"a","toolName":"locate","input":{}}
[DONE]`)
	c.send("go")
	if c.resume(); c.count("data-note") != 0 {
		t.Errorf("a replay has %s", encode(c.chunks))
	}
}

func TestACopyOfAChatKeepsWhatItsGatesWereAnswered(t *testing.T) {
	const asks = `{"type":"start-step"}
{"type":"tool-input-available","toolCallId":"a","toolName":"pay","input":{}}
{"type":"tool-approval-request","toolCallId":"a","approvalId":"A","signature":"signed"}
{"type":"tool-input-available","toolCallId":"b","toolName":"wipe","input":{}}
{"type":"tool-approval-request","toolCallId":"b","approvalId":"B"}
{"type":"tool-input-available","toolCallId":"c","toolName":"locate","input":{}}
[DONE]`
	c, app := remoteChat(t, asks, `{"type":"tool-output-available","toolCallId":"a","output":"paid"}
`+says("done"), asks)
	c.send("go")
	c.answerElsewhere(`{"action":"` + event.ActionApproveAlways + `"}`)
	c.approve(c.waiting("approval-requested")[1], false, "not that")
	c.output(c.waiting("input-available")[0], 7)
	c.post(nil)
	session, want := c.history()

	_, reply := c.server.call("POST", "/v1/sessions/"+session+"/fork", `{"name":"fork"}`)
	fork := c.server.chat(t, "fork")
	_, fork.earlier = fork.history()
	c.equal("the fork", fork.earlier, want)

	_, export := c.server.call("GET", "/v1/sessions/"+decode[object](reply)["session_id"].(string)+"/export", "")
	other, _ := serveRemote(t, script())
	other.call("POST", "/v1/import", export)
	_, imported := other.chat(t, "fork").history()
	c.equal("its import", imported, want)

	fork.sent = c.sent
	fork.send("again")
	c.equal("what the remote gets", app.posts()[2]["messages"].([]any)[:2], want)
	fork.expect("tool-pay:approval-requested|tool-wipe:approval-requested|tool-locate:input-available", "tool-calls")
}

func TestAnOldCopysOutputDoesNotAnswerALaterCallWithItsID(t *testing.T) {
	const calls = `{"type":"start-step"}
{"type":"tool-input-available","toolCallId":"a","toolName":"locate","input":{}}
[DONE]`
	c, app := remoteChat(t, calls, calls, says("done"))
	c.send("go")
	old := c.server.chat(t, c.id)
	old.earlier = c.earlier
	old.resume()
	for _, tab := range []*chat{c, old} {
		tab.output(tab.waiting("input-available")[0], "Oslo")
		tab.post(nil)
		tab.expect("tool-locate:output-available|tool-locate:input-available", "tool-calls")
	}
	old.output(old.waiting("input-available")[0], "Rome")
	old.post(nil)
	old.expect("tool-locate:output-available|tool-locate:output-available|done", "stop")
	old.agrees()
	c.equal("the remote's posts", len(app.posts()), 3)
}
