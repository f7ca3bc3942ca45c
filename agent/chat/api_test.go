package chat

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

var allAPIs = []API{ChatCompletions, Responses, Anthropic}

func TestToolLoopOverEachAPI(t *testing.T) {
	for _, api := range allAPIs {
		t.Run(string(api), func(t *testing.T) {
			tools := newTools(t, true)
			opts := tools.options()
			opts.API, opts.SystemPrompt = api, "Be brief."
			r := newRig(t, fakemodel.Obey, opts)
			equal(t, "answer", r.say(echo("日本")+echo("<b>")), "tool said: 日本 | <b>")
			r.fail(reply(fakemodel.Reply{Text: "half", End: fakemodel.Cut}))
			r.restart()
			equal(t, "answer", r.say("next"), "echo: next")
			equal(t, "runs", tools.ran(), "echo(日本) echo(<b>)")
		})
	}
}

func TestRequestsSpellEveryOption(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n"
	const image64, marked = "iVBORw0KGgo=", `,"cache_control":{"type":"ephemeral"}`
	const shared = `"model":"m","stream":true,"temperature":0,"top_p":0.5,`
	for api, want := range map[API]string{
		ChatCompletions: `"max_tokens":99,"reasoning_effort":"low","reasoning":{"summary":"auto"},"stream_options":{"include_usage":true},"messages":[
			{"role":"system","content":"Be brief."},{"role":"user","content":"one"},{"role":"assistant","content":"ok"},
			{"role":"user","content":[{"type":"text","text":"two"},{"type":"image_url","image_url":{"url":"data:image/png;base64,` + image64 + `"}}]}]`,
		Responses: `"max_output_tokens":99,"reasoning":{"effort":"low","summary":"auto"},"store":false,"include":["reasoning.encrypted_content"],
			"instructions":"Be brief.","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"one"}]},
			{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","text":"ok","annotations":[]}]},
			{"type":"message","role":"user","content":[{"type":"input_text","text":"two"},
			{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,` + image64 + `"}]}]`,
		Anthropic: `"max_tokens":99,"thinking":{"type":"adaptive"},"output_config":{"effort":"low"},"reasoning":{"summary":"auto"},
			"system":[{"type":"text","text":"Be brief."` + marked + `}],"messages":[{"role":"user","content":[{"type":"text","text":"one"` + marked + `}]},
			{"role":"assistant","content":[{"type":"text","text":"ok"}]},{"role":"user","content":[{"type":"text","text":"two"},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + image64 + `"}` + marked + `}]}]`,
	} {
		t.Run(string(api), func(t *testing.T) {
			p := newProvider(t, always(saysOK[api]))
			r := newRig(t, nil, Options{
				URL: p.url, API: api, SystemPrompt: "Be brief.", NoAskUser: true, Temperature: new(0.0), MaxTokens: 99, ReasoningEffort: "low",
				Extra: map[string]any{"top_p": 0.5, "reasoning": map[string]any{"summary": "auto"}, "tool_choice": "required"},
			})
			r.say("one")
			mislabelled := image(png)
			mislabelled.MediaType = "image/jpeg"
			r.say("two", mislabelled)
			sameJSON(t, "request", p.last().body, "{"+shared+want+"}")
		})
	}
}

func TestOptionsThatCannotWork(t *testing.T) {
	for want, opts := range map[string]Options{
		"chat, responses or anthropic": {API: "gemini"},
		`"messages"`:                   {Extra: map[string]any{"messages": 1}},
		"cannot be sent":               {Extra: map[string]any{"x": make(chan int)}},
	} {
		opts.URL, opts.Model = "http://127.0.0.1:1", "m"
		if _, err := New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	other := newProvider(t, always(saysOK[Anthropic]))
	p := newProvider(t, always(response{status: 307, header: "Location: " + other.url}))
	r := newRig(t, nil, Options{URL: p.url, API: Anthropic, Headers: map[string]string{"api-key": "secret"}})
	r.say("look", image("good"))
	equal(t, "the body", other.last().body, p.last().body)
	equal(t, "the first host's keys", p.last().header.Get("X-Api-Key")+p.last().header.Get("Api-Key"), testKey+"secret")
	equal(t, "the other's", other.last().header.Get("X-Api-Key")+other.last().header.Get("Api-Key"), "")
}

func TestGeminisRetryDelayIsAwaited(t *testing.T) {
	p := newProvider(t, inOrder(googleError(429, `"details":[{"retryDelay":"0.5s"}]`), saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url})
	start := time.Now()
	r.say("hi")
	equal(t, "waited", time.Since(start) >= 500*time.Millisecond, true)
}

// signedCalls are answers whose kept data has the word that goes with them.
var signedCalls = map[API]struct {
	call response
	word string
}{
	ChatCompletions: {dialects["Gemini"].call, "c2lnbmVk"},
	Responses:       {gptCall, "rs_1"},
	Anthropic:       {claudeCall, "aGlk"},
}

func TestKeptDataGoesToNoOtherAPIOrModel(t *testing.T) {
	for from, signed := range signedCalls {
		for _, to := range allAPIs {
			t.Run(string(from+" to "+to), func(t *testing.T) {
				p, tools := newProvider(t, always(signed.call)), newTools(t, false)
				opts := tools.options()
				opts.URL, opts.API = p.url, from
				r := newRig(t, nil, opts)
				r.submit("go")
				gate := r.await(event.GateOpened)

				p.become(always(saysOK[to]))
				if r.opts.API = to; to == from {
					r.opts.Model = "another"
				}
				r.restart()
				r.answer(gate, event.ActionApprove)
				r.done()
				equal(t, "requests", p.count(), 2)
				contains(t, "request", p.last().body, "t__echo")
				for _, unwanted := range []string{signed.word, "signature", "嗯", "fc_1"} {
					omits(t, "request", p.last().body, unwanted)
				}

				p.become(always(saysOK[from]))
				r.opts.API, r.opts.Model = from, "m"
				r.restart()
				r.say("back")
				contains(t, "the first model's request", p.last().body, signed.word)
			})
		}
	}
}

func TestStaleKeptDataIsLeftOut(t *testing.T) {
	for api, signed := range signedCalls {
		for _, words := range []string{"no", "Invalid signature in thinking block, or invalid_encrypted_content"} {
			t.Run(string(api)+" "+words[:2], func(t *testing.T) {
				p := newProvider(t, inOrder(signed.call, saysOK[api]))
				opts := newTools(t, true).options()
				opts.URL, opts.API, opts.ReasoningEffort = p.url, api, "low"
				r := newRig(t, nil, opts)
				r.say("the first words")
				p.become(func(body string) response {
					if strings.Contains(body, signed.word) {
						return openAIError(400, words, "")
					}
					return saysOK[api]
				})
				r.say("next")
				before := p.count()
				r.say("later")
				equal(t, "requests of a later turn", p.count()-before, 1)
				contains(t, "request", p.last().body, "the first words")
				contains(t, "request", p.last().body, `"low"`)
			})
		}
	}
}

func TestAnyUnknownFieldComesBack(t *testing.T) {
	large := strings.Repeat("é", turns.MaxKeptBytes)
	p := newProvider(t, inOrder(events(
		delta(`"content":"Hi.","opaque":"ab","label":"x","state":{"n":12345678901234567890}`),
		delta(`"opaque":"cd","label":"x","state":{"more":"`+large+`"},"unwanted":1`), finish("stop"), "[DONE]",
	), saysOK[ChatCompletions]))
	r := newRig(t, nil, Options{URL: p.url, ContextTokens: 1_000_000})
	r.say("go")
	r.restart()
	p.become(refusingIf(openAIError(400, "property 'unwanted' is unsupported", ""), has(`"unwanted"`)))
	r.say("next")
	contains(t, "request", p.last().body, `{"content":"Hi.","label":"x","opaque":"abcd","role":"assistant","state":{"more":"`+large+`","n":12345678901234567890}}`)
}

func TestSplitStepKeepsItsSignedBlocks(t *testing.T) {
	lines := []string{
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"` + strings.Repeat("r", 1<<20) + `","signature":"c2ln"}}`,
	}
	for i := 1; i <= 8; i++ {
		n := strconv.Itoa(i)
		lines = append(lines, `{"type":"content_block_start","index":`+n+`,"content_block":{"type":"tool_use","id":"t`+n+`","name":"t__repeat","input":{"text":"x","n":130000}}}`)
	}
	p := newProvider(t, inOrder(events(append(lines, `{"type":"message_stop"}`)...), saysOK[Anthropic]))
	opts := newTools(t, true).options()
	opts.URL, opts.API, opts.ContextTokens, opts.MaxResultBytes = p.url, Anthropic, 10_000_000, 130_000
	r := newRig(t, nil, opts)
	r.say("go")
	var sent struct {
		Messages []struct {
			Content []struct{ Thinking, Signature string }
		}
	}
	r.must(json.Unmarshal([]byte(p.last().body), &sent))
	equal(t, "the step was split", len(r.events(event.StepDone)) > 3, true)
	equal(t, "messages", len(sent.Messages), 3)
	equal(t, "blocks", len(sent.Messages[1].Content), 9)
	equal(t, "thinking", len(sent.Messages[1].Content[0].Thinking), 1<<20)
	equal(t, "signature", sent.Messages[1].Content[0].Signature, "c2ln")
}

func TestKeptDataThatFillsWholeSteps(t *testing.T) {
	large := strings.Repeat("s", 2<<20)
	p := newProvider(t, inOrder(events(delta(`"opaque":"`+large+`",`+annCall), "[DONE]"), saysOK[ChatCompletions]))
	opts := newTools(t, true).options()
	opts.URL, opts.ContextTokens = p.url, 10_000_000
	r := newRig(t, nil, opts)
	r.say("go")
	equal(t, "the step was split", len(r.events(event.StepDone)) > 3, true)
	equal(t, "answers", strings.Count(p.last().body, `"role":"assistant"`), 1)
	contains(t, "request", p.last().body, `{"opaque":"`+large+`","role":"assistant","tool_calls":[`)
}

func TestGeminiTakesOverAtAGate(t *testing.T) {
	p := newProvider(t, inOrder(events(delta(annCall), "[DONE]")))
	opts := newTools(t, false).options()
	opts.URL = p.url
	r := newRig(t, nil, opts)
	r.submit("go")
	gate := r.await(event.GateOpened)
	p.become(refusingIf(googleError(400, `"message":"Function call is missing a thought_signature."`), lacks("thought_signature")))
	r.answer(gate, event.ActionApprove)
	equal(t, "answer", r.done(), "ok")
}

func TestOneCallToldOddlyRunsOnce(t *testing.T) {
	const whole = `{"text":"ann"}`
	tellings := map[string][]string{
		"empty, then whole":     {`{}`, whole},
		"empty, then in pieces": {`{}`, `{"text":`, `"ann"}`},
		"whole, then empty":     {whole, `{}`},
		"pieces, then whole":    {`{"text":`, `"ann"}`, whole},
		"half, then whole":      {`{"text": "a`, whole},
		"growing prefixes":      {`{`, `{"text`, `{"text":"an`, whole},
		"growing objects":       {`{}`, `{"text":"a"}`, whole},
		"twice":                 {whole, whole},
		"in one piece":          {`{}` + whole},
	}
	quoted := func(text string) string { encoded, _ := json.Marshal(text); return string(encoded) }
	spellings := map[string]func(first bool, piece string) string{
		"with its name each time": func(_ bool, piece string) string {
			return delta(`"tool_calls":[{"index":0,"id":"c","function":{"name":"t__echo","arguments":` + quoted(piece) + `}}]`)
		},
		"with its name once": func(first bool, piece string) string {
			name := map[bool]string{true: `"name":"t__echo",`}[first]
			return delta(`"tool_calls":[{"index":0,"id":"c","function":{` + name + `"arguments":` + quoted(piece) + `}}]`)
		},
	}
	p, tools := newProvider(t, nil), newTools(t, true)
	opts := tools.options()
	opts.URL = p.url
	r := newRig(t, nil, opts)
	for how, spell := range spellings {
		for name, pieces := range tellings {
			var lines []string
			for i, piece := range pieces {
				lines = append(lines, spell(i == 0, piece))
			}
			p.become(inOrder(events(append(lines, finish("tool_calls"))...), saysOK[ChatCompletions]))
			before := tools.ran()
			r.say("go")
			equal(t, name+", "+how, strings.TrimSpace(strings.TrimPrefix(tools.ran(), before)), "echo(ann)")
		}
	}
}

func TestWholeAnswerEndedOddly(t *testing.T) {
	stream := func(body string) response { return response{header: "Content-Type: text/event-stream", body: body} }
	call, usage := delta(annCall), usageChunk(`"prompt_tokens":1`)
	p, tools := newProvider(t, nil), newTools(t, true)
	opts := tools.options()
	opts.URL = p.url
	r := newRig(t, nil, opts)
	for name, whole := range map[string]response{
		"no finish reason":       events(call, usage, "[DONE]"),
		"no [DONE]":              events(call, finish("tool_calls")),
		"an unknown reason":      events(call, finish("eos_token"), "[DONE]"),
		"an empty reason":        events(call, finish(""), "[DONE]"),
		"no last line break":     stream("data: " + call + "\n\ndata: [DONE]"),
		"no blank lines":         stream("data:" + call + "\ndata:[DONE]\n"),
		"a BOM and CRLF":         stream("\ufeffdata: " + call + "\r\n\r\ndata: [DONE]\r\n\r\n"),
		"an event of many lines": stream("data: " + strings.Replace(call, `"delta"`, "\ndata: \"delta\"", 1) + "\n\ndata: [DONE]\n\n"),
		"rubbish after [DONE]":   events(call, "[DONE]", "data: bye"),
		"half a usage chunk":     stream(events(call, finish("stop")).body + `data: {"usa`),
		"the wrong content type": {body: events(call, "[DONE]").body},
	} {
		p.become(inOrder(whole, events(delta(`"content":"ok"`), usage, "[DONE]")))
		before := tools.ran()
		equal(t, name, r.say("go")+" "+strings.TrimSpace(strings.TrimPrefix(tools.ran(), before)), "ok echo(ann)")
	}

	before := tools.ran()
	for _, cut := range []response{events(call, usage), events(delta(`"content":"half"`), usage)} {
		p.become(always(cut))
		contains(t, "without [DONE]", r.fail("go").Message, "cut off")
	}
	equal(t, "runs of a call that was cut off", tools.ran(), before)
}
