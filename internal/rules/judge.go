package rules

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// maxDirs bounds the cd commands of a line, and the folders that it may be in after them.
const maxDirs = 32

// Verdict is what the rules make of a call.
type Verdict struct {
	// Policy is empty if no rule has a say. Ask also overrules an approval for good and a server's policy.
	Policy     Policy
	Rule       string // those that decided
	Remembered bool   // a person's pattern is among them
	// Offer, with no Policy, is a narrow pattern for a command of the call that nothing allows yet.
	Offer string
}

// Judge decides about a call in a session that works in folder, or in the working folder if that is empty.
// The remembered patterns are those that a person has allowed for the call's tool.
func (s *Set) Judge(call Call, folder string, remembered []string) Verdict {
	if s == nil {
		s = &Set{}
	}
	if len(s.guards)+len(s.allows) == 0 && call.Command == "" {
		return Verdict{}
	}
	t := newTrial(call, folder)
	if verdict := t.guard(s.guards); verdict.Policy != "" {
		return verdict
	}
	allows := slices.DeleteFunc(slices.Clone(s.allows), func(r rule) bool { return !t.mayAllow(&r) })
	if i := slices.IndexFunc(allows, func(r rule) bool { return r.command == nil && r.path == nil }); i >= 0 {
		return allowedBy(allows[i : i+1])
	}
	switch {
	case call.Incomplete || call.Further:
		return Verdict{}
	case call.Command == "":
		return t.allowPaths(allows)
	}
	for _, pattern := range remembered {
		if r, err := compile(Rule{Command: pattern, Policy: Allow}); err == nil {
			r.remembered = true
			allows = append(allows, r)
		}
	}
	return t.allowCommands(allows)
}

// trial is one call before the rules.
type trial struct {
	Call
	folder string  // absolute, with its links followed
	script *script // nil if the call has no command

	dirs    []string // where its commands may run
	strays  bool     // one of them may run outside the folder
	places  func() []place
	touched func() []place // by its commands, as far as their words tell
}

func newTrial(call Call, folder string) *trial {
	folder, _ = filepath.Abs(folder) // Without a working folder nothing is inside it.
	t := &trial{Call: call, folder: resolve(folder)}
	t.dirs = []string{t.folder}
	if call.Command != "" {
		t.script = readScript(call.Command)
		t.findDirs()
	}
	t.places = sync.OnceValue(func() []place { return t.locateAll(literal(call.Paths), []string{t.folder}) })
	t.touched = sync.OnceValue(t.locateWords)
	return t
}

// findDirs takes each cd to happen or not, since it may fail or be in a subshell.
func (t *trial) findDirs() {
	start := locate(t.folder, cmp.Or(t.Dir, "."))
	t.dirs, t.strays = start, !start.isInside(t.folder)
	moves := 0
	for _, c := range t.script.commands {
		to, changes := c.changesDir()
		if !changes {
			continue
		}
		if moves++; to == "" || max(moves, len(t.dirs)) > maxDirs {
			t.strays = true
			continue
		}
		for _, dir := range slices.Clone(t.dirs) {
			next := locate(dir, to)
			t.dirs, t.strays = append(t.dirs, next...), t.strays || !next.isInside(t.folder)
		}
		slices.Sort(t.dirs)
		t.dirs = slices.Compact(t.dirs)
	}
}

// locateWords takes every argument and redirection for a path.
func (t *trial) locateWords() []place {
	words := slices.Clone(t.script.files)
	for _, c := range t.script.seen {
		for i, w := range c {
			if _, value, ok := strings.Cut(w.text, "="); ok && value != "" {
				words = append(words, word{text: value})
			}
			if i > 0 && w.text != "" && !w.isOption() || strings.Contains(w.text, "/") {
				words = append(words, w)
			}
		}
	}
	return t.locateAll(words, t.dirs)
}

func (t *trial) locateAll(paths []word, dirs []string) (places []place) {
	for _, path := range paths {
		if path.open {
			places = append(places, nil)
		}
		for _, dir := range dirs {
			if len(places) >= maxPaths {
				return append(places, nil)
			}
			if len(path.text) <= maxPathBytes || t.script == nil { // A longer argument is text.
				places = append(places, locate(dir, path.text))
			}
		}
	}
	return places
}

// guard finds a rule that denies the call, or else one that has it asked about.
func (t *trial) guard(guards []rule) (verdict Verdict) {
	for _, r := range guards {
		switch m := t.meets(&r); {
		case m == yes && r.Policy == Deny:
			return Verdict{Policy: Deny, Rule: r.String()}
		case m != no && verdict.Policy == "":
			verdict = Verdict{Policy: Ask, Rule: r.String()}
		}
	}
	return verdict
}

func (t *trial) meets(r *rule) (m match) {
	tool, _, _ := strings.Cut(t.Tool, ": ") // A further request is named after its tool.
	if !r.namesTool(t.Tool, tool, t.Kind) {
		return matchIf(t.Server != "" && r.mayNameToolOf(t.Server), maybe)
	}
	hasUnseenCommands := t.Kind == kindExecute || t.Kind == "" && t.Incomplete
	if t.script != nil {
		hasUnseenCommands = t.Incomplete || !t.script.plain || t.script.hides
	}
	switch {
	case r.command != nil && t.script != nil:
		for _, c := range t.script.seen {
			m = max(m, r.command.guards(c))
		}
	case r.command != nil:
	case r.path != nil && t.script != nil:
		m = max(r.path.guards(t.folder, t.places(), false), r.path.guards(t.folder, t.touched(), false), matchIf(t.strays, maybe))
	case r.path != nil:
		hasFiles := slices.Contains([]string{kindRead, kindEdit, kindDelete, kindMove, kindSearch}, t.Kind)
		m = max(r.path.guards(t.folder, t.places(), true), matchIf(t.Incomplete || hasFiles && len(t.Paths) == 0, maybe))
	default:
		return yes
	}
	return max(m, matchIf(hasUnseenCommands || t.Unreported && r.tool != nil, maybe))
}

// mayAllow reports whether an allow rule is for the call's tool.
func (t *trial) mayAllow(r *rule) bool {
	if t.Kind == "" || t.Further {
		return r.tool != nil && r.namesTool(t.Tool)
	}
	return r.namesTool(t.Tool, t.Kind)
}

func (t *trial) allowPaths(allows []rule) Verdict {
	if len(t.Paths) == 0 || t.Kind == kindExecute {
		return Verdict{}
	}
	var used []rule
	for _, at := range t.places() {
		i := slices.IndexFunc(allows, func(r rule) bool { return r.path != nil && r.path.allows(t.folder, at) })
		if i < 0 {
			return Verdict{}
		}
		used = append(used, allows[i])
	}
	return allowedBy(used)
}

func (t *trial) allowCommands(allows []rule) Verdict {
	if !t.script.plain || t.strays || len(t.script.commands) == 0 {
		return Verdict{}
	}
	isElsewhere := t.Moved || !slices.Equal(t.dirs, []string{t.folder})
	var used []rule
	var lacking command
	for _, c := range t.script.commands {
		if c.isRelative() && isElsewhere { // It is not the program that a rule means.
			return Verdict{}
		}
		if i := slices.IndexFunc(allows, func(r rule) bool { return r.command != nil && r.command.allows(c) }); i >= 0 {
			used = append(used, allows[i])
		} else if lacking == nil || lacking[0].text == "cd" {
			lacking = c
		}
	}
	if lacking != nil {
		return Verdict{Offer: narrowPattern(lacking)}
	}
	return allowedBy(used)
}

// maxNamedRules bounds those that a verdict names.
const maxNamedRules = 16

func allowedBy(used []rule) Verdict {
	verdict := Verdict{Policy: Allow}
	var names []string
	for _, r := range used {
		if name := r.String(); !slices.Contains(names, name) && len(names) < maxNamedRules {
			names = append(names, name)
		}
		verdict.Remembered = verdict.Remembered || r.remembered
	}
	verdict.Rule = strings.Join(names, "; ")
	return verdict
}
