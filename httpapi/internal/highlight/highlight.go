// Package highlight tells the keywords, strings and comments of source code apart, within a budget.
//
// Whatever happens, the spans of a text are that text, byte for byte. Only their styles can be missing.
package highlight

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v2"
)

const (
	// maxBytes is how much code one Painter reads.
	maxBytes = 128 << 10
	// maxTime stops a Painter on code that makes a lexer's patterns backtrack. The token in hand is finished first.
	maxTime = time.Second
)

// Span is a run of code with one style.
type Span struct {
	Text  string
	Style string // a value of styles, or empty
}

// Painter styles the code of one request. Once its budget is spent, code stays plain.
type Painter struct {
	bytes    int
	deadline time.Time
}

// NewPainter returns a Painter whose time begins to run.
func NewPainter() *Painter {
	return &Painter{bytes: maxBytes, deadline: time.Now().Add(maxTime)}
}

// Paint cuts code into spans.
func (p *Painter) Paint(language Language, code string) []Span {
	var spans []Span
	var start, end int // of the last span
	add := func(length int, style string) {
		if length == 0 {
			return
		}
		if len(spans) == 0 || spans[len(spans)-1].Style != style {
			spans, start = append(spans, Span{Style: style}), end
		}
		end += length
		spans[len(spans)-1].Text = code[start:end]
	}
	for next := p.tokens(language, code); time.Now().Before(p.deadline); {
		token := next()
		if token == chroma.EOF || !strings.HasPrefix(code[end:], token.Value) {
			break
		}
		add(len(token.Value), styleOf(token.Type))
	}
	add(len(code)-end, "")
	return spans
}

// tokens gives none for code that is to stay plain.
func (p *Painter) tokens(language Language, code string) chroma.Iterator {
	if language.lexer == nil || len(code) > p.bytes || !utf8.ValidString(code) {
		return chroma.Literator()
	}
	p.bytes -= len(code)
	next, err := language.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, code)
	if err != nil {
		return chroma.Literator()
	}
	return next
}

var styles = map[chroma.TokenType]string{
	chroma.Comment: "comment", chroma.GenericPrompt: "comment",
	chroma.Keyword: "keyword", chroma.OperatorWord: "keyword", chroma.CommentPreproc: "keyword",
	chroma.LiteralString: "string", chroma.CommentPreprocFile: "string",
	chroma.LiteralNumber: "constant", chroma.KeywordConstant: "constant", chroma.NameConstant: "constant", chroma.NameAttribute: "constant",
	chroma.KeywordType: "type", chroma.NameClass: "type", chroma.NameBuiltin: "type", chroma.NameTag: "type", chroma.NameVariable: "type",
	chroma.NameFunction: "function", chroma.NameDecorator: "function", chroma.GenericSubheading: "function",
	chroma.GenericInserted: "added", chroma.GenericDeleted: "removed",
}

func styleOf(token chroma.TokenType) string {
	for _, kind := range []chroma.TokenType{token, token.SubCategory(), token.Category()} {
		if style, ok := styles[kind]; ok {
			return style
		}
	}
	return ""
}
