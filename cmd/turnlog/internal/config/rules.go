package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/turnlog/turnlog/internal/rules"
)

// readRules reads the rules of an agent of any kind.
func (s *spec) readRules(t *table) {
	var list []rules.Rule
	for _, each := range t.tables("rules") {
		rule := rules.Rule{Tool: readPattern(each, "tool"), Command: readPattern(each, "command"), Path: readPattern(each, "path")}
		each.require("policy")
		rule.Policy = rules.Policy(each.oneOf("policy", string(rules.Allow), string(rules.Ask), string(rules.Deny)))
		each.refuseOthers()
		if wrong, ok := errors.AsType[*rules.Error](rule.Check()); ok && len(each.wrong) == 0 {
			each.fail(wrong.Key, "%v", wrong.Err)
		}
		list = append(list, rule)
	}
	if len(list) > 0 {
		s.rules, _ = rules.New(list...) // Its mistakes are noted.
	}
}

var oddSpace = regexp.MustCompile(`[\x{a0}\x{2000}-\x{200b}\x{202f}\x{2060}\x{3000}\x{feff}]`)

// readPattern refuses an empty one, without which the rule would be wider than it looks,
// and a pasted space that is none, with which it would match nothing.
func readPattern(t *table, key string) string {
	text := strings.TrimSpace(t.text(key))
	if t.has(key) && text == "" {
		t.fail(key, "must not be empty")
	} else if odd := oddSpace.FindString(text); odd != "" {
		t.fail(key, "has the character %U where a plain space, or nothing, belongs", []rune(odd)[0])
	}
	return text
}
