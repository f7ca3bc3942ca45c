package reader

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/transcript"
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
	var builder transcript.Builder
	for entry, err := range r.entriesUpTo(session, head.LastPublic) {
		if err != nil {
			return err
		}
		if state.SetAsideFrom(entry.JournalSeq) != 0 {
			continue
		}
		changes, err := builder.Stored(entry.Type, entry.Event)
		if err != nil {
			return err
		}
		var doc document
		for _, change := range changes {
			doc.change(change)
		}
		if err := doc.write(w); err != nil {
			return err
		}
	}
	var doc document
	doc.gates(builder.LooseGates())
	return doc.write(w)
}

// document is paragraphs of Markdown.
type document []string

func (d *document) add(paragraphs ...string) { *d = append(*d, paragraphs...) }

func (d *document) write(w io.Writer) error {
	for _, paragraph := range *d {
		if _, err := fmt.Fprintf(w, "\n%s\n", paragraph); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) change(change transcript.Change) {
	switch c := change.(type) {
	case transcript.Start:
		d.add(fmt.Sprintf("## Turn %d, %s", c.Index, c.At.UTC().Format(markdownTime)))
		if c.FollowUp() {
			d.add("**Note:** The agent went on by itself.")
		}
		for _, block := range c.Blocks() {
			d.block("User", block)
		}
	case *transcript.Step:
		if transcript.OnlyExtras(c.Messages) {
			break
		}
		for _, part := range c.Parts {
			if part.Call != nil {
				d.call(part.Call)
			} else {
				d.block("Agent", part.Block)
			}
		}
	case transcript.GateClosed:
		if c.InStep { // It has been written with its call, while it was open.
			d.answer(c.Answer)
		}
	case transcript.Notice:
		d.add("**Note:** " + plain(c.Text))
	case transcript.Ending:
		d.gates(c.LooseGates)
		switch c.Outcome {
		case transcript.Failed:
			d.add("**The turn failed:** " + plain(c.Why))
		case transcript.Interrupted:
			d.add("**The turn was interrupted:** " + plain(c.Why))
		}
	}
}

func (d *document) block(speaker string, b event.Block) {
	switch b.Type {
	case event.TextBlock:
		d.add("**"+speaker+"**", quoted(b.Text))
	case event.ThinkingBlock:
		d.add("**Thinking**", quoted(b.Thinking))
	default:
		d.add("**Attachment:** " + plain(string(b.Type)+" "+b.MediaType+" "+b.Name))
	}
}

func (d *document) call(call *transcript.Call) {
	d.gates(call.Gates)
	d.add("**Tool call:** "+plain(call.Name), fenced(string(call.Input)))
	switch result := call.Result; {
	case result == nil:
	case result.IsError:
		d.add("**Tool error**", fenced(result.Text()))
	default:
		d.add("**Tool result**", fenced(result.Text()))
	}
}

func (d *document) gates(gates []*transcript.Gate) {
	for _, gate := range gates {
		d.add("**"+plain(cmp.Or(gate.Asked.Prompt.Title, "Gate"))+"**", fenced(gate.Asked.Prompt.Body))
		if gate.Answer != nil {
			d.answer(gate.Answer)
		}
	}
}

func (d *document) answer(answer *transcript.Answer) {
	text := answer.Text
	switch answer.Kind {
	case transcript.Unanswered:
		text = "none, " + text
	case transcript.TimedOut:
		text += ", by timeout"
	}
	if answer.Reason != "" {
		text += ": " + answer.Reason
	}
	d.add("**Answer:** " + plain(text))
}
