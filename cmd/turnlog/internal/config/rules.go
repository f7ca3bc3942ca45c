package config

import (
	"errors"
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

// readPattern refuses an empty one, without which the rule would be wider than it looks.
func readPattern(t *table, key string) string {
	text := strings.TrimSpace(t.text(key))
	if t.has(key) && text == "" {
		t.fail(key, "must not be empty")
	}
	return text
}
