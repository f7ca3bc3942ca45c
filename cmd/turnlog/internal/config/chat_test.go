package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/chat"
)

const chatAgent = "[agents.a]\nkind = 'chat'\nmodel = 'm'\nurl = 'http://127.0.0.1:1/d?api-version=1'\n"

func TestModelKeys(t *testing.T) {
	t.Setenv("AZURE_KEY", "secret")
	c, _, err := open("--config", write(t, chatAgent+`
api = "Responses"
models = ["small", "large"]
temperature = 0
max_tokens = 9
max_request_bytes = 100_000
reasoning_effort = "High"
headers = { api-key = "${AZURE_KEY}" }
extra = { top_p = 0.5, provider.order = ["a"] }
`))
	if err != nil {
		t.Fatal(err)
	}
	got := c.specs[0].chat
	extra, _ := json.Marshal(got.Extra)
	got.Extra, got.Policies = nil, nil
	want := chat.Options{
		URL: "http://127.0.0.1:1/d?api-version=1", Model: "m", API: chat.Responses, Temperature: new(0.0), MaxTokens: 9,
		Models: []string{"small", "large"}, MaxRequestBytes: 100_000, ReasoningEffort: "high", Headers: map[string]string{"api-key": "secret"},
	}
	if !reflect.DeepEqual(got, want) || string(extra) != `{"provider":{"order":["a"]},"top_p":0.5}` || !slices.Contains(c.specs[0].secrets, "secret") {
		t.Errorf("got %+v with %s, want %+v", got, extra, want)
	}
}

func TestModelKeyMistakes(t *testing.T) {
	for line, want := range map[string]string{
		`api = "gemini"`:       "api: must be one of chat, responses, anthropic",
		`models = "m"`:         "models: must be a list of names",
		`models = ["m", ""]`:   "models: must be a list of names",
		`temperature = "0"`:    "temperature: must be a number",
		`temperature = nan`:    "temperature: must be a number",
		`temperature = -1`:     "temperature: must be a number",
		`extra = "{}"`:         "extra: must be a table",
		`extra.stream = false`: "extra.stream: is a field that Turnlog writes itself",
		`extra.top_p = inf`:    "extra.top_p: must be a value that JSON can hold",
	} {
		if _, _, err := open("--config", write(t, chatAgent+line)); err == nil || !strings.Contains(err.Error(), ":5: agents.a."+want) {
			t.Errorf("%s gives %v, want %s", line, err, want)
		}
	}
}
