package config

import (
	"strings"
	"testing"
)

func TestAWrongRuleIsNamedWithItsLine(t *testing.T) {
	const start = "[agents.a]\nkind = 'demo'\n[[agents.a.rules]]\ntool = 'edit'\npolicy = 'Allow'\n\n[[agents.a.rules]]\n"
	for rest, want := range map[string]string{
		"command = 'ls'":                                ":7: agents.a.rules[2].policy: is required",
		"command = 'ls'\npolicy = 'yes'":                ":9: agents.a.rules[2].policy: must be one of allow, ask, deny",
		"policy = 'deny'":                               ":7: agents.a.rules[2].command: a rule needs a command, a tool or a path",
		"policy = 'deny'\ncomand = 'ls'":                ":9: agents.a.rules[2].comand: unknown key",
		"policy = 'deny'\ncommand = ['ls']":             ":9: agents.a.rules[2].command: must be a string",
		"policy = 'allow'\ntool = 'Bash'\ncommand = ''": ":10: agents.a.rules[2].command: must not be empty",
		"policy = 'deny'\ncommand = 'git push*'":        ":9: agents.a.rules[2].command: can have * only as its last word",
		"policy = 'deny'\ncommand = 'a | b'":            "command: must be one program and its arguments",
		"policy = 'deny'\ncommand = 'rm $HOME'":         "command: cannot have a variable",
		"policy = 'deny'\ncommand = 'rm \"a'":           "command: is not a shell command",
		"policy = 'deny'\ntool = 'Bash(git push:*)'":    "tool: is only a tool's name",
		"policy = 'deny'\ncommand = 'git\u00a0push *'":  "command: has the character U+00A0",
		"policy = 'deny'\ntool = 'Edit|Write'":          "tool: names one tool",
		"policy = 'deny'\npath = '../a'":                "path: cannot have ..",
		"policy = 'deny'\npath = 'docs\\a'":             "path: must have / between folders",
		"policy = 'deny'\npath = '[a'":                  "path: is not a pattern",
		"policy = 'deny'\npath = 'a'\ncommand = 'b'":    "path: a rule has a command or a path, not both",

		"tool = 'a'\npolicy = 'ask'\n[agents.b]\nkind = 'demo'\n[agents.b.rules]\ntool = 'a'":                    ":12: agents.b.rules: must be a list of tables, each under its own [[agents.b.rules]]",
		"tool = 'a'\npolicy = 'ask'\n[agents.b]\nkind = 'demo'\nrules = [\n{tool = 'a', policy = 'ask'},\n{}\n]": ":14: agents.b.rules[2].policy: is required",
	} {
		if _, _, err := open("--config", write(t, start+rest)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want only %q", rest, err, want)
		}
	}
}
