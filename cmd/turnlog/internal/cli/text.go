package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/turnlog/turnlog/journal/event"
)

// Safe returns text that cannot drive a terminal. A control character other than
// newline and tab becomes a visible sign, so an escape sequence shows as "␛[2J".
// It needs no state, so a stream can be passed through it piece by piece.
func Safe(text string) string {
	return strings.Map(func(r rune) rune {
		const controlPictures = '␀'
		switch {
		case r == '\r':
			return -1
		case !isUnsafe(r):
			return r
		case r < ' ':
			return controlPictures + r
		}
		return utf8.RuneError
	}, text)
}

// isUnsafe includes the overrides of writing direction, which can make a command read as another.
func isUnsafe(r rune) bool {
	isOverride := (r >= '\u202a' && r <= '\u202e') || (r >= '\u2066' && r <= '\u2069')
	return isOverride || (unicode.IsControl(r) && r != '\n' && r != '\t')
}

// SafeLine is [Safe] on one line, for a table's cell or a message.
func SafeLine(text string) string { return strings.Join(strings.Fields(Safe(text)), " ") }

// PrintJSON writes v to standard output as one line. What [Safe] would replace is escaped, so nothing is lost.
func PrintJSON(v any) error {
	data, err := event.Marshal(v)
	if err != nil {
		return err
	}
	_, err = io.WriteString(os.Stdout, safeJSON(string(data))+"\n")
	return err
}

// safeJSON takes compact JSON, where such characters can only be inside strings.
func safeJSON(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
