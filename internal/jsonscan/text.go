package jsonscan

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Unquote decodes a string as encoding/json does, and far faster. Another value reads as empty.
func Unquote(quoted []byte) string {
	if len(quoted) < len(`""`) || quoted[0] != '"' {
		return ""
	}
	inside := quoted[1 : len(quoted)-1]
	if !utf8.Valid(inside) {
		return unquoteSlowly(quoted)
	}
	if bytes.IndexByte(inside, '\\') < 0 {
		return string(inside)
	}
	text := make([]byte, 0, 64)
	for {
		plain, rest, _ := bytes.Cut(inside, []byte(`\`))
		if text = append(text, plain...); len(rest) == 0 {
			return string(text)
		}
		if unescaped[rest[0]] == 0 {
			return unquoteSlowly(quoted)
		}
		text, inside = append(text, unescaped[rest[0]]), rest[1:]
	}
}

var (
	unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	escaped   = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

func unquoteSlowly(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text)
	return text
}

// Pieces decodes the strings in which one text arrives. JavaScript may cut a text between
// the two halves of a surrogate pair, so a first half waits for the next piece.
type Pieces struct{ half []byte }

// Unquote returns the text that the next piece adds.
func (p *Pieces) Unquote(quoted []byte) string {
	const escape = len(`\ud83d`)
	if len(quoted) <= len(`""`) || quoted[0] != '"' {
		return ""
	}
	if p.half != nil {
		quoted, p.half = slices.Concat(quoted[:1], p.half, quoted[1:]), nil
	}
	cut := len(quoted) - 1 - escape
	if cut > 0 && quoted[cut] == '\\' && quoted[cut+1] == 'u' && (cut-len(bytes.TrimRight(quoted[:cut], `\`)))%2 == 0 {
		if code, _ := strconv.ParseUint(string(quoted[cut+2:cut+escape]), 16, 16); code&0xfc00 == 0xd800 {
			p.half, quoted = bytes.Clone(quoted[cut:cut+escape]), append(quoted[:cut:cut], '"')
		}
	}
	return Unquote(quoted)
}

// AppendString appends text in quotes, as encoding/json writes it with <, > and & left as they are.
func AppendString(buf []byte, text string) []byte {
	const hex = "0123456789abcdef"
	buf = append(buf, '"')
	plain := 0 // where the run that needs no escape began
	for i := 0; i < len(text); {
		r, width := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, width = utf8.DecodeRuneInString(text[i:])
		}
		switch {
		case r < utf8.RuneSelf && escaped[r] != 0:
			buf = append(append(buf, text[plain:i]...), '\\', escaped[r])
			plain = i + width
		case r < ' ', r == '\u2028', r == '\u2029', r == utf8.RuneError && width == 1:
			buf = append(append(buf, text[plain:i]...), '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
			plain = i + width
		}
		i += width
	}
	return append(append(buf, text[plain:]...), '"')
}
