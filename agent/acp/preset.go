package acp

import (
	"fmt"
	"slices"
	"strings"
)

// preset is how to run a known program so that it asks before it acts.
type preset struct {
	name    string
	command []string
}

var presets = []*preset{
	{name: "claude", command: []string{"claude-agent-acp"}},
	{name: "codex", command: []string{"codex-acp"}},
	{name: "opencode", command: []string{"opencode", "acp"}},
	{name: "gemini", command: []string{"gemini", "--acp"}},
}

// Presets lists the values of [Options.Preset].
func Presets() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.name
	}
	return names
}

func findPreset(name string) (*preset, error) {
	i := slices.Index(Presets(), strings.ToLower(name))
	if i < 0 {
		return nil, fmt.Errorf("there is no preset %q: choose one of %s", name, strings.Join(Presets(), ", "))
	}
	return presets[i], nil
}
