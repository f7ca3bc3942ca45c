package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

var bare400 = refuse(400, `{"error":{"message":"No."}}`)

func over(size int) func(string) bool { return func(body string) bool { return len(body) > size } }

func (r *rig) notices() string {
	var details []string
	for _, e := range r.events(event.ContextTrimmed) {
		details = append(details, e.Detail)
	}
	return strings.Join(details, "\n")
}

func TestTooLongInAnyWordsAndAnyPlace(t *testing.T) {
	for name, refusal := range map[string]response{
		"max length":          openAIError(400, "Prompt exceeds max length", ""),
		"token limit":         openAIError(400, "request exceeded model token limit: 2000", ""),
		"Chinese":             openAIError(400, "输入过长", ""),
		"no words":            refuse(400, ""),
		"422":                 refuse(422, `{"detail":"inputs must have less than 2000 tokens"}`),
		"500":                 refuse(500, "Internal Server Error"),
		"502":                 refuse(502, "Bad Gateway"),
		"504":                 refuse(504, ""),
		"a hang-up":           events(delta(`"role":"assistant"`)),
		"403":                 refuse(403, "Blocked"),
		"a proxy's page":      {status: 413, header: "Content-Type: text/html", body: "<html>"},
		"in the stream":       events(delta(`"role":"assistant"`), `{"error":"too much"}`),
		"with the status 200": {body: `{"error":{"message":"too much"}}`},
		"as a finish reason":  events(finish("length"), "[DONE]"),
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, refusingIf(refusal, over(6000)))
			r := newRig(t, nil, Options{URL: p.url, MaxTokens: 99})
			quiet := 0
			for n := range 16 {
				before := p.count()
				r.say(padded(n))
				contains(t, "request", p.last().body, padded(max(n-1, 0)))
				if p.count() == before+1 {
					quiet++
				}
			}
			equal(t, "most turns need one request", quiet >= 13, true)
			contains(t, "notices", r.notices(), "oldest turns")

			contains(t, "an input that cannot fit", r.fail(strings.Repeat("x", 7000)).Message, "too long")
			equal(t, "the next answer", r.say("next"), "ok")
		})
	}
}

func TestAnInputThatCannotFitHidesNoHistory(t *testing.T) {
	for name, window := range map[string]int{"our window": 2000, "the server's": 0} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, refusingIf(openAIError(400, "context_length_exceeded", ""), over(6000)))
			r := newRig(t, nil, Options{URL: p.url, ContextTokens: window})
			r.say("the first words")
			r.fail(strings.Repeat("x", 20_000))
			r.say("next")
			contains(t, "request", p.last().body, "the first words")
			contains(t, "notices", r.notices(), "got no answer")
		})
	}
}

func TestAFilteredInputFailsOneTurn(t *testing.T) {
	for api, filtered := range map[API]response{
		ChatCompletions: events(finish("content_filter"), "[DONE]"),
		Responses:       events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`),
		Anthropic:       events(`{"type":"message_delta","delta":{"stop_reason":"refusal"}}`, `{"type":"message_stop"}`),
	} {
		t.Run(string(api), func(t *testing.T) {
			p := newProvider(t, func(body string) response {
				if strings.Contains(body, "forbidden") {
					return filtered
				}
				return saysOK[api]
			})
			r := newRig(t, nil, Options{URL: p.url, API: api})
			r.say("the first words")
			contains(t, "failure", r.fail("forbidden").Message, "content filter")
			equal(t, "the next answer", r.say("hello"), "ok")
			contains(t, "request", p.last().body, "the first words")
		})
	}
}

func TestTheModelKeepsSeeingACallThatRan(t *testing.T) {
	tooLong := openAIError(400, "Prompt exceeds max length", "")
	for name, c := range map[string]struct {
		resultBytes int
		answer      func(size int) func(string) response // size is that of a request before the call
	}{
		"a little too long": {300, func(size int) func(string) response { return refusingIf(tooLong, over(size+200)) }},
		"a long result": {30_000, func(size int) func(string) response {
			return refusingIf(openAIError(400, "context_length_exceeded", ""), over(size))
		}},
		"little room": {3000, func(size int) func(string) response {
			return refusingIf(openAIError(400, "context_length_exceeded", ""), over(size-2400))
		}},
		"a refused result": {300, func(int) func(string) response { return refusingIf(bare400, has("日日")) }},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, always(saysOK[ChatCompletions]))
			opts := newTools(t, true).options()
			opts.URL = p.url
			r := newRig(t, nil, opts)
			for n := range 6 {
				r.say(padded(n))
			}
			size := len(p.last().body)
			p.become(inOrder(repeating(c.resultBytes), refuse(401, "")))
			r.fail("pay ann " + strings.Repeat("y", 500))
			p.become(c.answer(size))
			r.say("go on")
			contains(t, "request", p.last().body, "pay ann")
			contains(t, "request", p.last().body, "tool_call_id")
		})
	}
}

func TestARefusalThatDoesNotComeAgainCostsNothing(t *testing.T) {
	p := newProvider(t, inOrder(saysOK[ChatCompletions], bare400, saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url})
	r.say(padded(1), image("good"))
	r.say("second")
	r.say("third")
	contains(t, "request", p.last().body, goodImage)
	equal(t, "notices", r.notices(), "")
}

func TestAHopelessRefusalEndsTheSearchSoon(t *testing.T) {
	p := newProvider(t, always(saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url})
	for n := range 20 {
		r.say(padded(n), image("good"))
	}
	p.become(always(bare400))
	before := p.count()
	r.fail("hi")
	equal(t, "requests", p.count()-before, triesBeforeDoubt+2)
}

func TestLessonsEndWithTimeOrWithTheSetup(t *testing.T) {
	p := newProvider(t, nil)
	r := newRig(t, nil, Options{URL: p.url})
	learn := func() {
		p.become(refusingIf(bare400, has("stream_options")))
		r.say("hi")
		p.become(always(saysOK[ChatCompletions]))
		r.restart()
		r.say("hi")
		omits(t, "request", p.last().body, "stream_options")
	}
	learn()
	for range lessonTurns {
		r.say("hi")
	}
	contains(t, "a much later request", p.last().body, "stream_options")
	learn()
	r.opts.Model = "another"
	r.restart()
	r.say("hi")
	contains(t, "another model's request", p.last().body, "stream_options")
}

// firstRelease stores a turn and a memo as Turnlog did before it kept a provider's data.
type firstRelease struct{}

func (firstRelease) Run(_ context.Context, turn agent.Turn) error {
	turn.Thinking("hm")
	if err := turn.Call(agent.ToolCall{ID: "functions.echo:0", Name: "t__echo"}); err != nil {
		return err
	}
	turn.Finish("functions.echo:0", agent.Result{Text: "earlier"})
	return turn.SetMemo([]byte(`{"omit":{"images":[2],"turns":[1]},"reasoning_key":"reasoning"}`))
}

func TestSessionOfTheFirstRelease(t *testing.T) {
	p := newProvider(t, always(saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url})
	r.restartAs(struct {
		firstRelease
		agent.Accepter
	}{Accepter: r.agent})
	r.say("forbidden")
	r.say("look", image("bad"))
	r.restart()
	r.say("next")
	contains(t, "request", p.last().body, `"reasoning":"hm"`)
	contains(t, "request", p.last().body, imageNote)
	omits(t, "request", p.last().body, "forbidden")

	p.become(always(saysOK[Anthropic]))
	r.opts.API = Anthropic
	r.restart()
	r.say("next")
	omits(t, "Anthropic's request", p.last().body, "functions.echo:0")
	omits(t, "Anthropic's request", p.last().body, "thinking")
}

// serverOf offers tools named t__n000, t__n001 and so on, with the given schemas.
func serverOf(t *testing.T, description string, schemas ...string) []agent.ToolServer {
	s := mcp.NewServer(&mcp.Implementation{Name: "many"}, nil)
	for i, schema := range schemas {
		s.AddTool(&mcp.Tool{Name: fmt.Sprintf("n%03d", i), Description: description, InputSchema: json.RawMessage(schema)}, nil)
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	return []agent.ToolServer{{Name: "t", URL: server.URL}}
}

func withProperty(schema string) string { return `{"type":"object","properties":{"p":` + schema + `}}` }

func TestRefusedToolsAreMendedOrLeftOut(t *testing.T) {
	sound := withProperty(`{"type":"string","description":"` + strings.Repeat("d", 300) + `"}`)
	many := func(n int, more ...string) []string {
		return append(strings.Split(strings.Repeat("\n"+sound, n), "\n")[1:], more...)
	}
	toolsIn := func(body string) int { return strings.Count(body, `"name":"t__n`) }
	for name, c := range map[string]struct {
		schemas     []string
		window      int
		refuses     func(string) bool
		least, most int // tools that are offered in the end
		notice      string
	}{
		"an array without items": {many(1, withProperty(`{"type":"array"}`)), 0, has(`{"type":"array"}`), 2, 2, ""},
		"an unknown keyword":     {many(1, withProperty(`{"type":"string","format":"uri"}`)), 0, has(`"format"`), 2, 2, ""},
		"two beyond mending": {many(20), 0, func(body string) bool { return has("t__n003")(body) || has("t__n011")(body) },
			18, 18, "the definition of t__n003, t__n011"},
		"over 128":                {many(150), 1_000_000, func(body string) bool { return toolsIn(body) >= 128 }, 127, 127, "more tools than"},
		"over 128, and taken":     {many(150), 1_000_000, has("never"), 150, 150, ""},
		"over another limit":      {many(40), 0, func(body string) bool { return toolsIn(body) > 25 }, 25, 25, "more tools than"},
		"they fill the window":    {many(40), 4096, over(4096 * 3), 40, 40, ""},
		"they fill it when short": {many(150), 4096, over(4096 * 3), 20, 60, "more tools than"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProvider(t, refusingIf(bare400, c.refuses))
			r := newRig(t, nil, Options{URL: p.url, ContextTokens: c.window, ToolServers: serverOf(t, "Does a thing.", c.schemas...)})
			r.say("first")
			before := p.count()
			r.say("second")
			equal(t, "requests of the next turn", p.count()-before, 1)
			contains(t, "history", p.last().body, "first")
			if n := toolsIn(p.last().body); n < c.least || n > c.most {
				t.Errorf("%d tools are offered, want %d to %d", n, c.least, c.most)
			}
			contains(t, "notices", r.notices(), c.notice)
			equal(t, "there is no notice", r.notices() == "", c.notice == "")
		})
	}
}

func TestRefusedOptions(t *testing.T) {
	for field, failure := range map[string]string{"stream_options": "", "temperature": "", "reasoning_effort": "", "seed": "the setting extra.seed", "max_tokens": "the setting max_tokens"} {
		t.Run(field, func(t *testing.T) {
			p := newProvider(t, refusingIf(bare400, has(field)))
			r := newRig(t, nil, Options{URL: p.url, Temperature: new(0.5), ReasoningEffort: "low", MaxTokens: 9, Extra: map[string]any{"a": 1, "seed": 1}})
			if failure != "" {
				contains(t, "failure", r.fail("hi").Message, failure)
				return
			}
			r.say("hi")
			for _, other := range []string{"stream_options", "temperature", "reasoning_effort", "seed"} {
				equal(t, other+" is sent", strings.Contains(p.last().body, other), other != field)
			}
			r.restart()
			contains(t, "log", r.log.String(), "no "+field)
		})
	}
}
