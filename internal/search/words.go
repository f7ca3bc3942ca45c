package search

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// words is a text cut into parts. A word is one part, or several if it is an identifier such as parseConfig or user_id.
// In scripts that are written without spaces, each character is a word. A change to any of this needs a new formatVersion.
type words struct {
	folded string // all the parts, in lower case and without accents, with nothing between them
	parts  []part
}

type part struct {
	start, end int32 // in the text
	from, to   int32 // in folded
	continues  bool  // the word of the part before it
	touches    bool  // it and the part before it are neighbouring characters of a script without spaces
}

// spell returns the parts from first up to but not including end, folded and joined.
func (w *words) spell(first, end int) string { return w.folded[w.parts[first].from:w.parts[end-1].to] }

// wordEnd returns the index after the last part of the word that has the part i.
func (w *words) wordEnd(i int) int {
	for i+1 < len(w.parts) && w.parts[i+1].continues {
		i++
	}
	return i + 1
}

// maxWordParts ends a word, so that a long run of base64 is no single one.
const maxWordParts = 64

type class byte

const (
	gap class = iota
	underscore
	lower // or of a script without case
	upper
	digit
	lone   // a character that is a word by itself
	mark   // that changes the character before it
	accent // or another sign that a search passes over
)

var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case 'A' <= r && r <= 'Z':
		return upper
	case '0' <= r && r <= '9':
		return digit
	case r == '_':
		return underscore
	case r < utf8.RuneSelf:
		return gap
	case 0x300 <= r && r <= 0x36f, r == '\u00ad', unicode.Is(unicode.Variation_Selector, r):
		return accent
	case unicode.IsMark(r):
		return mark
	case unicode.IsLetter(r) && (r == 'ー' || unicode.In(r, unspaced...)), r == '〇', isEmoji(r):
		return lone
	case unicode.IsUpper(r):
		return upper
	case unicode.IsLetter(r):
		return lower
	case unicode.IsNumber(r):
		return digit
	}
	return gap
}

func isEmoji(r rune) bool {
	return (0x2600 <= r && r <= 0x27bf || 0x1f300 <= r && r <= 0x1faff) && unicode.Is(unicode.So, r)
}

// cut makes words of any text, valid UTF-8 or not.
func cut(text string) words {
	c := cutter{text: text, folded: make([]byte, 0, len(text)), parts: make([]part, 0, len(text)/6+1)}
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		var plain []byte // what a full-width letter, a ligature or a letter with an accent is made of
		if r >= utf8.RuneSelf && r != utf8.RuneError {
			plain = norm.NFKD.PropertiesString(text[at:]).Decomposition()
		}
		if plain == nil {
			c.add(r, at, at+size)
		}
		for _, r := range string(plain) {
			c.add(r, at, at+size)
		}
		at += size
	}
	return words{string(c.folded), c.parts}
}

type cutter struct {
	text   string
	folded []byte
	parts  []part

	last      class // of the latest character that was no mark or accent
	inWord    bool  // the next letter or digit continues a word
	wordStart int   // the index of its first part
	capital   part  // where the latest character begins, if that is a capital
	capitals  int   // in a row, up to here
}

func (c *cutter) add(r rune, start, end int) {
	now := classOf(r)
	here := part{start: int32(start), from: int32(len(c.folded)), continues: c.inWord}
	switch {
	case now == gap, now == underscore:
		c.last, c.inWord, c.capitals = now, c.inWord && now == underscore, 0
		return
	case now == mark, now == accent:
		if c.last == gap || c.last == underscore {
			return
		}
	case now == lone:
		here.continues, here.touches = false, c.last == lone
		c.begin(here)
	case !c.inWord, c.last == underscore, now == upper && c.last != upper:
		c.begin(here)
	case now == lower && c.capitals > 1 && !c.endsPlural(start): // The S of HTTPServer begins a part.
		before := &c.parts[len(c.parts)-1]
		before.end, before.to = c.capital.start, c.capital.from
		c.begin(c.capital)
	}
	if now != accent {
		c.folded = appendFolded(c.folded, r)
	}
	current := &c.parts[len(c.parts)-1]
	current.end, current.to = int32(end), int32(len(c.folded))
	switch now {
	case mark, accent:
		return
	case upper:
		c.capital, c.capitals = here, c.capitals+1
	default:
		c.capitals = 0
	}
	c.last, c.inWord = now, now != lone
}

// endsPlural reports whether the letter at a place, which follows capitals, is the s of userIDs, and not that of JSONAsText or DBUser.
func (c *cutter) endsPlural(at int) bool {
	if c.text[at] != 's' {
		return false
	}
	next, _ := utf8.DecodeRuneInString(c.text[at+1:])
	isWord := c.text[at-1] == 'I' || c.text[at-1] == 'A'
	return classOf(next) != lower && (!isWord || classOf(next) != upper)
}

func (c *cutter) begin(p part) {
	if p.continues = p.continues && len(c.parts)-c.wordStart < maxWordParts; !p.continues {
		c.wordStart = len(c.parts)
	}
	c.parts = append(c.parts, p)
}

func appendFolded(buf []byte, r rune) []byte {
	if r == 'ß' || r == 'ẞ' {
		return append(buf, "ss"...)
	}
	return utf8.AppendRune(buf, unicode.ToLower(unicode.ToUpper(r))) // The way through the capital makes one letter of σ and ς.
}
