package acp

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// The programs whose ways are known, as they call themselves.
const (
	claudeCode = "@agentclientprotocol/claude-agent-acp"
	codex      = "@agentclientprotocol/codex-acp"
	zedCodex   = "codex-acp" // its predecessor
	opencode   = "OpenCode"
	geminiCLI  = "gemini-cli"
)

// preset is how to run a known program so that it asks before it acts.
type preset struct {
	name       string
	npmPackage string
	command    []string
	env        []string
	// askingModes are those in which it asks, and the first is the one that it is put into.
	// There are none if its modes have no say in that.
	askingModes []string

	programs []string       // what it calls itself
	word     *regexp.Regexp // finds it in a command
}

var presets = []*preset{{
	name: "claude", npmPackage: claudeCode, command: []string{"claude-agent-acp"},
	askingModes: []string{"default", planMode},
	programs:    []string{claudeCode}, word: commandWord(`claude-(agent|code)-acp`),
}, {
	name: "codex", npmPackage: codex, command: []string{"codex-acp"},
	env:         []string{"INITIAL_AGENT_MODE=read-only"}, // for a goal that it takes up as it resumes
	askingModes: []string{"read-only"},
	programs:    []string{codex, zedCodex}, word: commandWord(`codex-acp`),
}, {
	name: "opencode", npmPackage: "opencode-ai", command: []string{"opencode", "acp"},
	// Its last matching rule wins, and a rule keeps the place of one in its config with the
	// same key. "**" matches what "*" does, but comes after a user's "*" and its exceptions.
	env:      []string{opencodeRules + "=" + askAboutAll},
	programs: []string{opencode}, word: commandWord(`opencode(-ai)?`),
}, {
	name: "gemini", npmPackage: "@google/gemini-cli", command: []string{"gemini", "--acp"},
	env:         []string{"GEMINI_CLI_TRUST_WORKSPACE=true"}, // or it ignores our MCP servers
	askingModes: []string{"default", planMode},
	programs:    []string{geminiCLI}, word: commandWord(`gemini(-cli)?`),
}}

// The variables that hold opencode's permission rules and a last layer of its config.
const (
	opencodeRules  = "OPENCODE_PERMISSION"
	opencodeConfig = "OPENCODE_CONFIG_CONTENT"
)

// askAboutAll takes away opencode's subagents: it does not pass their requests on, and would wait for ever.
const askAboutAll = `{"**":"ask","task":"deny"}`

// allAgentsAsk gives those rules to each of opencode's built-in agents.
var allAgentsAsk = fmt.Sprintf(`{"agent":{"build":%s,"plan":%[1]s,"general":%[1]s,"explore":%[1]s}}`, `{"permission":`+askAboutAll+"}")

// commandWord matches a program's name in a command, also as the end of a path or with a version.
func commandWord(name string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[\s/])` + name + `($|[\s@])`)
}

// Presets lists the values of [Options.Preset].
func Presets() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.name
	}
	return names
}

// findPreset returns the first preset that matches, or nil.
func findPreset(matches func(*preset) bool) *preset {
	if i := slices.IndexFunc(presets, matches); i >= 0 {
		return presets[i]
	}
	return nil
}

// applyPreset fills in what the options leave to their preset, which is nil if they name none.
func (o *Options) applyPreset() (*preset, error) {
	if o.Preset == "" {
		return nil, nil
	}
	p := findPreset(func(p *preset) bool { return strings.EqualFold(p.name, o.Preset) })
	if p == nil {
		return nil, fmt.Errorf("there is no preset %q: choose one of %s", o.Preset, strings.Join(Presets(), ", "))
	}
	if len(o.Command) == 0 {
		o.Command = p.command
	}
	o.Env = slices.Concat(p.env, o.Env)
	// The rules of one of opencode's agents come later still, and only its config can add to those.
	if o.variable(opencodeRules) == askAboutAll && o.variable(opencodeConfig) == "" {
		o.Env = append(o.Env, opencodeConfig+"="+allAgentsAsk)
	}
	return p, nil
}

// variable returns the value that the program gets for a variable.
func (o *Options) variable(name string) string {
	for _, entry := range slices.Backward(o.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return os.Getenv(name)
}

// object is a JSON object on its way out.
type object = map[string]any

// sessionMeta is what a program is told, beyond ACP, as it opens a session.
func (c *child) sessionMeta() object {
	a := c.agent
	if c.program() != claudeCode {
		return nil
	}
	options := object{}
	if a.preset != nil {
		options["promptSuggestions"] = false // each costs a model request, and nobody would see it
	}
	if a.preset != nil && a.opts.Mode == "" && (c.profile.mode == "" || slices.Contains(a.preset.askingModes, c.profile.mode)) {
		// The mode alone would leave the "allow" rules of the user and of the folder in force. "ask" outranks them.
		options["allowDangerouslySkipPermissions"] = false
		options["settings"] = object{
			"permissions": object{"ask": []string{"Bash", "Monitor", "Edit", "Write", "NotebookEdit", "WebFetch", "mcp__*"}},
			"sandbox":     object{"autoAllowBashIfSandboxed": false},
		}
	}
	return object{"claudeCode": object{
		"options":            options,
		"emitRawSDKMessages": []object{{"type": "system", "subtype": claudeStateChanged}},
	}}
}
