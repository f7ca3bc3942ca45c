package doctor

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/internal/checkup"
)

// Of a program's words, the start and the end are shown. Either may have the cause.
const (
	firstLines   = 15
	lastLines    = 25
	maxLineRunes = 1000
)

const indent = "           "

var labels = map[checkup.Outcome]string{checkup.Works: "ok", checkup.Warning: "warning", checkup.Broken: "BROKEN"}

// report prints findings. Nothing in them can show a key, drive the terminal or pass for another finding.
type report struct {
	to               io.Writer
	mask             *mask
	broken, warnings int
}

func (r *report) heading(text string) { fmt.Fprintln(r.to, text) }

func (r *report) findings(findings []checkup.Finding) {
	for _, f := range findings {
		fmt.Fprintf(r.to, "  %-8s %s: %s\n", labels[f.Outcome], r.line(f.Part), r.line(f.Detail))
		for _, line := range r.quote(f.Words) {
			fmt.Fprintf(r.to, "%s| %s\n", indent, line)
		}
		if f.Next != "" {
			fmt.Fprintf(r.to, "%sNext: %s\n", indent, r.line(f.Next))
		}
		switch f.Outcome {
		case checkup.Broken:
			r.broken++
		case checkup.Warning:
			r.warnings++
		}
	}
	fmt.Fprintln(r.to)
}

// conclude ends the report, with an error if something is broken.
func (r *report) conclude() error {
	switch {
	case r.broken == 1:
		return errors.New("1 part is broken")
	case r.broken > 1:
		return fmt.Errorf("%d parts are broken", r.broken)
	case r.warnings > 0:
		fmt.Fprintln(r.to, "Everything works, but see the warnings.")
	default:
		fmt.Fprintln(r.to, "Everything works.")
	}
	return nil
}

var (
	colours    = regexp.MustCompile("\x1b\\[[0-9;]*m")
	stackFrame = regexp.MustCompile(`^\s+at \S`) // only the first of a run is shown
)

// clean masks before anything is cut, and after the colours that could split a key are gone.
func (r *report) clean(text string) string {
	return cli.Safe(r.mask.apply(strings.ReplaceAll(colours.ReplaceAllString(text, ""), "\r", "\n")))
}

func (r *report) line(text string) string { return shorten(cli.SafeLine(r.clean(text))) }

func (r *report) quote(words string) (lines []string) {
	for line := range strings.Lines(r.clean(words)) {
		if line = strings.TrimRight(line, " \t\n"); line != "" {
			lines = append(lines, shorten(line))
		}
	}
	lines = slices.CompactFunc(lines, func(a, b string) bool { return stackFrame.MatchString(a) && stackFrame.MatchString(b) })
	if excess := len(lines) - firstLines - lastLines; excess > 1 {
		lines = slices.Replace(lines, firstLines, firstLines+excess, fmt.Sprintf("[%d more lines]", excess))
	}
	return lines
}

func shorten(line string) string {
	if runes := []rune(line); len(runes) > maxLineRunes {
		return string(runes[:maxLineRunes]) + " [cut]"
	}
	return line
}
