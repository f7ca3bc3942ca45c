package transcript

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// runningStep is a step as live frames tell it. A stream that reconnects tells it
// again from its start, and so does its stored event.
type runningStep struct {
	*Step
	last           strings.Builder // the text of the last part
	text, thinking telling
	stale          bool // the next frame starts a new telling
}

// Running returns the step that is being written, as far as frames have told it, or nil.
func (b *Builder) Running() *Step {
	if b.running == nil {
		return nil
	}
	return b.running.Step
}

// CaughtUp takes the mark that ends a stream's replay, after which it tells the running step from its start.
func (b *Builder) CaughtUp() {
	if b.running != nil {
		b.running.stale = true
	}
}

// Frame takes the next ephemeral frame of the session's stream.
func (b *Builder) Frame(frame *event.Ephemeral) []Change {
	if frame.Kind != event.TokenDelta && frame.Kind != event.ToolCallStarted && frame.Kind != event.ToolCallCompleted {
		return nil
	}
	step, d := b.running, &frame.Delta
	if step == nil || step.stale || d.Reset || step.ID != frame.Header.StepID {
		step = b.retell(frame.Header.StepID)
	}
	switch {
	case frame.Kind == event.ToolCallStarted:
		return b.startCall(d)
	case frame.Kind == event.ToolCallCompleted:
		return b.finishCall(d)
	case d.ChunkType == event.ToolUseBlock:
		step.addCall(&Call{ID: d.ID, Name: d.Name, Input: json.RawMessage(d.InputJSON)})
	case d.ChunkType == event.TextBlock || d.ChunkType == event.ThinkingBlock:
		piece := event.Block{Type: d.ChunkType, Text: d.Text, Thinking: d.Thinking}
		step.write(piece)
		return step.appendUntold(nil, piece)
	}
	return nil
}

// retell empties the running step. If it is still the step id, it remembers what has been given out.
func (b *Builder) retell(id uuid.UUID) *runningStep {
	next := &runningStep{Step: &Step{ID: id}}
	if b.running != nil && b.running.ID == id {
		next.text.told, next.thinking.told = b.running.text.told, b.running.thinking.told
	}
	b.running = next
	return next
}

func (b *Builder) startCall(d *event.Delta) []Change {
	call := b.running.findCall(func(c *Call) bool { return c.ID == d.ToolUseID && c.Execution == uuid.Nil })
	if call == nil { // A stream with no replay can begin after the call's own frame.
		call = b.running.addCall(&Call{ID: d.ToolUseID, Name: d.ToolName})
	}
	call.Execution, call.Summary = d.ToolExecutionID, d.Summary
	call.Gates = b.gatesOf(call)
	return b.appendProgress(nil, call)
}

func (b *Builder) finishCall(d *event.Delta) []Change {
	call := b.running.findCall(func(c *Call) bool { return c.Execution == d.ToolExecutionID })
	if call == nil { // The stored step will have it.
		return nil
	}
	call.Result = &Result{[]event.Block{event.Text(d.ResultPreview)}, d.IsError}
	return b.appendProgress(nil, call)
}

// write adds a piece to the last part, or begins a part if that is of another kind.
func (s *runningStep) write(piece event.Block) {
	if len(s.Parts) == 0 || s.Parts[len(s.Parts)-1].Block.Type != piece.Type {
		s.Parts = append(s.Parts, Part{Block: event.Block{Type: piece.Type}})
		s.last.Reset()
	}
	if block := &s.Parts[len(s.Parts)-1].Block; piece.Type == event.TextBlock {
		s.last.WriteString(piece.Text)
		block.Text = s.last.String()
	} else {
		s.last.WriteString(piece.Thinking)
		block.Thinking = s.last.String()
	}
}

// appendUntold adds the part of a block's text or thinking that no earlier telling had.
func (s *runningStep) appendUntold(changes []Change, block event.Block) []Change {
	untold := event.Block{Type: block.Type}
	switch block.Type {
	case event.TextBlock:
		untold.Text = s.text.add(block.Text)
	case event.ThinkingBlock:
		untold.Thinking = s.thinking.add(block.Thinking)
	}
	if untold.Text == "" && untold.Thinking == "" {
		return changes
	}
	return append(changes, Wrote{untold})
}

// telling is a step's text, or its thinking.
type telling struct {
	told []byte // what has been given out
	at   int    // how much of it this telling has passed
}

// add returns what is new in piece. It compares, and does not just count, because a crash
// can lose the end of what was told, after which a resumed agent writes something else there.
func (t *telling) add(piece string) string {
	same := 0
	for same < len(piece) && t.at+same < len(t.told) && piece[same] == t.told[t.at+same] {
		same++
	}
	if same < len(piece) {
		for same > 0 && !utf8.RuneStart(piece[same]) {
			same--
		}
		t.told = append(t.told[:t.at+same], piece[same:]...)
	}
	t.at += len(piece)
	return piece[same:]
}
