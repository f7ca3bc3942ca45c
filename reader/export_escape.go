package reader

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

var (
	markup      = regexp.MustCompile("[\\\\`*_~\\[\\]<>&#|$]")
	backticks   = regexp.MustCompile("`{3,}")
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	ordinaryURL = regexp.MustCompile(`^(?i:https?://|mailto:|[\w./#-]*$)`)
	markdown    = goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
)

// plain is words on one line, with no markup.
func plain(words string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(words), " "), `\$0`)
}

// fenced is a code block that its content cannot close.
func fenced(content string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(content, -1) {
		fence = max(fence, run+"`")
	}
	return fence + "\n" + strings.TrimRight(lineEnds.Replace(content), "\n") + "\n" + fence
}

// maxQuotedBytes bounds the parser's work, which is quadratic on some text.
const maxQuotedBytes = 32 << 10

// quoted keeps a message's own Markdown, inside a block quote, if it is inert. Otherwise it shows the source.
func quoted(message string) string {
	quote := "> " + strings.ReplaceAll(strings.TrimRight(lineEnds.Replace(message), "\n"), "\n", "\n> ")
	if len(quote) > maxQuotedBytes || !isInert([]byte(quote)) {
		return fenced(message)
	}
	return quote
}

// isInert reports whether source has no HTML, image or odd link, nor a definition that could make one of another message's text.
func isInert(source []byte) bool {
	context := parser.NewContext()
	root := markdown.Parse(text.NewReader(source), parser.WithContext(context))
	inert := len(context.References()) == 0
	_ = ast.Walk(root, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n := node.(type) {
		case *ast.HTMLBlock, *ast.RawHTML, *ast.Image:
			inert = false
		case *ast.Link:
			inert = inert && ordinaryURL.Match(n.Destination)
		case *ast.AutoLink:
			inert = inert && ordinaryURL.Match(n.URL(source))
		}
		return ast.WalkContinue, nil
	})
	return inert
}
