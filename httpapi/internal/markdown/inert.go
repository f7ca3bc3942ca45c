package markdown

import (
	"fmt"
	"regexp"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"
)

// followable is a list of what is allowed, where goldmark has one of what is not.
// A relative address is not on it, because it would point into the API.
var followable = regexp.MustCompile(`^(?i:https?://|mailto:)`)

// inert renders the nodes that could run or load something.
type inert struct{}

func (inert) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindLink, renderLink)
	r.Register(ast.KindAutoLink, renderAutoLink)
	r.Register(ast.KindImage, renderImage)
	r.Register(ast.KindRawHTML, renderRawHTML)
	r.Register(ast.KindHTMLBlock, renderHTMLBlock)
}

// anchor writes one end of a link. Without an address that may be followed, it leads nowhere.
func anchor(w util.BufWriter, address []byte, entering bool) (_ ast.WalkStatus, err error) {
	switch {
	case !entering:
		_, err = w.WriteString("</a>")
	case followable.Match(address):
		_, err = fmt.Fprintf(w, `<a href="%s" target="_blank" rel="noopener noreferrer">`, util.EscapeHTML(util.URLEscape(address, true)))
	default:
		_, err = w.WriteString("<a>")
	}
	return ast.WalkContinue, err
}

func renderLink(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	return anchor(w, node.(*ast.Link).Destination, entering)
}

func renderAutoLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	link := node.(*ast.AutoLink)
	address := link.URL(source)
	if link.AutoLinkType == ast.AutoLinkEmail {
		address = append([]byte("mailto:"), address...)
	}
	if !entering {
		_, _ = w.Write(util.EscapeHTML(link.Label(source))) // w keeps its error for the next write.
	}
	return anchor(w, address, entering)
}

// renderImage links to an image, since loading it would tell its host whatever the address holds.
func renderImage(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	status, err := anchor(w, node.(*ast.Image).Destination, entering)
	if entering && err == nil {
		_, err = w.WriteString("Image: ")
	}
	return status, err
}

func renderRawHTML(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
	if entering {
		_, err = w.Write(util.EscapeHTML(node.(*ast.RawHTML).Segments.Value(source)))
	}
	return ast.WalkSkipChildren, err
}

func renderHTMLBlock(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
	if block := node.(*ast.HTMLBlock); entering {
		text := block.Lines().Value(source)
		if block.HasClosure() {
			text = append(text, block.ClosureLine.Value(source)...)
		}
		_, err = fmt.Fprintf(w, "<p class=\"plain\">%s</p>\n", util.EscapeHTML(text))
	}
	return ast.WalkSkipChildren, err
}
