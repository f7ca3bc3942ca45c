package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
)

// printer writes a session's conversation as it happens.
type printer struct {
	answer *pen // for the agent's text
	notes  *pen // for everything else

	start   recap
	builder transcript.Builder
	shown   []uuid.UUID // the turns on the screen that are not set aside
	offline bool
}

// changes returns what an update adds to the conversation. It must be given every update of one stream.
func (p *printer) changes(u client.Update) []transcript.Change {
	switch {
	case u.Event != nil && p.start.skips(u.Seq):
	case u.Event != nil:
		if u.Event.Type == event.TurnStarted {
			p.shown = append(p.shown, u.Event.TurnID)
		}
		return p.builder.Event(u.Event)
	case u.Ephemeral != nil:
		return p.builder.Frame(u.Ephemeral)
	case u.Name == client.CaughtUp:
		p.builder.CaughtUp()
	}
	return nil
}

// note prints whole lines. It leaves an answer that goes elsewhere, such as to a file, as it is.
func (p *printer) note(s style, text string) {
	p.notes.endLine()
	p.notes.write(s, text+"\n")
}

// showConnection tells when the stream is lost and when it is back.
func (p *printer) showConnection(u client.Update) {
	switch {
	case u.Name == client.Lost && !p.offline:
		p.offline = true
		p.note(yellow, "[connection lost; reconnecting]")
	case u.Name == client.CaughtUp && p.offline:
		p.offline = false
		p.note(faint, "[reconnected]")
	}
}

func (p *printer) show(change transcript.Change) {
	switch c := change.(type) {
	case transcript.Start:
		if c.FollowUp() {
			p.note(faint, "[the agent went on by itself]")
		} else {
			p.note(bold, Indented("> ", describe(c.Blocks())))
		}
	case transcript.Wrote:
		p.notes.write(faint, c.Thinking)
		if c.Text != "" && p.notes != p.answer {
			p.notes.endLine()
		}
		p.answer.write(normal, c.Text)
	case transcript.CallStarted:
		p.answer.endLine()
		p.note(faint, "[tool "+SafeLine(c.Name)+": "+preview(cmp.Or(c.Summary, string(c.Input)))+"]")
	case transcript.CallFinished:
		if c.Result.IsError {
			p.note(red, "[error: "+preview(c.Result.Text())+"]")
		} else {
			p.note(faint, "[result: "+preview(c.Result.Text())+"]")
		}
	case transcript.GateOpened:
		p.answer.endLine()
		p.note(yellow, question(&c.Asked, c.Input))
	case transcript.GateClosed:
		p.note(faint, "[gate: "+preview(verdict(c.Answer))+"]")
	case *transcript.Step:
		p.answer.endLine()
	case transcript.Rewound:
		p.showRewind(c)
	case transcript.Notice:
		p.note(faint, "["+SafeLine(c.Text)+"]")
	case transcript.Ending:
		p.answer.endLine()
		if err := endError(c); err != nil {
			p.note(red, "["+SafeLine(err.Error())+"]")
		}
		p.note(normal, "")
	default:
		p.showReport(change)
	}
}

// showRewind marks what is set aside, which a terminal cannot take back.
func (p *printer) showRewind(to transcript.Rewound) {
	if i := slices.Index(p.shown, to.TurnID); i >= 0 {
		p.note(yellow, "[rewound: "+count(len(p.shown)-i, "turn")+" above set aside]\n")
		p.shown = p.shown[:i]
	} else {
		p.note(yellow, "[rewound: all turns above set aside]\n")
		p.shown = nil
	}
}

func verdict(answer *transcript.Answer) string {
	text := answer.Text
	switch {
	case answer.Kind == transcript.TimedOut:
		text += ", by timeout"
	case answer.By != "":
		text += ", by " + answer.By
	}
	if answer.Reason != "" {
		text += ": " + answer.Reason
	}
	return text
}

// endError says, with its exit code, why a turn gave no whole answer. It is nil for a turn that is done.
func endError(end transcript.Ending) error {
	switch end.Outcome {
	case transcript.Failed:
		return exitError{exitTurnFailed, "the turn failed: " + end.Why}
	case transcript.Interrupted:
		return exitError{exitTurnInterrupted, "the turn was interrupted (" + end.Why + ")"}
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
