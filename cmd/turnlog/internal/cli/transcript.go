package cli

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/term"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// style is a terminal's code for how text looks.
type style string

const (
	normal style = ""
	bold   style = "\x1b[1m"
	faint  style = "\x1b[2m"
	red    style = "\x1b[31m"
	yellow style = "\x1b[33m"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func takesColour(f *os.File) bool {
	return isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// pen writes text that it has made safe, and keeps the first error.
type pen struct {
	w       io.Writer
	colour  bool
	midLine bool
	last    style
	err     error
}

func newPen(f *os.File) *pen { return &pen{w: f, colour: takesColour(f)} }

// write starts a new line when the style changes.
func (p *pen) write(s style, text string) {
	if text = Safe(text); text == "" || p.err != nil {
		return
	}
	start := ""
	if s != p.last && p.midLine {
		start = "\n"
	}
	p.last, p.midLine = s, !strings.HasSuffix(text, "\n")
	if body := strings.TrimSuffix(text, "\n"); p.colour && s != normal {
		text = string(s) + body + "\x1b[0m" + text[len(body):]
	}
	_, p.err = io.WriteString(p.w, start+text)
}

func (p *pen) endLine() {
	if p.midLine {
		p.write(p.last, "\n")
	}
}

// transcript prints a session's stream as a conversation.
type transcript struct {
	answer *pen // for the agent's text
	notes  *pen // for everything else

	// A tool call is told by its frames and again by its StepDone.
	started, finished map[uuid.UUID]bool
	offline           bool
}

func newTranscript(answer, notes *pen) *transcript {
	return &transcript{answer: answer, notes: notes, started: map[uuid.UUID]bool{}, finished: map[uuid.UUID]bool{}}
}

// note prints whole lines. It leaves an answer that goes elsewhere, such as to a file, as it is.
func (t *transcript) note(s style, text string) {
	t.notes.endLine()
	t.notes.write(s, text+"\n")
}

func (t *transcript) input(blocks []event.Block) { t.note(bold, Indented("> ", describe(blocks))) }

// show prints what the agent does. What users say, and how a turn ends, is for the caller to print.
func (t *transcript) show(u client.Update) {
	for _, b := range u.Fresh {
		t.notes.write(faint, b.Thinking)
		if b.Text != "" && t.notes != t.answer {
			t.notes.endLine()
		}
		t.answer.write(normal, b.Text)
	}
	switch {
	case u.Event != nil:
		t.showEvent(u.Event)
	case u.Ephemeral != nil && u.Ephemeral.Kind == event.ToolCallStarted:
		d := &u.Ephemeral.Delta
		t.toolStarted(d.ToolExecutionID, d.ToolName, d.Summary)
	case u.Ephemeral != nil && u.Ephemeral.Kind == event.ToolCallCompleted && t.started[u.Ephemeral.Delta.ToolExecutionID]:
		d := &u.Ephemeral.Delta
		t.toolFinished(d.ToolExecutionID, d.ResultPreview, d.IsError)
	case u.Name == client.Lost && !t.offline:
		t.offline = true
		t.note(yellow, "[connection lost; reconnecting]")
	case u.Name == client.CaughtUp && t.offline:
		t.offline = false
		t.note(faint, "[reconnected]")
	}
}

func (t *transcript) showEvent(e *event.Event) {
	switch e.Type {
	case event.StepDone:
		t.answer.endLine()
		t.showTools(e.Messages)
	case event.GateOpened:
		t.answer.endLine()
		t.note(yellow, question(e.Gate))
	case event.GateResolved:
		verdict := cmp.Or(e.Answer, e.Action, string(e.Reason))
		if source := e.Source; source != nil && cmp.Or(source.Name, source.Reason) != "" {
			verdict += ", by " + cmp.Or(source.Name, source.Reason)
		}
		t.note(faint, "[gate: "+preview(verdict)+"]")
	case event.ContextTrimmed, event.ContextLost:
		t.note(faint, "["+SafeLine(cmp.Or(e.Detail, string(e.Type)))+"]")
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		t.answer.endLine()
		t.notes.endLine()
		clear(t.started)
		clear(t.finished)
	}
}

func (t *transcript) showTools(messages []event.Message) {
	calls := map[string]event.Block{}
	for _, m := range messages {
		for _, b := range m.Blocks {
			calls[b.ID] = b
		}
		if m.Role == event.RoleTool {
			t.toolStarted(m.ToolExecutionID, calls[m.ToolUseID].Name, string(calls[m.ToolUseID].Input))
			t.toolFinished(m.ToolExecutionID, event.TextOf(m.Blocks), m.IsError)
		}
	}
}

func (t *transcript) toolStarted(execution uuid.UUID, name, summary string) {
	if !t.started[execution] {
		t.started[execution] = true
		t.answer.endLine()
		t.note(faint, "[tool "+SafeLine(name)+": "+preview(summary)+"]")
	}
}

func (t *transcript) toolFinished(execution uuid.UUID, result string, isError bool) {
	if t.finished[execution] {
		return
	}
	t.finished[execution] = true
	if isError {
		t.note(red, "[error: "+preview(result)+"]")
	} else {
		t.note(faint, "[result: "+preview(result)+"]")
	}
}

// showEnd prints how a turn ended, if that was not well, and sets it off from the next.
func (t *transcript) showEnd(e *event.Event) {
	if err := mishap(e); err != nil {
		t.note(red, "["+SafeLine(err.Error())+"]")
	}
	t.note(normal, "")
}

func endsTurn(e *event.Event) bool {
	return e.Type == event.TurnDone || e.Type == event.TurnFailed || e.Type == event.TurnInterrupted
}

// mishap says, with its exit code, why input got no whole answer. It is nil for any other event.
func mishap(e *event.Event) error {
	switch e.Type {
	case event.TurnFailed:
		return exitError{exitTurnFailed, "the turn failed: " + cmp.Or(e.Err, &event.Failure{}).Message}
	case event.TurnInterrupted:
		return exitError{exitTurnInterrupted, "the turn was interrupted (" + string(e.Reason) + ")"}
	case event.InputCancelled:
		return exitError{exitTurnInterrupted, "the input was cancelled before it ran"}
	}
	return nil
}

// describe is a user's message, with its attachments by name.
func describe(blocks []event.Block) string {
	lines := make([]string, len(blocks))
	for i, b := range blocks {
		if lines[i] = b.Text; b.Type != event.TextBlock {
			lines[i] = "[" + SafeLine(string(b.Type)+" "+cmp.Or(b.Name, b.MediaType)) + "]"
		}
	}
	return strings.Join(lines, "\n")
}
