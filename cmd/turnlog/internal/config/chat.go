package config

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat"
)

func (s *spec) readChat(t *table) {
	t.require("url", "model")
	s.chat = chat.Options{
		URL:             t.url("url"),
		Model:           t.text("model"),
		Models:          readNames(t, "models"),
		API:             chat.API(t.oneOf("api", string(chat.ChatCompletions), string(chat.Responses), string(chat.Anthropic))),
		Key:             readKey(t),
		SystemPrompt:    t.text("system_prompt"),
		Temperature:     readTemperature(t),
		MaxTokens:       t.number("max_tokens", 1, 100_000_000),
		ReasoningEffort: strings.ToLower(strings.TrimSpace(t.text("reasoning_effort"))),
		Extra:           readExtra(t),
		ContextTokens:   t.number("context_tokens", 256, 100_000_000),
		MaxRequestBytes: t.number("max_request_bytes", 64<<10, 1<<30),
		MaxSteps:        t.number("max_steps", 1, 10_000),
		StallTimeout:    t.duration("stall_timeout"),
		ToolTimeout:     t.duration("tool_timeout"),
		MaxResultBytes:  t.number("max_result_bytes", 1, agent.MaxResultBytes),
		Dir:             t.folder("dir"),
		Env:             readEnv(t),
		Policies:        map[string]map[string]chat.Policy{},
	}
	if headers := s.readHeaders(t); len(headers) > 0 {
		s.chat.Headers = headers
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

// readTemperature returns nil if there is none, as 0 is a temperature.
func readTemperature(t *table) *float64 {
	value, isSet := get[any](t, "temperature", "")
	if !isSet {
		return nil
	}
	temperature, isNumber := decimalOf(value)
	if inRange := temperature >= 0 && temperature <= 10; !isNumber || !inRange {
		t.fail("temperature", "must be a number from 0 to 10, without quotes")
	}
	return &temperature
}

func readExtra(t *table) map[string]any {
	extra := t.table("extra")
	for _, key := range extra.keys() {
		switch key {
		case "model", "messages", "input", "tools", "stream":
			extra.fail(key, "is a field that Turnlog writes itself")
		}
		if _, err := json.Marshal(extra.values[key]); err != nil {
			extra.fail(key, "must be a value that JSON can hold")
		}
	}
	return extra.values
}
