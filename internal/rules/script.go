package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The limits of reading one line, with the lines inside it. Past them it is not plain.
const (
	maxScriptBytes = 512 << 10
	maxScriptWords = 10_000
	maxScriptDepth = 8
)

// command is a program and its arguments. It is never empty.
type command []word

// script is what a shell line runs.
type script struct {
	// plain says that the shell itself starts nothing but commands, and writes no file.
	plain    bool
	commands []command // in order, with those of "sh -c" in its place

	// For guards:
	seen  []command // the commands, and all that they may start in turn
	files []word    // of redirections
	hides bool      // a command starts others that cannot be seen

	bytes, words, depth int // how much has been read
}

func readScript(line string) *script {
	s := &script{plain: true}
	s.read(line)
	return s
}

// disputed is text that shells and their parsers read in different ways: control
// characters, and a line that goes on in the middle of a word.
var disputed = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]|(^|[^ ]|\\ )\\\n`)

func (s *script) read(line string) {
	if s.bytes += len(line); s.bytes > maxScriptBytes || s.depth == maxScriptDepth {
		s.plain = false
		return
	}
	s.depth++
	defer func() { s.depth-- }()
	if disputed.MatchString(line) {
		s.plain = false
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		s.plain = false
		s.skim(line)
		return
	}
	syntax.Walk(file, s.visit)
	s.plain = s.plain && !s.isFull()
}

// visit lists the syntax that is plain. Whatever else there is, or a later parser adds, is not.
func (s *script) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case nil, *syntax.File, *syntax.Subshell, *syntax.Block, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
	case *syntax.BinaryCmd:
		s.plain = s.plain && n.Op != syntax.PipeAll
	case *syntax.Stmt:
		call, _ := n.Cmd.(*syntax.CallExpr)
		s.plain = s.plain && n.Cmd != nil
		if call != nil && len(call.Args) > 0 {
			s.add(call.Args, n.Redirs)
		}
	case *syntax.CallExpr:
	case *syntax.Redirect:
		if !isHarmless(n) {
			target, _ := readWord(n.Word)
			s.plain, s.files = false, append(s.files, target)
		}
	default:
		s.plain = false
	}
	return !s.isFull()
}

func (s *script) isFull() bool { return s.words > maxScriptWords }

// isHarmless reports whether a redirection only joins or discards the standard streams.
// &> is not among those: sh takes it for & and a new command.
func isHarmless(r *syntax.Redirect) bool {
	isStream := func(text string) bool { return text == "0" || text == "1" || text == "2" }
	if r.N != nil && !isStream(r.N.Value) {
		return false
	}
	switch r.Op {
	case syntax.DplOut:
		return isStream(r.Word.Lit())
	case syntax.RdrOut, syntax.AppOut, syntax.RdrIn:
		return r.Word.Lit() == "/dev/null"
	}
	return false
}

func (s *script) add(args []*syntax.Word, redirects []*syntax.Redirect) {
	c := make(command, len(args))
	for i, arg := range args {
		var plain bool
		c[i], plain = readWord(arg)
		s.plain = s.plain && plain
	}
	if line, ok := wrappedLine(c); ok {
		s.note(c)
		s.read(line)
		return
	}
	s.plain = s.plain && !c[0].open && !evaluates(c)
	s.commands = append(s.commands, c)
	s.see(c, redirects)
	if expanded := s.expandBraces(args); len(expanded) > 0 {
		s.see(expanded, nil)
	}
}

// note adds c to what guards see, within the limit.
func (s *script) note(c command) (noted bool) {
	if s.isFull() {
		return false
	}
	s.seen, s.words = append(s.seen, c), s.words+len(c)
	return true
}

var (
	systemShell = regexp.MustCompile(`^((/usr|/usr/local|/opt/homebrew)?/bin/)?(sh|bash|dash|zsh)$`)
	shellFlags  = []string{"-c", "-lc", "-cl", "-ec", "-l -c"}
)

// wrappedLine returns the line that c has the system's shell run, if it does just that.
func wrappedLine(c command) (line string, ok bool) {
	if len(c) < 3 || len(c) > 4 || !systemShell.MatchString(c[0].text) || slices.ContainsFunc(c, func(w word) bool { return w.open || w.home }) {
		return "", false
	}
	flags, line := c[1].text, c[len(c)-1].text
	if len(c) == 4 {
		flags += " " + c[2].text
	}
	return line, slices.Contains(shellFlags, flags) && !strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "+")
}

// evaluates reports whether a harmless-looking builtin may take an argument for a variable or a sum.
// Either can set PATH, or run a substitution that was in quotes.
func evaluates(c command) bool {
	isPrintf := c[0].text == "printf" || c[0].text == "print"
	if !isPrintf && c[0].text != "test" && c[0].text != "[" {
		return false
	}
	return slices.ContainsFunc(c[1:], func(w word) bool {
		return w.open || strings.HasPrefix(w.text, "-v") || strings.Contains(w.text, "[") || w.text != "=" && w.text != "!=" && strings.Contains(w.text, "=")
	})
}

// changesDir reports whether c moves the shell and, if it can be told, where to.
func (c command) changesDir() (to string, changes bool) {
	if !slices.Contains([]string{"cd", "chdir", "pushd", "popd"}, c[0].text) {
		return "", false
	}
	if len(c) != 2 || c[1].open || c[1].home || c[0].text == "popd" || strings.IndexAny(c[1].text, "-+") == 0 {
		return "", true
	}
	return c[1].text, true
}

// isRelative reports whether it depends on the working folder which program c runs.
func (c command) isRelative() bool {
	return strings.Contains(c[0].text, "/") && !path.IsAbs(c[0].text) && !c[0].home
}
