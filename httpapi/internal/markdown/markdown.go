// Package markdown renders text that nobody vouches for as HTML that is safe to put in a page.
//
// The result holds no raw HTML, no image and no link but to an http, https or
// mailto address. What is refused stays visible as text.
package markdown

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	goldtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/turnlog/turnlog/httpapi/internal/highlight"
)

const (
	// MaxTexts is how many texts one call takes.
	MaxTexts = 256
	// maxTextBytes is the longest text that is parsed.
	maxTextBytes = 128 << 10
	// maxCost is for all texts of one call, in the units of cost.
	maxCost = 20_000_000
	// maxGrowth bounds the HTML by its text: one long link can be referred to many times.
	maxGrowth = 32
)

// ErrTooManyTexts refuses a call. Its message is fit for a client.
var ErrTooManyTexts = fmt.Errorf("texts holds at most %d strings", MaxTexts)

var converter = goldmark.New(
	goldmark.WithExtensions(
		// The console's policy forbids style attributes, which are the default for alignment.
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.Strikethrough, extension.Linkify, extension.TaskList,
	),
	goldmark.WithParserOptions(
		// These come before the parsers that they wrap.
		parser.WithInlineParsers(util.Prioritized(unspaced{parser.NewEmphasisParser()}, 0), util.Prioritized(unspaced{extension.NewStrikethroughParser()}, 0)),
		parser.WithASTTransformers(util.Prioritized(direction{}, 1000)),
	),
	goldmark.WithRendererOptions(goldhtml.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(inert{}, 0), util.Prioritized(fences{}, 0))),
)

// Render returns the HTML of each text. A text that is too long or too costly
// to parse comes back whole, as one <p class="plain">.
func Render(texts []string) ([]string, error) {
	if len(texts) > MaxTexts {
		return nil, ErrTooManyTexts
	}
	rendered, budget, painter := make([]string, len(texts)), maxCost, highlight.NewPainter()
	for i, text := range texts {
		text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
		if price := cost(text); len(text) <= maxTextBytes && price <= budget {
			budget -= price
			out := cappedBuffer{room: maxGrowth*len(text) + 1<<10}
			if convert([]byte(text), painter, &out) == nil {
				rendered[i] = out.buf.String()
				continue
			}
		}
		rendered[i] = `<p class="plain">` + html.EscapeString(text) + "</p>\n"
	}
	return rendered, nil
}

func convert(source []byte, painter *highlight.Painter, out io.Writer) error {
	document := converter.Parser().Parse(goldtext.NewReader(source))
	document.OwnerDocument().AddMeta(painterKey, painter)
	return converter.Renderer().Render(out, source, document)
}

// cost estimates the parser's worst case, which is not linear. Within a paragraph,
// every mark may search the rest of it. And every line may be padded to the
// widest table, or checked against the deepest nesting, that a line has opened.
func cost(text string) int {
	const perCell = 256
	var total, marks, size, lines, widest int
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			total, marks, size = total+marks*size/4, 0, 0
		}
		for _, c := range []byte(line) {
			if strings.IndexByte("[]*_~`<>\n", c) >= 0 {
				marks++
			}
		}
		nesting := len(line) - len(strings.TrimLeft(line, " \t>-+*.)0123456789"))
		size, lines, widest = size+len(line), lines+1, max(widest, strings.Count(line, "|"), nesting/2)
	}
	return total + marks*size/4 + perCell*widest*lines
}

var errTooLarge = errors.New("the HTML is too large for its text")

type cappedBuffer struct {
	buf  bytes.Buffer
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, errTooLarge
	}
	return b.buf.Write(p)
}
