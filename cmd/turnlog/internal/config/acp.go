package config

import (
	"slices"

	"github.com/turnlog/turnlog/agent/acp"
)

func (s *spec) readACP(t *table) {
	if !t.has("preset") {
		t.require("command")
	}
	s.acp = acp.Options{
		Preset:       t.oneOf("preset", acp.Presets()...),
		Mode:         t.text("mode"),
		Modes:        readNames(t, "modes"),
		Models:       readNames(t, "models"),
		Command:      t.command("command"),
		Dir:          t.folder("dir"),
		Env:          readEnv(t),
		IdleTimeout:  t.duration("idle_timeout"),
		StartTimeout: t.duration("start_timeout"),
	}
	names, tables := t.named("mcp")
	for i, mcp := range tables {
		server := s.readToolServer(names[i], mcp)
		server.Trusted = mcp.oneOf("policy", "ask", "allow") == "allow"
		s.acp.ToolServers = append(s.acp.ToolServers, server)
		mcp.refuseOthers()
	}
}

func readNames(t *table, key string) []string {
	value, isSet := get[any](t, key, "")
	names, ok := stringsOf(value)
	if isSet && (!ok || slices.Contains(names, "")) {
		t.fail(key, `must be a list of names, such as ["one", "another"]`)
	}
	return names
}
