package sse

import (
	"cmp"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxFrameText = 64 << 10 // as encoded
	maxPreview   = 2 << 10
)

// Draft is the running step of a session, as the ephemeral frames that tell it.
// It has one writer, who passes each method the stream's tip, which places the
// frame among the enduring events. The next StepDone in the stream must be this step's.
type Draft struct {
	hub    *Hub
	topic  *topic
	start  uint64 // the stream's tip when the step began
	header []byte
	calls  int

	content content // guarded by topic.mu
}

// content only grows, so a copy of it can be read with no lock.
type content struct {
	items []item
	bytes []byte // the items end to end, encoded, so that neighbouring text merges by slicing
}

type item struct {
	after uint64 // the stream's tip when it was added
	end   uint32 // in content.bytes
	shape shape
}

// Begin starts the draft of a step.
func (h *Hub) Begin(stream journal.Stream, header event.Header, tip uint64) *Draft {
	d := &Draft{hub: h, topic: h.join(stream), start: tip, header: encode(header)}
	d.topic.mu.Lock()
	defer d.topic.mu.Unlock()
	d.topic.draft = d
	return d
}

// End drops the draft, once its StepDone is stored or its session is closed.
func (d *Draft) End() {
	d.topic.mu.Lock()
	if d.topic.draft == d {
		d.topic.draft = nil
	}
	d.topic.mu.Unlock()
	d.hub.leave(d.topic)
}

// Block adds a piece of text or thinking, or a whole tool call.
func (d *Draft) Block(tip uint64, b event.Block) {
	switch b.Type {
	case event.TextBlock:
		d.addText(tip, textShape, b.Text)
	case event.ThinkingBlock:
		d.addText(tip, thinkingShape, b.Thinking)
	case event.ToolUseBlock:
		// The protocol's clients need all of these keys, even if empty.
		d.add(tip, toolUseShape, inside(map[string]any{
			"chunk_type": b.Type, "index": d.calls, "id": b.ID, "name": b.Name, "input_json": string(b.Input),
		}))
		d.calls++
	}
}

// Started tells that the tool call in the block use has begun to run.
func (d *Draft) Started(tip uint64, execution uuid.UUID, use event.Block, summary string) {
	d.add(tip, startedShape, inside(event.Delta{
		ToolExecutionID: execution, ToolUseID: use.ID, ToolName: use.Name, Summary: cmp.Or(summary, use.Name),
	}))
}

// Completed tells a tool call's result.
func (d *Draft) Completed(tip uint64, result event.Message) {
	preview, _ := event.Fit(event.TextOf(result.Blocks), maxPreview)
	d.add(tip, completedShape, inside(event.Delta{
		ToolExecutionID: result.ToolExecutionID, ToolUseID: result.ToolUseID, ResultPreview: preview, IsError: result.IsError,
	}))
}

func (d *Draft) addText(tip uint64, s shape, text string) {
	for text != "" {
		piece, size := event.Fit(text, maxFrameText)
		if size == len(piece) { // Nothing needs escaping.
			d.add(tip, s, []byte(piece))
		} else {
			d.add(tip, s, inside(piece))
		}
		text = text[len(piece):]
	}
}

func (d *Draft) add(tip uint64, s shape, encoded []byte) {
	d.topic.change(func() {
		c := &d.content
		c.bytes = append(c.bytes, encoded...)
		c.items = append(c.items, item{tip, uint32(len(c.bytes)), s})
	})
}

func (d *Draft) read() content {
	d.topic.mu.Lock()
	defer d.topic.mu.Unlock()
	return d.content
}

// rebuild makes a private draft from a StepDone, for a subscriber that was too slow to see the real one.
func rebuild(done *event.Event) *Draft {
	header := event.Header{SessionID: done.SessionID, LoopID: done.LoopID, TurnID: done.TurnID, StepID: done.StepID}
	d := &Draft{topic: &topic{}, header: encode(header)}
	uses := map[string]event.Block{}
	for _, m := range done.Messages {
		if m.Role == event.RoleTool {
			d.Started(0, m.ToolExecutionID, uses[m.ToolUseID], "")
			d.Completed(0, m)
			continue
		}
		for _, b := range m.Blocks {
			d.Block(0, b)
			uses[b.ID] = b
		}
	}
	return d
}
