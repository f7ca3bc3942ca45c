package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// This file finds the commands that a line runs by way of others. Only guards
// read them, so to find too many is safe, and no program's options need be known.

// maxWrapperWords is how far into a wrapper's arguments its command may start.
const maxWrapperWords = 128

var (
	// wrappers run a command that is among their arguments.
	wrappers = strings.Fields(`- builtin bunx busybox caffeinate chroot chrt command doas env exec find flock ionice ltrace nice
		nocorrect noglob nohup npx parallel repeat runuser script setsid stdbuf strace sudo taskset time timeout unbuffer unshare watch xargs`)
	// runners are wrappers when their first argument is run or exec.
	runners = strings.Fields(`bundle conda direnv mise npm pipenv pnpm poetry uv yarn`)
	// evaluators take an argument, or all of them together, for a shell line.
	evaluators = strings.Fields(`alias env eval flock parallel runuser script ssh su trap watch`)
	shells     = strings.Fields(`. ash bash csh dash fish ksh mksh sh source tcsh zsh`)
)

func (c command) isWrapper() bool {
	return slices.Contains(wrappers, c[0].program()) ||
		len(c) > 2 && slices.Contains(runners, c[0].program()) && (c[1].text == "run" || c[1].text == "exec")
}

// see notes c and whatever it may run.
func (s *script) see(c command, redirects []*syntax.Redirect) {
	s.seeOne(c, redirects)
	if !c.isWrapper() || s.isFull() {
		return
	}
	s.hides = s.hides || len(c) > maxWrapperWords
	c = slices.Clone(c[:min(len(c), maxWrapperWords)])
	for i, w := range c {
		if name := w.program(); name == "xargs" || name == "parallel" {
			c = fedFromInput(c, i)
			break
		}
	}
	for i := 1; i < len(c) && c[i] != anyWords; i++ {
		if c[0].program() != "find" {
			s.seeOne(c[i:], redirects)
		} else if before := c[i-1].text; strings.HasPrefix(before, "-exec") || strings.HasPrefix(before, "-ok") {
			s.see(withPlaceholder(c[i:], "{}"), nil)
		}
	}
}

// fedFromInput is c as the xargs at its index at completes it.
func fedFromInput(c command, at int) command {
	for i := at + 1; i+1 < len(c); i++ {
		if mark, ok := strings.CutPrefix(c[i].text, "-I"); ok {
			if mark == "" {
				i++
				mark = c[i].text
			}
			copy(c[i+1:], withPlaceholder(c[i+1:], mark))
			return c
		}
	}
	return append(withPlaceholder(c, "{}"), anyWords)
}

// withPlaceholder opens the words in which a wrapper replaces mark.
func withPlaceholder(c command, mark string) command {
	c = slices.Clone(c)
	for i, w := range c {
		if start, _, found := strings.Cut(w.text, mark); found && !w.open {
			c[i].open, c[i].start = true, start
		}
	}
	return c
}

// seeOne notes c and the shell lines that it is given.
func (s *script) seeOne(c command, redirects []*syntax.Redirect) {
	if !s.note(c) {
		return
	}
	isShell := slices.Contains(shells, c[0].program())
	if !isShell && !slices.Contains(evaluators, c[0].program()) {
		return
	}
	var texts []string
	for _, w := range c[1:] {
		texts = append(texts, w.text)
		s.hides = s.hides || w.open
		if strings.ContainsAny(w.text, " \t\n;&|$`") || isShell {
			s.seeLine(strings.TrimPrefix(w.text, "-S"))
		}
		if _, value, ok := strings.Cut(w.text, "="); ok && c[0].program() == "alias" {
			s.seeLine(value + " " + substituted)
		}
	}
	if name := c[0].program(); name == "eval" || name == "watch" {
		s.seeLine(strings.Join(texts, " "))
	} else if name == "ssh" && len(texts) > 1 {
		s.seeLine("command " + strings.Join(texts, " "))
	}
	s.hides = s.hides || isShell && readsInput(texts)
	for _, r := range redirects {
		if r.Op == syntax.WordHdoc {
			text, _ := readWord(r.Word)
			s.seeLine(text.text)
		} else if r.Hdoc != nil {
			text, _ := readWord(r.Hdoc)
			s.seeLine(text.text)
		}
	}
}

// readsInput reports whether a shell with these arguments takes its commands from standard input.
func readsInput(args []string) bool {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.IndexAny(arg, "-+") != 0:
			return strings.HasPrefix(arg, "/dev/") || strings.HasPrefix(arg, "/proc/")
		case strings.Contains(arg, "s"):
			return true
		default:
			i += strings.Count(strings.ToLower(arg), "o") // Each is followed by an option's name.
		}
	}
	return true
}

// seeLine is read for a line that some command runs, which is for that command's rule to allow.
func (s *script) seeLine(line string) {
	plain, commands := s.plain, s.commands
	s.plain = true
	s.read(line)
	s.hides = s.hides || !s.plain
	s.plain, s.commands = plain, commands
}

var noQuotes = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// skim sees what looks like a command in a line that does not parse, of which a shell may still run the start.
func (s *script) skim(line string) {
	for piece := range strings.FieldsFuncSeq(noQuotes.Replace(line), func(r rune) bool { return strings.ContainsRune("\n;&|(){}`", r) }) {
		c := literal(strings.Fields(piece))
		for len(c) > 0 && (syntax.IsKeyword(c[0].text) || strings.Contains(c[0].text, "=")) {
			c = c[1:]
		}
		if len(c) > 0 {
			s.see(c, nil)
		}
	}
}

// expandBraces returns the command as bash would make it of {a,b}, or nil if it has no such word.
func (s *script) expandBraces(args []*syntax.Word) (c command) {
	var found bool
	for _, arg := range args {
		split := syntax.Word{Parts: slices.Clone(arg.Parts)}
		if !syntax.SplitBraces(&split) {
			w, _ := readWord(arg)
			c = append(c, w)
			continue
		}
		found = true
		for each, err := range expand.BracesSeq(nil, &split) {
			if s.bytes += int(arg.End().Offset() - arg.Pos().Offset()); err != nil || s.bytes > maxScriptBytes || len(c) >= len(args)+maxWrapperWords {
				return append(c, anyWords)
			}
			w, _ := readWord(each)
			if w.text != "" {
				c = append(c, w)
			}
		}
	}
	if !found {
		return nil
	}
	return c
}
