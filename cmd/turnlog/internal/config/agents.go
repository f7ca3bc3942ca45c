package config

import (
	"os"
	"regexp"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
)

// The kinds of agent.
const (
	kindDemo = "demo"
	kindChat = "chat"
	kindACP  = "acp"
)

// spec describes an agent. Its kind says which options count.
type spec struct {
	name, kind string
	chat       chat.Options
	acp        acp.Options
	secrets    []string
	table      *table // nil if the agent comes from flags
}

var (
	plainName    = regexp.MustCompile(`^[\w-]{1,64}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	headerName   = regexp.MustCompile(`^[\w.-]+$`)
)

// named returns the tables inside the table at key, whose keys are names.
func (t *table) named(key string) (names []string, tables []*table) {
	parent := t.table(key)
	for _, name := range parent.keys() {
		_, isTable := parent.values[name].(map[string]any)
		switch {
		case !isTable:
			parent.fail(name, "belongs in a table with a name, such as [%s.NAME]", parent.name)
		case !plainName.MatchString(name):
			parent.fail(name, "a name is up to 64 letters, digits, _ and -")
		default:
			names, tables = append(names, name), append(tables, parent.table(name))
		}
	}
	return names, tables
}

// readAgents returns the file's agents, in its order.
func readAgents(top *table) (specs []spec) {
	names, tables := top.named("agents")
	for i, t := range tables {
		t.require("kind")
		s := spec{name: names[i], kind: t.oneOf("kind", kindChat, kindACP, kindDemo), table: t}
		switch s.kind {
		case kindChat:
			s.readChat(t)
		case kindACP:
			s.readACP(t)
		case "":
			continue // Which keys belong depends on the kind.
		}
		t.refuseOthers()
		specs = append(specs, s)
	}
	return specs
}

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

func (s *spec) readACP(t *table) {
	t.require("command")
	s.acp = acp.Options{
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

func (s *spec) readToolServer(name string, t *table) agent.ToolServer {
	server := agent.ToolServer{Name: name, Command: t.command("command"), URL: t.url("url")}
	switch {
	case t.has("command") == t.has("url"):
		t.fail("command", "a tool server has either a command or a url")
		t.known = append(t.known, "env", "headers")
	case t.has("command"):
		server.Env = readEnv(t)
	default:
		server.Headers = map[string]string{}
		headers := t.table("headers")
		for _, header := range headers.keys() {
			value, used := headers.expanded(header)
			if !headerName.MatchString(header) || strings.ContainsAny(value, "\r\n") {
				headers.fail(header, "a header has a plain name and a value of one line")
			}
			server.Headers[header], s.secrets = value, append(s.secrets, used...)
		}
	}
	return server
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
