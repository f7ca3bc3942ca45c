package markdown

import (
	"fmt"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"github.com/turnlog/turnlog/httpapi/internal/highlight"
)

// painterKey names the *highlight.Painter in a document's metadata.
const painterKey = "painter"

// fences renders a fenced block of code with a <span class="hl-STYLE"> for each part that has a style.
type fences struct{}

func (fences) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindFencedCodeBlock, renderFence)
}

func renderFence(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
	if !entering {
		_, err = w.WriteString("</code></pre>\n")
		return ast.WalkContinue, err
	}
	// w keeps its error for the last write.
	language := node.(*ast.FencedCodeBlock).Language(source)
	if language == nil {
		_, _ = w.WriteString("<pre><code>")
	} else {
		_, _ = fmt.Fprintf(w, `<pre><code class="language-%s">`, util.EscapeHTML(language))
	}
	painter := node.OwnerDocument().Meta()[painterKey].(*highlight.Painter)
	for _, span := range painter.Paint(highlight.Named(string(language)), string(node.Lines().Value(source))) {
		if text := util.EscapeHTML([]byte(span.Text)); span.Style == "" {
			_, _ = w.Write(text)
		} else {
			_, _ = fmt.Fprintf(w, `<span class="hl-%s">%s</span>`, span.Style, text)
		}
	}
	return ast.WalkContinue, nil
}
