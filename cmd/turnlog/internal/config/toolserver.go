package config

import (
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat"
)

func readPolicies(mcp *table) map[string]chat.Policy {
	choices := []string{string(chat.Ask), string(chat.Allow), string(chat.Deny)}
	policies := map[string]chat.Policy{"*": chat.Policy(mcp.oneOf("policy", choices...))}
	tools := mcp.table("tools")
	for _, tool := range tools.keys() {
		if tool != "*" && strings.Contains(tool, "*") {
			tools.fail(tool, "must be a tool's whole name; the key policy covers the rest")
		}
		policies[tool] = chat.Policy(tools.oneOf(tool, choices...))
	}
	return policies
}

func (s *spec) readToolServer(name string, t *table) agent.ToolServer {
	server := agent.ToolServer{Name: name, Command: t.command("command"), URL: t.url("url")}
	switch {
	case t.has("command") == t.has("url"):
		t.fail("command", "a tool server has either a command or a url")
		t.known = append(t.known, "env", "headers")
	case t.has("command"):
		server.Env = readEnv(t)
	default:
		server.Headers = s.readHeaders(t)
	}
	return server
}

// readHeaders also notes the variables that they use as secrets.
func (s *spec) readHeaders(t *table) map[string]string {
	values, headers := map[string]string{}, t.table("headers")
	for _, header := range headers.keys() {
		value, used := headers.expanded(header)
		if !headerName.MatchString(header) || strings.ContainsAny(value, "\r\n") {
			headers.fail(header, "a header has a plain name and a value of one line")
		}
		values[header], s.secrets = value, append(s.secrets, used...)
	}
	return values
}

func readEnv(t *table) (entries []string) {
	env := t.table("env")
	for _, name := range env.keys() {
		if !variableName.MatchString(name) {
			env.fail(name, "is not the name of a variable")
		}
		value, _ := env.expanded(name)
		entries = append(entries, name+"="+value)
	}
	return entries
}
