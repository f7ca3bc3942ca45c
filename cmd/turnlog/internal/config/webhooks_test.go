package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/internal/webhook"
)

func TestWebhooks(t *testing.T) {
	t.Setenv("A_TOPIC", "topic")
	t.Setenv("A_KEY", "key")
	t.Setenv("A_SECRET", "whsec_c2VjcmV0\r\n")
	const content = `
[webhooks.phone]
url = " http://127.0.0.1:1/${A_TOPIC} "
format = "NTFY"
events = ["Gate.Opened ", "turn.failed"]
secret_env = "A_SECRET"
headers.Authorization = "Bearer ${A_KEY}"

[webhooks.all]
url = "http://127.0.0.1:2"
`
	for _, content := range []string{content, "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")} {
		c, names := mustOpen(t, "--config", write(t, content))
		same(t, "agents", names, "demo:demo")
		same(t, "webhooks", c.Webhooks(), []webhook.Config{{
			Name: "phone", URL: "http://127.0.0.1:1/topic", Format: "ntfy", Events: []string{"gate.opened", "turn.failed"},
			Secret: "whsec_c2VjcmV0", Headers: map[string]string{"Authorization": "Bearer key"},
		}, {Name: "all", URL: "http://127.0.0.1:2", Headers: map[string]string{}}})
		same(t, "secrets", slices.Compact(slices.Sorted(slices.Values(c.Secrets()))), []string{"http://127.0.0.1:1/topic", "http://127.0.0.1:2", "key", "topic", "whsec_c2VjcmV0"})
	}
}

func TestMistakesInWebhooks(t *testing.T) {
	t.Setenv("A_SECRET", "hidden words")
	const hook = "[webhooks.a]\nurl = 'http://127.0.0.1:1'\n"
	for content, want := range map[string]string{
		"[webhooks]\nurl = 'x'":                  "2: webhooks.url: belongs in a table with a name",
		"[webhooks.a]":                           "1: webhooks.a.url: is required",
		"[webhooks.a]\nurl = 'a.example/hidden'": "2: webhooks.a.url: must be a URL",
		"[webhooks.a]\nurl = '${UNSET_URL}'":     "2: webhooks.a.url: the variable UNSET_URL is not set",
		hook + "format = 'ntfy'":                 "2: webhooks.a.url: must end with a topic",
		hook + "format = 'teams'":                "3: webhooks.a.format: must be one of json, ntfy, slack",
		hook + "format = ''":                     "3: webhooks.a.format: must be one of",
		hook + "events = []":                     "3: webhooks.a.events: must name an event",
		hook + "events = 'turn.done'":            "3: webhooks.a.events: must be a list",
		hook + "events = ['gate.open']":          `3: webhooks.a.events: there is no event "gate.open"; there are gate.opened,`,
		hook + "secret = 'hidden'":               "3: webhooks.a.secret: unknown key",
		hook + "secret_env = 'whsec_hidden'":     "3: webhooks.a.secret_env: must name a variable",
		hook + "secret_env = 'A_SECRET'":         "3: webhooks.a.secret_env: the secret must be whsec_ and then base64",
		hook + `headers.A = "hidden\nB: b"`:      "3: webhooks.a.headers.A: a header has a plain name",
	} {
		_, _, err := open("--config", write(t, content))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
