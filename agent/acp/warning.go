package acp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Warning is empty if the program asks before it runs commands and changes files. Otherwise
// it says that it does not, or that this is not known, and names the preset that makes it.
// It goes by the options until the program has started, and then by what it last reported.
func (a *Agent) Warning() string { return *a.warning.Load() }

// foreseeApprovals sets the warning from the options alone.
func (a *Agent) foreseeApprovals() {
	known := a.preset
	if known == nil {
		known = findPreset(func(p *preset) bool { return p.word.MatchString(strings.Join(a.spec.Command, " ")) })
	}
	a.warn(a.warningFor(known, "", a.mode))
}

// noteApprovals sets the warning from what a running program calls itself and its mode.
func (a *Agent) noteApprovals(program, mode string) {
	known := findPreset(func(p *preset) bool { return slices.Contains(p.programs, program) })
	a.warn(a.warningFor(known, program, mode))
}

func (a *Agent) warn(warning string) {
	if before := a.warning.Swap(&warning); warning != "" && (before == nil || *before != warning) {
		a.opts.Log.Warn().Msg(warning)
	}
}

func (a *Agent) warningFor(known *preset, program, mode string) string {
	const cannotTell = "Turnlog cannot tell whether this agent asks before it runs commands or changes files. "
	if known == nil {
		return cannotTell + "It can make these ask, with --coder NAME or the config key preset: " + strings.Join(Presets(), ", ") + "."
	}
	remedy := fmt.Sprintf("To make it ask, use --coder %s, or preset = %[1]q in the config file.", known.name)
	switch {
	case slices.Contains(known.askingModes, mode),
		slices.Contains(known.programs, opencode) && opencodeAsks(a.opts.variable(opencodeRules)),
		program == zedCodex && a.mode == "" && strings.Contains(strings.Join(a.spec.Command, " "), "approval_policy=untrusted"):
		return ""
	case known == a.preset && known.askingModes == nil:
		return cannotTell + "Its own " + opencodeRules + " takes the place of the preset's."
	case known.askingModes == nil, !modeID.MatchString(mode):
		return cannotTell + remedy
	case known == a.preset:
		remedy = fmt.Sprintf("The preset %q makes it ask if no mode is set.", known.name)
	}
	return fmt.Sprintf("In its mode %q, this agent can run commands or change files without asking. %s", mode, remedy)
}

// opencodeAsks reports whether rules ask by default, and make no exception for commands or edits.
func opencodeAsks(rules string) bool {
	var byTool map[string]any
	if json.Unmarshal([]byte(rules), &byTool) != nil {
		return false
	}
	lenient := func(tool string) bool { return byTool[tool] != nil && byTool[tool] != "ask" && byTool[tool] != "deny" }
	return (byTool["*"] == "ask" || byTool["**"] == "ask") && !slices.ContainsFunc([]string{"*", "**", "bash", "edit"}, lenient)
}
