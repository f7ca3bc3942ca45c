package config

import (
	"regexp"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/agent/chat"
	"github.com/turnlog/turnlog/agent/remote"
	"github.com/turnlog/turnlog/registry"
)

// The kinds of agent.
const (
	kindDemo = "demo"
	kindChat = "chat"
	kindACP  = "acp"

	kindAISDK = string(remote.AISDK)
	kindAGUI  = string(remote.AGUI)
)

// spec describes an agent. Its kind says which options count.
type spec struct {
	name, kind string
	chat       chat.Options
	acp        acp.Options
	remote     remote.Options
	secrets    []string
	owners     *registry.OwnerPolicy // nil if end users cannot use it
	budget     *registry.Budget
	rules      *registry.Rules
	table      *table // if the agent comes from the file
	flag       string // if it does not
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
		s := spec{name: names[i], kind: t.oneOf("kind", kindChat, kindACP, kindDemo, kindAISDK, kindAGUI), table: t}
		switch s.kind {
		case kindChat:
			s.readChat(t)
		case kindACP:
			s.readACP(t)
		case kindAISDK, kindAGUI:
			s.readRemote(t)
		case "":
			continue // Which keys belong depends on the kind.
		}
		s.readOwners(t)
		s.budget = readBudget(t)
		s.readRules(t)
		t.refuseOthers()
		specs = append(specs, s)
	}
	return specs
}

// readOwners reads what end users may do with an agent of any kind.
func (s *spec) readOwners(t *table) {
	open := t.boolean("for_owners", s.kind == kindDemo)
	policy := &registry.OwnerPolicy{StaffApproves: !t.boolean("owner_approves", true)}
	policy.Settings = t.list("owner_settings")
	if err := policy.Check(); err != nil {
		t.fail("owner_settings", "%v", err)
	}
	if s.remote.Protocol != "" {
		policy.Fields = t.list("owner_fields")
	}
	if open {
		s.owners = policy
	}
}
