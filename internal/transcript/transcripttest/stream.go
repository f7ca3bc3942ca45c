// Package transcripttest has the sessions against which the transcript is tested, in Go and in the console.
package transcripttest

import (
	"fmt"

	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
)

// Item is one thing that a session's stream brings: a stored event, a live frame or, with neither, the end of a replay.
type Item struct {
	Seq   uint64           `json:"journal_seq,omitzero"`
	Event *event.Event     `json:"event,omitzero"`
	Frame *event.Ephemeral `json:"frame,omitzero"`
}

// Feed gives the item to a builder.
func (i Item) Feed(b *transcript.Builder) []transcript.Change {
	switch {
	case i.Event != nil:
		return b.Event(i.Event)
	case i.Frame != nil:
		return b.Frame(i.Frame)
	}
	b.CaughtUp()
	return nil
}

// Outline spells out what a display shows of turns, a line for each thing.
func Outline(turns []*transcript.Turn) (lines []string) {
	for _, turn := range turns {
		if turn.FollowUp() {
			lines = append(lines, "follow-up")
		} else {
			lines = append(lines, "user "+event.TextOf(turn.Blocks()))
		}
		for _, entry := range turn.Entries {
			switch e := entry.(type) {
			case *transcript.Step:
				lines = append(append(lines, "step"), OutlineStep(e)...)
			case transcript.Notice:
				lines = append(lines, "notice "+e.Text)
			}
		}
		if turn.End != nil {
			lines = append(lines, fmt.Sprintf("%s(%s)", turn.End.Outcome, turn.End.Why))
		}
	}
	return lines
}

// OutlineStep is [Outline] for the parts of a step, which may be nil.
func OutlineStep(step *transcript.Step) []string {
	lines := []string{}
	if step == nil {
		return lines
	}
	for _, part := range step.Parts {
		if part.Call != nil {
			lines = append(lines, outlineCall(part.Call))
		} else {
			lines = append(lines, string(part.Block.Type)+" "+part.Block.Text+part.Block.Thinking)
		}
	}
	return lines
}

func outlineCall(call *transcript.Call) string {
	line := "call " + call.Name + "{}"
	if len(call.Input) > 0 {
		line = "call " + call.Name + string(call.Input)
	}
	if n := len(call.Gates); n > 0 && call.Gates[n-1].Answer != nil {
		answer := call.Gates[n-1].Answer
		line += fmt.Sprintf(" %s(%s,%s)", answer.Kind, answer.Action, answer.By) + answer.Reason
	}
	switch {
	case call.Result == nil:
		return line
	case call.Result.IsError:
		return line + " error " + call.Result.Text()
	}
	return line + " result " + call.Result.Text()
}
