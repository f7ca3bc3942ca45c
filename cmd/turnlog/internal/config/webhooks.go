package config

import (
	"os"
	"strings"

	"github.com/turnlog/turnlog/internal/webhook"
)

// readWebhooks keeps the file's webhooks that have no mistake, in its order, and the secrets of all.
func (f *Flags) readWebhooks(top *table) {
	names, tables := top.named("webhooks")
	if len(names) > webhook.MaxHooks {
		top.fail("webhooks", "there can be at most %d", webhook.MaxHooks)
	}
	for i, t := range tables {
		before := len(t.file.mistakes)
		hook, variables := readWebhook(names[i], t)
		f.hookSecrets = append(append(f.hookSecrets, hook.Secrets()...), variables...)
		if len(t.file.mistakes) == before {
			f.hooks = append(f.hooks, hook)
		}
	}
}

// readWebhook also returns the values of the variables that the table uses.
func readWebhook(name string, t *table) (hook webhook.Config, variables []string) {
	t.require("url")
	url, variables := t.expanded("url")
	hook = webhook.Config{Name: name, URL: strings.TrimSpace(url), Format: t.oneOf("format", "json", "ntfy", "slack"), Events: t.list("events")}
	for i, event := range hook.Events {
		hook.Events[i] = strings.ToLower(strings.TrimSpace(event))
	}
	if hook.Secret = strings.TrimSpace(os.Getenv(t.text("secret_env"))); t.has("secret_env") && hook.Secret == "" {
		// The name is not repeated, in case it is the secret itself.
		t.fail("secret_env", "must name a variable that holds the secret, but no such variable is set")
	}
	var headers spec
	hook.Headers = headers.readHeaders(t)
	t.refuseOthers()
	for _, mistake := range hook.Mistakes() {
		t.fail(strings.Replace(mistake.Field, "secret", "secret_env", 1), "%s", mistake.Text)
	}
	return hook, append(variables, headers.secrets...)
}

// Webhooks are those of the file.
func (f *Flags) Webhooks() []webhook.Config { return f.hooks }
