package rules

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// match is whether a call meets a guard. The greater of two is "or", and the lesser "and".
type match int

const (
	no match = iota
	maybe
	yes
)

func matchIf(condition bool, m match) match {
	if condition {
		return m
	}
	return no
}

// commandPattern is a command's words.
type commandPattern struct {
	words []word // none is open
	more  bool   // any further words match
}

func readCommandPattern(text string) (*commandPattern, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, errors.New("is not a shell command: " + err.Error())
	}
	var call *syntax.CallExpr
	if len(file.Stmts) == 1 && len(file.Last) == 0 {
		if only := file.Stmts[0]; len(only.Redirs)+len(only.Comments) == 0 && !only.Negated && !only.Background {
			call, _ = only.Cmd.(*syntax.CallExpr)
		}
	}
	if call == nil || len(call.Assigns) > 0 {
		return nil, errors.New("must be one program and its arguments, with no assignment, redirection, |, && or ;")
	}
	p := &commandPattern{}
	for i, arg := range call.Args {
		switch w, plain := readWord(arg); {
		case arg.Lit() == "*" && i == len(call.Args)-1:
			p.more = true
		case !plain:
			return nil, errors.New("cannot have a variable or a substitution")
		case w.open:
			return nil, errors.New(`can have * only as its last word, as in "go test *"; put any other *, ?, [ or { in quotes`)
		default:
			p.words = append(p.words, w)
		}
	}
	return p, nil
}

// allows reports whether c has the pattern's very words.
func (p *commandPattern) allows(c command) bool {
	n := len(p.words)
	return (len(c) == n || p.more && len(c) > n) && slices.Equal(c[:n], p.words)
}

// guards is how a guard reads the pattern: the program may be in any folder, options may
// come in any order or be joined, and further options may stand between the other words.
func (p *commandPattern) guards(c command) match {
	if len(p.words) == 0 {
		return yes
	}
	if c[0].program() != p.words[0].program() {
		return matchIf(c[0].open, maybe)
	}
	m := yes
	var operands []string
	for _, w := range p.words[1:] {
		if w.isOption() {
			m = min(m, hasOption(c[1:], w.text))
		} else {
			operands = append(operands, w.text)
		}
	}
	return min(m, hasOperands(c[1:], operands, p.more))
}

func hasOption(args []word, option string) match {
	isLong := strings.HasPrefix(option, "--")
	var letters strings.Builder // of all short options
	m := no
	for _, w := range args {
		name, _, _ := strings.Cut(w.text, "=")
		switch {
		case w.text == option || name == option || name == "-"+option && len(option) > 2:
			return yes
		case w.open && (w.start == "" || w.start[0] == '-'),
			isLong && len(name) > 2 && strings.HasPrefix(option, name): // Many programs take the start of a long option.
			m = maybe
		case w.isOption() && w.text[1] != '-':
			letters.WriteString(name[1:])
		}
	}
	return max(m, matchIf(!isLong && strings.Trim(option[1:], letters.String()) == "", yes))
}

// hasOperands looks for operands in order. It passes over options, and over the word after one, which may be its value.
func hasOperands(args []word, operands []string, more bool) match {
	found := make([]match, len(operands)+1) // that the words so far have this many of the operands
	found[0] = yes
	for at, w := range args {
		next := make([]match, len(found))
		mayPass := w.isOption() || at > 0 && args[at-1].isOption() && !strings.Contains(args[at-1].text, "=")
		for i, m := range found {
			next[i] = max(next[i], matchIf(mayPass || more && i == len(operands), m), matchIf(w.open, min(m, maybe)))
			if i < len(operands) {
				next[i+1] = max(matchIf(w.text == operands[i], m), matchIf(w.mayBecome(operands[i]), min(max(m, next[i]), maybe)))
			}
		}
		found = next
	}
	return found[len(operands)]
}
