package markdown

import (
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// unspaced lets emphasis begin and end beside Chinese, Japanese and Korean. CommonMark wants
// a space outside a mark that has punctuation inside it, and these languages put none there.
type unspaced struct{ parser.InlineParser }

func (p unspaced) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, _ := block.PeekLine()
	node := p.InlineParser.Parse(parent, block, pc)
	if mark, ok := node.(*parser.Delimiter); ok && mark.Char != '_' {
		after := ' '
		if mark.OriginalLength < len(line) {
			after = util.ToRune(line, mark.OriginalLength)
		}
		if isCJK(before) || isCJK(after) {
			mark.CanOpen, mark.CanClose = !util.IsSpaceRune(after), !util.IsSpaceRune(before)
		}
	}
	return node
}

func isCJK(r rune) bool {
	const punctuation, fullWidth = 0x30, 0xff // the blocks of 。 and ：
	return r>>8 == punctuation || r>>8 == fullWidth || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

// direction marks the outermost blocks whose first letter, code aside, is written from right to left.
type direction struct{}

func (direction) Transform(document *ast.Document, reader text.Reader, _ parser.Context) {
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		if unicode.In(firstLetter(block, reader.Source()), unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam) {
			block.SetAttributeString("dir", "rtl")
		}
	}
}

// firstLetter is 0 if there is none.
func firstLetter(node ast.Node, source []byte) rune {
	switch node := node.(type) {
	case *ast.CodeSpan:
		return 0
	case *ast.Text:
		for _, r := range string(node.Value(source)) {
			if unicode.IsLetter(r) {
				return r
			}
		}
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if r := firstLetter(child, source); r != 0 {
			return r
		}
	}
	return 0
}
