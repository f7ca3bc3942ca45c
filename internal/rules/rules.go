// Package rules judges a tool call by its tool, its shell line and its paths.
//
// It fails closed. A rule allows only what it plainly names: a line whose every command can be read from its text,
// or a path that matches however its links are followed. A rule that denies or asks, a guard, is read widely, and a
// call that may or may not meet one is asked about. Nothing is run, and the file system is only looked at.
package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Policy is what becomes of a call.
type Policy string

// The policies.
const (
	Allow Policy = "allow"
	Ask   Policy = "ask"
	Deny  Policy = "deny"
)

// maxPatternBytes bounds each of a rule's patterns.
const maxPatternBytes = 1024

// Rule gives a policy to the calls that match all of its patterns. It has at least one, and not both Command and Path.
type Rule struct {
	Tool    string // a tool's name or kind, in which * is any text
	Command string // a command's words, of which a last * is any further ones
	Path    string // a glob, in which ** is any folders
	Policy  Policy
}

// String names the rule in events and messages.
func (r Rule) String() string {
	var parts []string
	for _, part := range [][2]string{{"tool", r.Tool}, {"command", r.Command}, {"path", r.Path}} {
		if part[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", part[0], part[1]))
		}
	}
	return strings.Join(parts, ", ")
}

// Error says what is wrong with a rule.
type Error struct {
	Key string // the field at fault, in lower case
	Err error
}

func (e *Error) Error() string { return e.Key + ": " + e.Err.Error() }

// Check returns nil or an [*Error].
func (r Rule) Check() error {
	_, err := compile(r)
	return err
}

// Set is an agent's rules, whose order does not matter. It is safe for concurrent use, and a nil one is empty.
type Set struct{ guards, allows []rule }

// New checks the rules and makes a set of them.
func New(list ...Rule) (*Set, error) {
	s := &Set{}
	for i, written := range list {
		r, err := compile(written)
		switch {
		case err != nil:
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		case r.Policy == Allow:
			s.allows = append(s.allows, r)
		default:
			s.guards = append(s.guards, r)
		}
	}
	return s, nil
}

// rule is a Rule with its patterns read. Those that it lacks are nil.
type rule struct {
	Rule
	tool       *regexp.Regexp
	command    *commandPattern
	path       *pathPattern
	remembered bool // a person gave it at a gate, for the very tool that is judged
}

func compile(written Rule) (r rule, err error) {
	r.Rule = written
	for key, pattern := range map[string]string{"tool": r.Tool, "command": r.Command, "path": r.Path} {
		if len(pattern) > maxPatternBytes {
			return r, &Error{key, fmt.Errorf("may have at most %d bytes", maxPatternBytes)}
		}
	}
	switch {
	case !slices.Contains([]Policy{Allow, Ask, Deny}, r.Policy):
		return r, &Error{"policy", errors.New("must be one of allow, ask, deny")}
	case r.Tool+r.Command+r.Path == "":
		return r, &Error{"command", errors.New(`a rule needs a command, a tool or a path; tool = "*" is every call`)}
	case r.Command != "" && r.Path != "":
		return r, &Error{"path", errors.New("a rule has a command or a path, not both")}
	case r.Command != "":
		if r.command, err = readCommandPattern(r.Command); err != nil {
			return r, &Error{"command", err}
		}
	case r.Path != "":
		if r.path, err = readPathPattern(r.Path); err != nil {
			return r, &Error{"path", err}
		}
	}
	if r.Tool != "" {
		if r.tool, err = readToolPattern(r.Tool); err != nil {
			return r, &Error{"tool", err}
		}
	}
	return r, nil
}

// These ways of other programs would match no tool here.
var (
	toolWithInput = regexp.MustCompile(`^\w+\(.*\)$`)
	severalTools  = regexp.MustCompile(`^[\w*.-]+( *[|,] *[\w*.-]+)+$`)
)

func readToolPattern(text string) (*regexp.Regexp, error) {
	if text = strings.TrimSpace(text); toolWithInput.MatchString(text) {
		return nil, errors.New("is only a tool's name; what is in the brackets belongs in command or path")
	} else if severalTools.MatchString(text) {
		return nil, errors.New("names one tool; write a rule for each")
	}
	return regexp.Compile(`(?is)^` + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `.*`) + `$`)
}

// namesTool reports whether the rule's tool, if it has one, is among names.
func (r *rule) namesTool(names ...string) bool {
	return r.tool == nil || slices.ContainsFunc(names, func(name string) bool { return name != "" && r.tool.MatchString(name) })
}

// mayNameToolOf reports whether the rule's tool may be one of an MCP server's.
func (r *rule) mayNameToolOf(server string) bool {
	prefix := strings.ToLower(server) + "__"
	start, _, hasWildcard := strings.Cut(strings.ToLower(strings.TrimSpace(r.Tool)), "*")
	return strings.HasPrefix(start, prefix) || hasWildcard && strings.HasPrefix(prefix, start)
}
