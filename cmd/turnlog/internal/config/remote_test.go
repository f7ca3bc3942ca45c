package config

import (
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/registry"
)

const remoteAgent = "[agents.a]\nkind = 'AG-UI'\nurl = 'http://127.0.0.1:1/run'\n"

func TestRemoteAgentsOfTheFile(t *testing.T) {
	t.Setenv("APP_SECRET", "hush")
	c, names := mustOpen(t, "--config", write(t, remoteAgent+`headers = { Authorization = "Bearer ${APP_SECRET}" }
connect_timeout = "1s"
stall_timeout = "2s"
stream_timeout = "3s"
max_request_bytes = 100000
for_owners = true
owner_fields = []
`))
	same(t, "agents", names, "a:ag-ui")
	same(t, "options", c.specs[0].remote, remote.Options{
		Protocol: remote.AGUI, URL: "http://127.0.0.1:1/run", Headers: map[string]string{"Authorization": "Bearer hush"},
		ConnectTimeout: time.Second, StallTimeout: 2 * time.Second, StreamTimeout: 3 * time.Second, MaxRequestBytes: 100_000,
	})
	same(t, "policy", c.specs[0].owners, &registry.OwnerPolicy{Fields: []string{}})
	same(t, "secrets", c.Secrets(), []string{"hush"})

	for file, want := range map[string]string{
		"[agents.a]\nkind = 'ai-sdk'":                  "1: agents.a.url: is required",
		remoteAgent + "owner_fields = 'state'":         "4: agents.a.owner_fields: must be a list of strings",
		remoteAgent + "model = 'm'":                    "4: agents.a.model: unknown key",
		"[agents.a]\nkind = 'demo'\nowner_fields = []": "3: agents.a.owner_fields: unknown key",
	} {
		if _, _, err := open("--config", write(t, file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestRemoteAgentsOfTheFlagsAreForEndUsers(t *testing.T) {
	t.Setenv("TURNLOG_REMOTE_KEY", "hush\n")
	c, names := mustOpen(t, "--ag-ui", "http://127.0.0.1:1/run", "--ai-sdk", "http://127.0.0.1:1/api/chat")
	same(t, "agents", names, "ai-sdk:ai-sdk ag-ui:ag-ui")
	for _, s := range c.chosen() {
		same(t, "policy", s.owners, &registry.OwnerPolicy{})
		same(t, "headers", s.remote.Headers, map[string]string{"Authorization": "Bearer hush"})
	}
	_, _, err := open("--ai-sdk", "localhost:3000/api/chat")
	if err == nil || !strings.Contains(err.Error(), "--ai-sdk: the remote agent's URL must start with http://") {
		t.Errorf("a URL without a scheme gave %v", err)
	}
}
