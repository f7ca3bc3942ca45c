package event

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Marshal is [json.Marshal] as the wire wants it: on one line, with <, > and & as they are.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return buf.Bytes()[:buf.Len()-1], nil
}

// Fit returns the longest start of text that takes at most limit bytes inside a
// JSON string, and how many it takes. The cut falls between code points.
func Fit(text string, limit int) (start string, size int) {
	for size < min(len(text), limit) && isPlain(text[size]) {
		size++
	}
	for i := size; i < len(text); {
		r, width := utf8.DecodeRuneInString(text[i:])
		encoded := width
		switch {
		case r == '"', r == '\\', r == '\n', r == '\r', r == '\t', r == '\b', r == '\f':
			encoded = len(`\n`)
		case r < ' ', r == '\u2028', r == '\u2029', r == utf8.RuneError && width == 1:
			encoded = len(`\u0000`)
		}
		if size+encoded > limit {
			return text[:i], size
		}
		size += encoded
		i += width
	}
	return text, size
}

// isPlain reports whether a byte is a character that stands for itself in a JSON string.
func isPlain(c byte) bool { return c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' }
