package sse

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxFrameText = 64 << 10 // as encoded
	maxPreview   = 2 << 10
)

// LiveStep is the running step of a session, as the ephemeral frames that tell it.
// It has one writer, who passes each method the stream's tip, which places the
// frame among the enduring events. The next StepDone in the stream must be this step's.
type LiveStep struct {
	hub   *Hub
	topic *topic
	start uint64 // the stream's tip when the step began
	calls int

	hasTransient bool
	asideBytes   int

	header        event.Header
	encodedHeader []byte
	textStart     []byte // of a frame of text, which most frames are

	content content // guarded by topic.mu
	deltas  deltas
}

// Draft is the former name of [LiveStep].
//
// Deprecated: Use [LiveStep].
type Draft = LiveStep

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

// run is what one frame tells of a step: one item, or neighbouring pieces of text.
type run struct {
	step     *LiveStep
	from, to uint32 // in its items
	shape    shape
	reset    bool
}

// slice is the encoding of the items from from up to to.
func (c *content) slice(from, to int) []byte { return c.bytes[c.offset(from):c.offset(to)] }

func (c *content) offset(item int) uint32 {
	if item == 0 {
		return 0
	}
	return c.items[item-1].end
}

func newLiveStep(t *topic, header event.Header) *LiveStep {
	encoded := encode(header)
	textStart := appendFrameStart(make([]byte, 0, len(encoded)+128), textShape, encoded, false)
	return &LiveStep{topic: t, header: header, encodedHeader: encoded, textStart: textStart}
}

// Begin starts to tell a step.
func (h *Hub) Begin(stream journal.Stream, header event.Header, tip uint64) *LiveStep {
	s := newLiveStep(h.join(stream), header)
	s.hub, s.start = h, tip
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.topic.step = s
	return s
}

// End drops the step, once its StepDone is stored or its session is closed.
func (s *LiveStep) End() {
	s.topic.mu.Lock()
	if s.topic.step == s {
		s.topic.step = nil
	}
	if s.hasTransient {
		s.topic.keep(s)
	}
	s.topic.mu.Unlock()
	s.hub.leave(s.topic)
}

// Block adds a piece of text or thinking, or a whole tool call.
func (s *LiveStep) Block(tip uint64, b event.Block) {
	switch b.Type {
	case event.TextBlock:
		s.addText(tip, textShape, b.Text)
	case event.ThinkingBlock:
		s.addText(tip, thinkingShape, b.Thinking)
	case event.ToolUseBlock:
		// The protocol's clients need all of these keys, even if empty.
		s.add(tip, toolUseShape, inside(map[string]any{
			"chunk_type": b.Type, "index": s.calls, "id": b.ID, "name": b.Name, "input_json": string(b.Input),
		}))
		s.calls++
	}
}

// Started tells that the tool call in the block use has begun to run.
func (s *LiveStep) Started(tip uint64, execution uuid.UUID, use event.Block, summary string) {
	s.add(tip, startedShape, inside(event.Delta{
		ToolExecutionID: execution, ToolUseID: use.ID, ToolName: use.Name, Summary: cmp.Or(summary, use.Name),
	}))
}

// Completed tells a tool call's result.
func (s *LiveStep) Completed(tip uint64, result event.Message) {
	text := event.TextOf(result.Blocks)
	preview, _ := event.Fit(text, maxPreview)
	s.setAside(aside{result: &result, size: len(text)})
	s.add(tip, completedShape, inside(event.Delta{
		ToolExecutionID: result.ToolExecutionID, ToolUseID: result.ToolUseID, ResultPreview: preview, IsError: result.IsError,
	}))
}

func (s *LiveStep) addText(tip uint64, as shape, text string) {
	for text != "" {
		piece, size := event.Fit(text, maxFrameText)
		if size == len(piece) { // Nothing needs escaping.
			s.add(tip, as, []byte(piece))
		} else {
			quoted := jsonscan.AppendString(make([]byte, 0, 64), piece)
			s.add(tip, as, quoted[1:len(quoted)-1])
		}
		text = text[len(piece):]
	}
}

func (s *LiveStep) add(tip uint64, as shape, encoded []byte) {
	t, c := s.topic, &s.content
	t.mu.Lock()
	c.bytes = append(c.bytes, encoded...)
	c.items = append(doubled(c.items), item{tip, uint32(len(c.bytes)), as})
	isAwaited, wasDue := t.first != nil, t.isDue
	t.isDue = isAwaited
	t.mu.Unlock()
	switch {
	case !isAwaited:
	case !as.isText() || len(c.items)%beatItems == 0:
		t.wake()
	case !wasDue:
		s.hub.pacer.wakeSoon(t)
	}
}

// doubled makes room sooner than append, which would copy a step of a few thousand tokens a dozen times.
func doubled(s []item) []item {
	if len(s) == cap(s) && len(s) < 4096 {
		return slices.Grow(s, len(s))
	}
	return s
}

func (s *LiveStep) read() content {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	return s.content
}

// rebuild tells a step again from its StepDone, for subscribers that were too slow to see it run.
func rebuild(done *event.Event) *LiveStep {
	header := event.Header{SessionID: done.SessionID, LoopID: done.LoopID, TurnID: done.TurnID, StepID: done.StepID}
	s := newLiveStep(&topic{}, header)
	for part := range feed.InOrder(done.Messages) {
		switch {
		case part.Extra != nil:
			s.Extra(0, part.Extra, false)
		case part.Finished:
			s.Started(0, part.Result.ToolExecutionID, part.Block, "")
			s.Completed(0, *part.Result)
		case part.Result != nil:
			s.Use(0, part.Result.ToolExecutionID, part.Block)
		default:
			s.Block(0, part.Block)
		}
	}
	return s
}
