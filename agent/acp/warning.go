package acp

import (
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
	a.warn(a.warningFor(known, a.mode))
}

// noteApprovals sets the warning from what a running program calls itself and its mode.
func (a *Agent) noteApprovals(program, mode string) {
	known := findPreset(func(p *preset) bool { return slices.Contains(p.programs, program) })
	a.warn(a.warningFor(known, mode))
}

func (a *Agent) warn(warning string) {
	if before := a.warning.Swap(&warning); warning != "" && (before == nil || *before != warning) {
		a.opts.Log.Warn().Msg(warning)
	}
}

// warningFor is empty only for a preset's own program, with all of the preset in force:
// whatever its mode, a program's own settings can allow it any tool.
func (a *Agent) warningFor(known *preset, mode string) string {
	const cannotTell = "Turnlog cannot tell whether this agent asks before it runs commands or changes files. "
	if known == nil {
		return cannotTell + "It can make these ask, with --coder NAME or the config key preset: " + strings.Join(Presets(), ", ") + "."
	}
	remedy := fmt.Sprintf("To make it ask, use --coder %s, or preset = %[1]q in the config file.", known.name)
	if known == a.preset {
		remedy = fmt.Sprintf("The preset %q makes it ask if no mode is set.", known.name)
	}
	lenient := slices.IndexFunc(a.opts.Modes, func(mode string) bool { return !slices.Contains(known.askingModes, mode) })
	switch {
	case known.askingModes != nil && modeID.MatchString(mode) && !slices.Contains(known.askingModes, mode):
		return fmt.Sprintf("In its mode %q, this agent can run commands or change files without asking. %s", mode, remedy)
	case known != a.preset, known.askingModes != nil && !slices.Contains(known.askingModes, mode):
		return cannotTell + remedy
	case slices.Contains(known.programs, claudeCode) && a.opts.Mode != "":
		return cannotTell + `With a mode set, the "allow" rules of its own settings hold. ` + remedy
	case known.askingModes != nil && lenient >= 0:
		return fmt.Sprintf("A session can choose the mode %q, in which this agent can run commands or change files without asking. "+
			"To prevent that, take it out of the config key modes.", a.opts.Modes[lenient])
	case !slices.Contains(known.programs, opencode):
	case a.opts.variable(opencodeRules) != askAboutAll:
		return cannotTell + "Its own " + opencodeRules + " takes the place of the preset's."
	case a.opts.variable(opencodeConfig) != allAgentsAsk:
		return cannotTell + "Its own " + opencodeConfig + " takes the place of the preset's."
	}
	return ""
}
