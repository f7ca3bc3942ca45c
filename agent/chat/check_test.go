package chat

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/internal/checkup"
)

// ollama answers as a server that gives its model 4096 tokens.
func ollama(body string) response {
	if body == "" {
		return response{body: `{"models":[{"name":"other:latest","context_length":9},{"name":"m:latest","context_length":4096}]}`}
	}
	return events(`{"system_fingerprint":"fp_ollama","choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}`, "[DONE]")
}

func TestOllamasWindowIsKeptTo(t *testing.T) {
	p := newProvider(t, func(body string) response {
		equal(t, "the request fits", len(body) <= 4096*bytesPerToken, true)
		return ollama(body)
	})
	r := newRig(t, nil, Options{URL: p.url + "/v1"})
	for n := range 25 {
		r.say(padded(n))
	}
	equal(t, "the list's address", p.last().uri, "/api/ps")
	contains(t, "notices", r.notices(), "oldest turns")
	r.restart()
	equal(t, "warnings", strings.Count(r.log.String(), "OLLAMA_CONTEXT_LENGTH"), 1)
}

func TestASilentCutIsNoticed(t *testing.T) {
	counted := usageChunk(`"prompt_tokens":600`)
	p := newProvider(t, always(events(delta(`"content":"ok"`), counted, "[DONE]")))
	r := newRig(t, nil, Options{URL: p.url})
	r.say(strings.Repeat("word ", 500))
	equal(t, "notices", r.notices(), "")
	r.say(strings.Repeat("word ", 500))
	contains(t, "notices", r.notices(), "seems to have cut")

	p.become(refusingIf(events(finish("stop"), counted, "[DONE]"), over(4000)))
	equal(t, "the answer where a cut prompt gets none", r.say("next"), "ok")
}

func TestCheck(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	noTools := refusingIf(openAIError(400, "m does not support tools", ""), has(`"tools"`))
	for name, c := range map[string]struct {
		answer  func(string) response
		opts    Options
		outcome checkup.Outcome
		want    []string
	}{
		"works":       {answer: always(saysOK[Anthropic]), opts: Options{API: Anthropic}, want: []string{`answered "ok" over the anthropic API`}},
		"a wrong key": {answer: always(openAIError(401, "Who are you?", "")), outcome: checkup.Broken, want: []string{"refused the API key (HTTP 401)", "Who are you?", "Check the key"}},
		"a list":      {answer: always(googleError(400, `"message":"Not in your country."`)), outcome: checkup.Broken, want: []string{"|Not in your country.|"}},
		"nobody":      {opts: Options{URL: gone.URL + "?key=" + testKey}, outcome: checkup.Broken, want: []string{"connection refused"}},
		"a web page":  {answer: always(response{header: "Content-Type: text/html", body: "<p>Hello"}), outcome: checkup.Broken, want: []string{"ends in /v1", "<p>Hello"}},
		"another API": {answer: always(saysOK[ChatCompletions]), opts: Options{API: Anthropic}, outcome: checkup.Broken, want: []string{"the setting api"}},
		"Ollama":      {answer: ollama, outcome: checkup.Warning, want: []string{"4096 tokens", "OLLAMA_CONTEXT_LENGTH=32768"}},
		"no tools":    {answer: noTools, outcome: checkup.Warning, want: []string{"without ask_user"}},
		"no tools, but a tool server": {
			answer: noTools, opts: newTools(t, true).options(), outcome: checkup.Broken, want: []string{"does not take tools", "tool server t"},
		},
		"a refused setting": {
			answer: refusingIf(bare400, has("temperature")), opts: Options{Temperature: new(1.0)}, outcome: checkup.Warning, want: []string{"refuses temperature"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.opts.Model = "m"; c.answer != nil {
				c.opts.URL = newProvider(t, c.answer).url
			}
			a, err := New(c.opts)
			if err != nil {
				t.Fatal(err)
			}
			defer a.Close()
			a.backoff = time.Millisecond
			worst, report := checkup.Works, ""
			for _, f := range a.Check(t.Context()) {
				worst, report = max(worst, f.Outcome), report+fmt.Sprintln(strings.Join([]string{f.Part, f.Detail, f.Words, f.Next}, "|"))
			}
			equal(t, "outcome", worst, c.outcome)
			omits(t, "report", report, testKey)
			for _, want := range append(c.want, "model m|") {
				contains(t, "report", report, want)
			}
		})
	}
}
