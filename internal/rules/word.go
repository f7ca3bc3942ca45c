package rules

import (
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is a word of a command, with its quotes taken off.
type word struct {
	text string
	home bool // it starts with a ~ that stands for the home folder

	// A word is open if a shell may make other words of it, or none: it has a glob, braces or a substitution.
	open  bool
	start string // of each word that an open one becomes
}

// anyWords is whatever a program adds to a command by itself.
var anyWords = word{open: true}

// substituted stands in a word's text for a substitution, and is read as one if that text is parsed again.
const substituted = "${_}"

func literal(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

// program is the word as a program's name, wherever that is installed.
func (w word) program() string { return strings.ToLower(path.Base(w.text)) }

func (w word) isOption() bool { return len(w.text) > 1 && w.text[0] == '-' }

// mayBecome reports whether the word is open, and one of those that it becomes may be text.
func (w word) mayBecome(text string) bool { return w.open && strings.HasPrefix(text, w.start) }

// wordReader takes the quotes off a word.
type wordReader struct {
	word
	written strings.Builder
	plain   bool
}

// readWord also reports whether the word is plain: it has no substitution, and sh, bash and zsh read it alike.
func readWord(w *syntax.Word) (_ word, plain bool) {
	r := wordReader{plain: true}
	for i, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			r.unquoted(p.Value, i == 0, i == len(w.Parts)-1)
		case *syntax.SglQuoted:
			r.singleQuoted(p)
		case *syntax.DblQuoted:
			r.doubleQuoted(p)
		default:
			r.substitution()
		}
	}
	if r.text = r.written.String(); r.text == "[" || r.text == "{}" {
		r.word = word{text: r.text}
	}
	return r.word, r.plain
}

func (r *wordReader) opens() {
	if !r.open {
		r.open, r.start = true, r.written.String()
	}
}

func (r *wordReader) substitution() {
	r.open, r.start, r.plain = true, "", false // Its value may be split into words.
	r.written.WriteString(substituted)
}

func (r *wordReader) unquoted(text string, isFirst, isLast bool) {
	for i := 0; i < len(text); i++ {
		switch c, atStart := text[i], isFirst && i == 0; {
		case c == '\\' && i+1 < len(text):
			i++
		case c == '\\', c == '$' && (!isLast || i+1 < len(text)): // zsh has more substitutions, such as $=name
			r.plain = false
		case c == '~' && atStart && (strings.HasPrefix(text, "~/") || text == "~" && isLast):
			r.home = true
		case c == '~' && (i == 0 || text[i-1] == '=' || text[i-1] == ':'),
			c == '=' && r.written.Len() == 0 && (len(text) > 1 || !isLast), // zsh puts a program's path for =name
			strings.IndexByte("*?[{}", c) >= 0:
			r.opens()
		}
		r.written.WriteByte(text[i])
	}
}

func (r *wordReader) singleQuoted(quoted *syntax.SglQuoted) {
	text := quoted.Value
	if quoted.Dollar {
		r.plain = false
		text, _ = expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{quoted}}) // Only a guard reads it.
	}
	r.written.WriteString(text)
}

func (r *wordReader) doubleQuoted(quoted *syntax.DblQuoted) {
	r.plain = r.plain && !quoted.Dollar
	var text string
	flush := func() {
		for i := 0; i < len(text); i++ {
			if i+1 < len(text) && text[i] == '\\' && strings.IndexByte("$`\"\\", text[i+1]) >= 0 {
				i++
			} else if i+1 < len(text) && text[i] == '$' && strings.IndexByte(" |)", text[i+1]) < 0 {
				r.plain = false
			}
			r.written.WriteByte(text[i])
		}
		text = ""
	}
	for _, part := range quoted.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text += lit.Value
		} else {
			flush()
			r.substitution()
		}
	}
	flush()
}

// Unquote returns the text of a line that is one word, with nothing in it for a shell to expand.
func Unquote(line string) (text string, ok bool) {
	var only word
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil || int(w.Pos().Offset()) != 0 || int(w.End().Offset()) != len(line) {
			return "", false
		}
		only, ok = readWord(w)
	}
	return only.text, ok && !only.open && !only.home
}

var needsNoQuotes = regexp.MustCompile(`^[\pL\pN_./:@%+,-]+$`)

// quoteAll writes words so that any shell reads them back.
func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		if quoted[i] = text; !needsNoQuotes.MatchString(text) || i == 0 && syntax.IsKeyword(text) {
			quoted[i] = "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
