package config

import (
	"os"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat"
)

func (s *spec) readChat(t *table) {
	t.require("url", "model")
	s.chat = chat.Options{
		URL:            t.url("url"),
		Model:          t.text("model"),
		Key:            readKey(t),
		SystemPrompt:   t.text("system_prompt"),
		ContextTokens:  t.number("context_tokens", 256, 100_000_000),
		MaxSteps:       t.number("max_steps", 1, 10_000),
		StallTimeout:   t.duration("stall_timeout"),
		ToolTimeout:    t.duration("tool_timeout"),
		MaxResultBytes: t.number("max_result_bytes", 1, agent.MaxResultBytes),
		Dir:            t.folder("dir"),
		Env:            readEnv(t),
		Policies:       map[string]map[string]chat.Policy{},
	}
	askUser, isSet := get[bool](t, "ask_user", "true or false")
	s.chat.NoAskUser = isSet && !askUser
	s.secrets = append(s.secrets, s.chat.Key)

	names, tables := t.named("mcp")
	for i, mcp := range tables {
		s.chat.ToolServers = append(s.chat.ToolServers, s.readToolServer(names[i], mcp))
		s.chat.Policies[names[i]] = readPolicies(mcp)
		mcp.refuseOthers()
	}
}

func readKey(t *table) string {
	name := t.text("key_env")
	key := strings.TrimSpace(os.Getenv(name))
	if t.has("key_env") && key == "" {
		// The name is not repeated, in case it is the key itself.
		t.fail("key_env", "must name a variable that holds the key, but no such variable is set")
	}
	return key
}
