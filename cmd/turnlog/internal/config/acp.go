package config

import (
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/internal/home"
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
	s.readFolders(t)
	names, tables := t.named("mcp")
	for i, mcp := range tables {
		server := s.readToolServer(names[i], mcp)
		server.Trusted = mcp.oneOf("policy", "ask", "allow") == "allow"
		s.acp.ToolServers = append(s.acp.ToolServers, server)
		mcp.refuseOthers()
	}
}

// The values of the key workspace, and of its flag.
const (
	workspaceShared   = "shared"
	workspaceWorktree = "worktree"
)

func (s *spec) readFolders(t *table) {
	for _, dir := range t.list("dirs") {
		if dir == "" {
			t.fail("dirs", `must be a list of folders, such as ["~/src"]`)
		}
		s.acp.Dirs = append(s.acp.Dirs, t.existingFolder("dirs", home.Expand(dir)))
	}
	s.acp.Worktree = t.oneOf("workspace", workspaceShared, workspaceWorktree) == workspaceWorktree
	s.acp.Setup = strings.TrimSpace(strings.ReplaceAll(t.text("setup"), "\r\n", "\n"))
	s.acp.SetupTimeout = t.duration("setup_timeout")
	if s.acp.Setup != "" && !s.acp.Worktree {
		t.fail("setup", `runs in a new worktree, so it needs workspace = "worktree"`)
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
