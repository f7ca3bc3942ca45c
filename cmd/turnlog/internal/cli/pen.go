package cli

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// style is a terminal's code for how text looks.
type style string

const (
	normal style = ""
	bold   style = "\x1b[1m"
	faint  style = "\x1b[2m"
	red    style = "\x1b[31m"
	green  style = "\x1b[32m"
	yellow style = "\x1b[33m"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func takesColour(f *os.File) bool {
	return isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// pen writes text that it has made safe, and keeps the first error.
type pen struct {
	w       io.Writer
	colour  bool
	midLine bool
	last    style
	err     error
}

func newPen(f *os.File) *pen { return &pen{w: f, colour: takesColour(f)} }

// write starts a new line when the style changes.
func (p *pen) write(s style, text string) {
	if text = Safe(text); text == "" || p.err != nil {
		return
	}
	start := ""
	if s != p.last && p.midLine {
		start = "\n"
	}
	p.last, p.midLine = s, !strings.HasSuffix(text, "\n")
	if body := strings.TrimSuffix(text, "\n"); p.colour && s != normal {
		text = string(s) + body + "\x1b[0m" + text[len(body):]
	}
	_, p.err = io.WriteString(p.w, start+text)
}

func (p *pen) endLine() {
	if p.midLine {
		p.write(p.last, "\n")
	}
}
