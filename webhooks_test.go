package turnlog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent/demo"
)

func TestAnEmbeddersWebhooks(t *testing.T) {
	hook := turnlog.Webhook{Name: "a", URL: "http://127.0.0.1:1/x", Secret: "whsec_c2VjcmV0", Headers: map[string]string{"authorization": "Bearer key"}}
	var secrets []string
	open := func(publicURL string, hooks ...turnlog.Webhook) error {
		server, err := turnlog.Open(turnlog.Options{
			Dir: t.TempDir(), Webhooks: hooks, PublicURL: publicURL,
			OpenAgents: func(host turnlog.Host) ([]turnlog.Agent, error) {
				secrets = host.Secrets
				return []turnlog.Agent{{Name: "demo", Agent: demo.Agent{}}}, nil
			},
		})
		if err != nil {
			return err
		}
		return server.Close()
	}
	if err := open("https://example.com/turnlog", hook); err != nil || !slices.Equal(secrets, []string{hook.URL, hook.Secret, "key"}) {
		t.Errorf("got the secrets %q: %v", secrets, err)
	}
	for want, err := range map[string]error{
		"two webhooks have the name": open("", hook, hook),
		`webhook "b": url: must be`:  open("", turnlog.Webhook{Name: "b"}),
		"the public URL must be":     open("https://me:password@example.com", hook),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
