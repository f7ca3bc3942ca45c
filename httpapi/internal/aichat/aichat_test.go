package aichat_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/httpapi/internal/aichat"
	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

func demoChat(t *testing.T) *chat {
	t.Parallel()
	return serve(t, demo.Agent{}).chat(t, "my chat/ü")
}

func TestText(t *testing.T) {
	c := demoChat(t)
	const words = "<b>\"one\"\n\ndata: [DONE]\n\n二つ\u2028"
	c.send(words)
	c.expect(words, "stop")
	c.send("/fail")
	c.expect("", "The demo agent failed, as asked.")
	c.agrees()
}

func TestEditAndRegenerate(t *testing.T) {
	c := demoChat(t)
	c.send("one")
	first := c.answer.ID
	c.cutAfter("u1")
	if c.post(object{"messageId": "u1"}); c.answer.ID != first {
		t.Error("an edit that changes nothing ran again")
	}
	c.send("two")
	c.cutAfter("u2")["parts"] = text("second")
	c.post(object{"messageId": "u2"})
	c.agrees()
	c.cutAfter("u1")
	if c.post(object{"trigger": "regenerate-message"}); c.answer.ID == first {
		t.Error("a regeneration did not run")
	}
	c.agrees()
	c.cutAfter("u1")["parts"] = text("three")
	c.post(object{"messageId": "u1"})
	c.expect("three", "stop")
	c.agrees()

	c.send("four")
	c.cutAfter("u3")["id"] = "as assistant-ui edits"
	c.read(c.server.do("POST", "/v1/chat/a?rewind=1", c.body(nil))) //nolint:bodyclose // read closes it
	c.agrees()
	c.earlier, c.answer = append(c.messages(), object{"id": "alone", "role": "user", "parts": text("five")}), nil
	c.post(object{"messages": nil, "message": c.earlier[len(c.earlier)-1]})
	c.agrees()
}

func TestResumeAndStop(t *testing.T) {
	c := demoChat(t)
	c.leaveAt = 5
	c.send("/slow 20")
	c.resume()
	c.expect("c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14 c15 c16 c17 c18 c19 ", "stop")

	c.leaveAt = 5
	c.send("/slow 100000")
	c.server.call("POST", c.path()+"/stop", "")
	if c.post(nil); c.ending != "interrupted" || strings.Count(c.shown(), "c0 ") != 1 { // A retry, with half of a text.
		t.Fatalf("the client shows %q and ended with %q", c.shown(), c.ending)
	}
	c.agrees()
}

func TestApproval(t *testing.T) {
	for name, tc := range map[string]struct {
		approved          bool
		reason, elsewhere string
		restart           bool
		want              string
	}{
		"given":            {approved: true, reason: "fine", want: "tool-deploy:output-available|tool said: deploy ok"},
		"denied":           {reason: "late", want: "tool-deploy:output-denied|tool said: permission denied: late"},
		"after a restart":  {approved: true, restart: true, want: "tool-deploy:output-available|tool said: deploy ok"},
		"denied elsewhere": {approved: true, elsewhere: `{"action":"Deny"}`, want: "tool-deploy:output-denied|tool said: permission denied"},
	} {
		t.Run(name, func(t *testing.T) {
			c := demoChat(t)
			c.send("/tool")
			c.expect("tool-deploy:approval-requested", "tool-calls")
			c.agrees()
			if tc.restart {
				c.server.restart()
			}
			if tc.elsewhere != "" {
				c.answerElsewhere(tc.elsewhere)
			}
			c.approve(c.waiting("approval-requested")[0], tc.approved, tc.reason)
			c.post(nil)
			c.expect(tc.want, "stop")
			c.agrees()

			c.post(nil)
			c.expect(tc.want, "interrupted")
		})
	}
}

func TestARunningCallDoesNotKeepAnApprovalFromBeingSent(t *testing.T) {
	t.Parallel()
	c := serve(t, agent.Func(func(ctx context.Context, turn agent.Turn) error {
		turn.Text("first")
		for _, name := range []string{"pending", "running", "gated"} {
			must(0, turn.Call(agent.ToolCall{ID: name, Name: name}))
		}
		must(0, turn.Start("running"))
		_, err := turn.Permit(ctx, "gated")
		for _, name := range []string{"gated", "running", "pending"} {
			turn.Finish(name, agent.Result{Text: "ok"})
		}
		return err
	})).chat(t, "c")
	c.send("go")
	c.expect("first|tool-gated:approval-requested", "tool-calls")
	c.agrees()
	c.approve(c.waiting("approval-requested")[0], true, "")
	c.post(nil)
	c.expect("first|tool-pending:output-available|tool-running:output-available|tool-gated:output-available", "stop")
	c.agrees()
}

func TestQuestion(t *testing.T) {
	c := demoChat(t)
	c.send("/ask")
	call := c.waiting("approval-requested")[0]
	c.equal("the descriptor", call["approval"].(object)["descriptor"], object{"question": "Which colour?", "choices": []string{"red", "blue"}})
	c.approve(call, true, "blue")
	c.post(nil)
	c.expect("tool-ask_user:output-available|tool said: blue", "stop")
	c.agrees()

	c.send("/ask")
	c.output(c.waiting("approval-requested")[0], "red")
	c.post(nil)
	c.expect("tool-ask_user:output-available|tool said: red", "stop")
	c.agrees()
}

func TestClientToolRunsOnce(t *testing.T) {
	c := demoChat(t)
	c.fields = object{"tools": object{"locate": object{"parameters": object{"type": "object"}}}}
	c.send("/call locate")
	c.expect("tool-locate:input-available", "tool-calls")
	c.output(c.waiting("input-available")[0], object{"city": "Oslo"})
	c.post(nil)
	c.expect(`tool-locate:output-available|tool said: {"city":"Oslo"}`, "stop")
	c.agrees()
	if c.resume(); c.count("tool-input-available") > 0 {
		t.Errorf("a replay would run the tool again: %s", encode(c.chunks))
	}
}

func TestAnOldTabAnswersNoLaterTurn(t *testing.T) {
	t.Parallel()
	call := `{"type":"tool-input-available","toolCallId":"0","toolName":"locate","input":{}}` + "\n[DONE]"
	s, app := serveRemote(t, script(call, "[DONE]", call))
	c := s.chat(t, "c")
	c.send("one")
	c.output(c.waiting("input-available")[0], "Oslo")
	old := c.body(nil)
	c.post(nil)
	c.send("two")
	if status, reply := s.call("POST", "/v1/chat/a", old); status != http.StatusConflict || len(app.posts()) != 3 {
		t.Errorf("status %d after %d posts: %s", status, len(app.posts()), reply)
	}
}

func TestAUsersMessageComesBackWhole(t *testing.T) {
	c := demoChat(t)
	c.sendMessage(object{"parts": []object{{"type": "data-pick", "data": 1}}})
	c.sendMessage(object{"metadata": object{"at": 1}, "parts": []object{
		{"type": "data-quote", "data": "q"},
		{"type": "text", "text": "look", "providerMetadata": object{"p": object{"cache": true}}},
		{"type": "text", "text": ""},
		{"type": "file", "mediaType": "image/png", "filename": "a.png", "url": "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte("pixels"))},
		{"type": "file", "mediaType": "application/pdf", "url": "https://example.com/a.pdf"},
		{"type": "file", "mediaType": "image/png", "url": "https://example.com/b.png"},
	}})
	_, history := c.history()
	file := history[2]["parts"].([]any)[3].(object)
	path, isAbsolute := strings.CutPrefix(file["url"].(string), c.server.URL)
	if _, content := c.server.call("GET", path, ""); !isAbsolute || content != "pixels" {
		t.Errorf("%s gave %q", file["url"], content)
	}
	file["url"] = c.earlier[2]["parts"].([]any)[3].(object)["url"]
	c.equal("the history", history, c.messages())
}

func TestBadRequests(t *testing.T) {
	c := demoChat(t)
	last := func(message string) string { return `{"id":"c","messages":[` + message + `]}` }
	parts := func(parts string) string { return last(`{"id":"u","role":"user","parts":[` + parts + `]}`) }
	for body, want := range map[string]string{
		`[]`:                           "JSON object",
		`{"messages":[]}`:              "id must be",
		`{"id":"c","trigger":"other"}`: "trigger must be",
		last(``):                       "ends with a message",
		last(`{"id":"u","role":"system","parts":[]}`):   "role must be",
		last(`{"role":"user","parts":[]}`):              "message's id",
		last(`{"id":"u","role":"user","content":"hi"}`): "parts must be an array",
		parts(``):                "must have a part",
		parts(`"hi"`):            "part 0 of the last message: it must be an object",
		parts(`{"type":"text"}`): "text must be a string",
		parts(`{"type":"file"}`): "url must be a string",
		parts(`{"type":"file","url":"data:image/png;base64,!"}`):      "data URL",
		parts(strings.Repeat(`{"type":"x"},`, 1000) + `{"type":"x"}`): "at most 1000 parts",
		parts(`{` + strings.Repeat(`"a":1,`, 32) + `"type":"x"}`):     "at most 32 fields",
		`{` + strings.Repeat(`"a":1,`, 1000) + `"id":"c"}`:            "at most 1000 fields",
	} {
		if status, reply := c.server.call("POST", "/v1/chat/a", body); status != http.StatusBadRequest || !strings.Contains(reply, want) {
			t.Errorf("%.80s: status %d, %s; want %q", body, status, reply, want)
		}
	}
}

// longChat is a request with old messages, which have more values and depth than a message that is taken may.
func longChat(id string, old int) string {
	var body strings.Builder
	body.WriteString(`{"id":"` + id + `","messages":[`)
	for i := range old / 2 {
		fmt.Fprintf(&body, `{"parts":[{"type":"text","text":"What about question %d?"}],"id":"u%d","role":"user"},`, i, i)
		fmt.Fprintf(&body, `{"id":"a%d","role":"assistant","parts":[{"type":"step-start"},{"type":"text","text":"%s","state":"done"}]},`,
			i, strings.Repeat(`A \"plain\" answer.\n`, 20))
	}
	return body.String() + `{"id":"new","role":"user","parts":[{"type":"text","text":"hi"}]}],"trigger":"submit-message"}`
}

func TestOldMessagesHaveNoLimits(t *testing.T) {
	c := demoChat(t)
	deep := `{"parts":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `},`
	c.read(c.server.do("POST", "/v1/chat/a", "\ufeff"+strings.Replace(longChat("c", 3000), `[`, `[`+deep, 1))) //nolint:bodyclose // read closes it
	c.expect("hi", "stop")
}

func BenchmarkRead(b *testing.B) {
	body := []byte(longChat("c", 2000))
	b.Run("json.Valid", func(b *testing.B) {
		for b.Loop() {
			json.Valid(body)
		}
	})
	b.Run("Read", func(b *testing.B) {
		for b.Loop() {
			must(aichat.Read(body))
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(longChat("c", 2))
	f.Add(`{"id":"c","tools":{"t":{"parameters":{}}},"message":{"id":"u","role":"user","metadata":1,"parts":[{"type":"file","url":"data:,a","filename":"f"},{"type":"data-x"}]}}`)
	f.Add(`{"id":"c","messages":[{"id":"a","role":"assistant","parts":[{"type":"tool-t","toolCallId":"1","state":"output-error"},` +
		`{"type":"dynamic-tool","toolCallId":"2","state":"approval-responded","approval":{"id":"g","approved":true,"reason":"r"}}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		request, err := aichat.Read([]byte(body))
		if err != nil {
			return
		}
		if _, err := json.Marshal([]any{request.Message, request.Answers, request.Tools, request.Fields}); err != nil || request.Chat == "" {
			t.Fatalf("the request %+v cannot be stored: %v", request, err)
		}
		if request.Message != nil {
			history := must(aichat.History(replyOf(&piece.Turn{Input: *request.Message})))
			if messages := decode[[]struct{ ID, Role any }](string(history)); messages[0].ID != request.Message.ID || messages[0].Role != "user" {
				t.Fatalf("the history is %s", history)
			}
		}
	})
}

func replyOf(turn *piece.Turn) *stock.Reply {
	return &stock.Reply{
		Earlier: func(yield func(*piece.Turn, error) bool) { yield(turn, nil) },
		URL:     func(event.Block) string { return "https://example.com/file" },
	}
}
