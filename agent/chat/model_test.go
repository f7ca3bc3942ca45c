package chat

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
)

func TestTextReasoningAndUsage(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{SystemPrompt: "Be brief."})
	r.submit(reply(fakemodel.Reply{Reasoning: "let me see", Text: "one two"}))
	done := r.await(event.TurnDone)
	equal(t, "thinking", done.Message.Blocks[0].Thinking, "let me see")
	equal(t, "text", done.Message.Blocks[1].Text, "one two")
	equal(t, "usage", done.Usage, event.Usage{InputTokens: fakemodel.InputTokens, OutputTokens: fakemodel.OutputTokens})

	r.restart()
	equal(t, "answer", r.say("again"), "echo: again")
	equal(t, "history", r.transcript(), "system: Be brief.\nuser: /reply {\"reasoning\":\"let me see\",\"text\":\"one two\"}\nassistant: one two\nuser: again")
	equal(t, "key", r.sent().Key, testKey)
	equal(t, "model", r.sent().Model, "m")
}

func TestBentStreams(t *testing.T) {
	for name, quirks := range map[string]fakemodel.Quirks{
		"plain":               {},
		"no index":            {NoIndex: true},
		"all index 0":         {ZeroIndex: true},
		"fresh ids":           {FreshIDs: true},
		"fresh ids, no index": {FreshIDs: true, NoIndex: true},
		"no ids, index 0":     {NoIDs: true, ZeroIndex: true},
		"whole, no index":     {WholeArguments: true, NoIndex: true},
		"stop after calls":    {StopAfterCalls: true},
		"reasoning":           {ReasoningKey: true},
		"keep-alives":         {KeepAlives: 5000},
	} {
		t.Run(name, func(t *testing.T) {
			tools := newTools(t, true)
			r := newRig(t, fakemodel.Obey, tools.options())
			got := r.say("/think hm\n" + echo("é1") + echo("é2") + "/call echo\n" + reply(fakemodel.Reply{Quirks: quirks}))
			equal(t, "answer", got, "tool said: é1 | é2 | "+emptyNote)
			equal(t, "runs", tools.ran(), "echo(é1) echo(é2) echo()")
			equal(t, "reasoning sent back", r.sent().Messages[1].Reasoning, "hm")
		})
	}
}

func TestReasoningGoesBackUnderTheServersName(t *testing.T) {
	tools := newTools(t, true)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.say("/think hm\n" + echo("a") + reply(fakemodel.Reply{Quirks: fakemodel.Quirks{ReasoningKey: true}}))
	r.restart()
	const lookalike = `,"reasoning_content":"x"`
	equal(t, "answer", r.say(lookalike), "echo: "+lookalike)
	contains(t, "request", string(r.sent().Body), `"reasoning":"hm"`)
}

func TestBrokenStreamFailsOneTurnAndKeepsItsText(t *testing.T) {
	for end, want := range map[fakemodel.Ending]string{
		fakemodel.Cut: "cut off", fakemodel.Reset: "cut off", fakemodel.Stall: "stopped answering",
		fakemodel.Error: "reported an error", fakemodel.Length: "output limit", "content_filter": "content filter",
	} {
		t.Run(string(end), func(t *testing.T) {
			tools := newTools(t, true)
			opts := tools.options()
			if end == fakemodel.Stall {
				opts.StallTimeout = 3 * time.Second
			}
			r := newRig(t, fakemodel.Obey, opts)
			contains(t, "failure", r.fail(echo("a")+reply(fakemodel.Reply{Text: "half an", End: end})).Message, want)
			equal(t, "requests", len(r.model.Requests()), 1)
			equal(t, "runs", tools.ran(), "")
			equal(t, "kept text", event.TextOf(r.events(event.StepDone)[0].Messages[0].Blocks), "half an")
			r.agent.opts.StallTimeout = time.Minute
			equal(t, "next answer", r.say("next"), "echo: next")
		})
	}
}

func TestStatuses(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		requests   int
		want       string
	}{
		{401, "", 1, "refused the API key"},
		{404, "", 1, "no such model"},
		{400, "", 6, "refused the request"}, // again, without stream_options, without ask_user, and two probes,
		{429, "", maxAttempts, "rate limit"},
		{429, "3600", 1, "rate limit"},
		{503, "", maxAttempts, "reported an error (HTTP 503)"},
	} {
		t.Run(http.StatusText(c.status)+c.retryAfter, func(t *testing.T) {
			r := newRig(t, func(_ context.Context, req fakemodel.Request) fakemodel.Reply {
				return fakemodel.Reply{Status: c.status, RetryAfter: c.retryAfter, Text: "no good: " + req.Key}
			}, Options{})
			contains(t, "failure", r.fail("hi").Message, c.want)
			equal(t, "requests", len(r.model.Requests()), c.requests)
		})
	}
}

// rawModel answers the nth request with serve.
func rawModel(t *testing.T, serve func(n int32, w http.ResponseWriter)) Options {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		serve(requests.Add(1), w)
	}))
	t.Cleanup(server.Close)
	return Options{URL: server.URL}
}

const wholeAnswer = `data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}` + "\r\n\r\n"

func TestRetriesUntilTheFirstChunk(t *testing.T) {
	r := newRig(t, nil, rawModel(t, func(n int32, w http.ResponseWriter) {
		switch n {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			_, _ = io.WriteString(w, ": keep-alive\n\n")
		case 3:
			http.Error(w, "<html>", http.StatusBadGateway)
		case 4:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			_, _ = io.WriteString(w, wholeAnswer)
		}
	}))
	start := time.Now()
	equal(t, "answer", r.say("hi"), "ok")
	equal(t, "waited for Retry-After", time.Since(start) >= time.Second, true)
}

func TestARefusalsCodesAreLogged(t *testing.T) {
	r := newRig(t, nil, rawModel(t, func(_ int32, w http.ResponseWriter) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":{"message":"`+testKey+`","type":"`+testKey+`","code":"unknown_parameter","param":"messages[1].name"}}`)
	}))
	contains(t, "failure", r.fail("hi").Message, "The model server refused the request (HTTP 400).")
	r.restart()
	contains(t, "log", r.log.String(), ": code=unknown_parameter param=messages[1].name")
}

func TestRawStreams(t *testing.T) {
	for name, c := range map[string]struct{ contentType, body, want string }{
		"a web page":           {"text/html", "<html>\n", "usually ends in /v1"},
		"not JSON":             {"text/event-stream", "data: oops\n\n", "not an answer of its API"},
		"nothing, ever":        {"text/event-stream", "", "could not be reached"},
		"error in a chunk":     {"text/event-stream", `data: {"id":"x","error":"boom","choices":[]}` + "\n\n", "reported an error"},
		"error after comments": {"text/event-stream", ": hi\n\n" + `data: {"error":{"message":"boom"}}` + "\n\n", "reported an error"},
		"error as a string":    {"text/event-stream", `data: {"error":"boom"}` + "\n\n", "reported an error"},
		"error after finish":   {"text/event-stream", wholeAnswer + `data: {"error":{"message":"boom"}}` + "\n\n", "reported an error"},
		"cut inside a line":    {"text/event-stream", "data: {}\n\n" + wholeAnswer[:30], "cut off"},
		"empty answer":         {"text/event-stream", `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n", "empty answer"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil, rawModel(t, func(_ int32, w http.ResponseWriter) {
				w.Header().Set("Content-Type", c.contentType)
				_, _ = io.WriteString(w, c.body)
			}))
			contains(t, "failure", r.fail("hi").Message, c.want)
		})
	}
}

func TestInterruptWhileStreaming(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{})
	r.submit(reply(fakemodel.Reply{Reasoning: strings.Repeat("hm ", 10_000), PauseMS: 10, Text: "late"}))
	r.eventually("a request", func() bool { return len(r.model.Requests()) > 0 })
	r.interrupt()
	r.say("next")
	contains(t, "history", r.transcript(), "\nassistant: "+noAnswerNote+"\nuser: next")
}

func TestStepCap(t *testing.T) {
	tools := newTools(t, true)
	opts := tools.options()
	opts.MaxSteps = 3
	r := newRig(t, func(context.Context, fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Calls: []fakemodel.Call{{ID: "always_the_same", Name: "t__echo"}}}
	}, opts)
	equal(t, "kind", r.fail("go").Kind, "tool_limit")
	equal(t, "runs", tools.ran(), "echo() echo() echo()")
	equal(t, "kind of the next turn", r.fail("go on").Kind, "tool_limit")
	equal(t, "requests", len(r.model.Requests()), 6)
}
