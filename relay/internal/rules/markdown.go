package rules

import (
	"fmt"
	"regexp"
	"strings"
)

// markdown writes a document in which each value reads the same rendered and as source. So nothing is
// escaped: a value is left bare if no character of it can be markup, and is otherwise put into code.
type markdown struct{ strings.Builder }

// A value is a participant's text. The other arguments of a line are the server's own.
type (
	prose string // a value that is left bare if it can be
	code  string // a value that never is
)

// maxSpanTicks is well below the run of backticks at which some renderers give up on a code span.
const maxSpanTicks = 16

var (
	// words has single spaces between words, which is all that a rendered line keeps as it is.
	words = regexp.MustCompile(`^[^\pZ\pC]+( [^\pZ\pC]+)*$`)
	// sentence starts with a letter, and has no ASCII but letters, digits and the marks that Markdown leaves alone.
	sentence  = regexp.MustCompile(`^\pL([[:alnum:] ,;?!()/=%+]|[.'-]([[:alnum:] ]|$)|: |[^[:ascii:]])*$`)
	backticks = regexp.MustCompile("`+")
	// asRendered makes the changes that every renderer does, even in code.
	asRendered = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")
)

func (md *markdown) paragraph(format string, args ...any) {
	md.line(format, args...)
	md.endBlock()
}

// line writes one line. A value that cannot stand in a line follows it, in a block.
func (md *markdown) line(format string, args ...any) {
	var below []string
	for i, arg := range args {
		text, mayBeBare := "", false
		switch value := arg.(type) {
		case prose:
			text, mayBeBare = string(value), true
		case code:
			text = string(value)
		default:
			continue
		}
		switch ticks := longestTicks(text); {
		case mayBeBare && isBare(text):
		case !words.MatchString(text) || ticks >= maxSpanTicks:
			args[i], below = "(below)", append(below, text)
		case ticks == 0:
			args[i] = "`" + text + "`"
		default:
			args[i] = fmt.Sprintf("%[1]s %[2]s %[1]s", strings.Repeat("`", ticks+1), text)
		}
	}
	fmt.Fprintf(md, format+"\n", args...)
	for _, text := range below {
		md.block(text)
	}
}

// quote writes a value by itself.
func (md *markdown) quote(text string) {
	if isBare(text) {
		md.paragraph("> %s", text)
	} else {
		md.block(text)
	}
}

// block writes a fenced value, which is never indented, so that its source is exact too.
func (md *markdown) block(text string) {
	md.endBlock()
	md.paragraph("%[1]s\n%[2]s\n%[1]s", strings.Repeat("`", max(3, longestTicks(text)+1)), asRendered.Replace(text))
}

func (md *markdown) endBlock() {
	if !strings.HasSuffix(md.String(), "\n\n") {
		md.WriteByte('\n')
	}
}

func writeList[T prose | code](md *markdown, label string, items []string) {
	if len(items) == 0 {
		return
	}
	md.paragraph("%s", label)
	for _, item := range items {
		md.line("- %s", T(item))
	}
	md.endBlock()
}

func isBare(text string) bool { return words.MatchString(text) && sentence.MatchString(text) }

func longestTicks(text string) (longest int) {
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	return longest
}
