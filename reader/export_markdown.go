package reader

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/turnlog/turnlog/journal/event"
)

const markdownTime = time.DateTime + " MST"

// ExportMarkdown writes a session as a document to read; it cannot be imported. No
// message can pose as the document's own structure, or make a viewer load or run anything.
func (r *Reader) ExportMarkdown(session uuid.UUID, w io.Writer) error {
	head, state, err := r.State(session)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "# %s\n\nSession `%s`, agent %s, started %s.\n",
		plain(cmp.Or(state.Title, "Untitled session")), session, plain(state.Agent), state.CreatedAt.Format(markdownTime))
	if err != nil {
		return err
	}
	for entry, err := range r.entriesUpTo(session, head.LastPublic) {
		if err != nil {
			return err
		}
		var e event.Event
		if err := json.Unmarshal(entry.Event, &e); err != nil {
			return err
		}
		for _, paragraph := range paragraphsOf(&e) {
			if _, err := fmt.Fprintf(w, "\n%s\n", paragraph); err != nil {
				return err
			}
		}
	}
	return nil
}

func paragraphsOf(e *event.Event) (paragraphs []string) {
	switch e.Type {
	case event.TurnStarted:
		heading := fmt.Sprintf("## Turn %d, %s", e.TurnIndex, e.CreatedAt.UTC().Format(markdownTime))
		return appendBlocks([]string{heading}, "User", e.Blocks())
	case event.StepDone:
		for _, m := range e.Messages {
			switch {
			case m.Role != event.RoleTool:
				paragraphs = appendBlocks(paragraphs, "Agent", m.Blocks)
			case m.IsError:
				paragraphs = append(paragraphs, "**Tool error**", fenced(event.TextOf(m.Blocks)))
			default:
				paragraphs = append(paragraphs, "**Tool result**", fenced(event.TextOf(m.Blocks)))
			}
		}
	case event.GateOpened:
		return []string{"**" + plain(cmp.Or(e.Gate.Prompt.Title, "Gate")) + "**", fenced(e.Gate.Prompt.Body)}
	case event.GateResolved:
		return []string{"**Answer:** " + plain(cmp.Or(e.Answer, e.Action, "none, "+string(e.Reason)))}
	case event.TurnFailed:
		return []string{"**The turn failed:** " + plain(cmp.Or(e.Err, &event.Failure{}).Message)}
	case event.TurnInterrupted:
		return []string{"**The turn was interrupted:** " + plain(string(e.Reason))}
	case event.ContextTrimmed, event.ContextLost:
		return []string{"**Note:** " + plain(e.Detail)}
	}
	return paragraphs
}

func appendBlocks(paragraphs []string, speaker string, blocks []event.Block) []string {
	for _, b := range blocks {
		switch b.Type {
		case event.TextBlock:
			paragraphs = append(paragraphs, "**"+speaker+"**", quoted(b.Text))
		case event.ThinkingBlock:
			paragraphs = append(paragraphs, "**Thinking**", quoted(b.Thinking))
		case event.ToolUseBlock:
			paragraphs = append(paragraphs, "**Tool call:** "+plain(b.Name), fenced(string(b.Input)))
		default:
			paragraphs = append(paragraphs, "**Attachment:** "+plain(string(b.Type)+" "+b.MediaType+" "+b.Name))
		}
	}
	return paragraphs
}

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
	document := markdown.Parse(text.NewReader(source), parser.WithContext(context))
	inert := len(context.References()) == 0
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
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
