package registry

import (
	"encoding/json"
	"strings"
	"sync/atomic"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

// output streams what a turn's agent writes, and stores it step by step.
// Its exported methods take the session's lock, and the others need it held.
type output struct {
	turn        *turn
	step        *step
	usage       event.Usage
	lastMessage *event.Message // of the last stored step
	bypass      bypass
	uncounted   atomic.Int64 // bytes written since the agent last reported tokens
}

func (o *output) Text(chunk string)     { o.write(event.TextBlock, chunk) }
func (o *output) Thinking(chunk string) { o.write(event.ThinkingBlock, chunk) }

func (o *output) write(kind event.BlockType, text string) {
	o.uncounted.Add(int64(len(text)))
	for text = strings.ToValidUTF8(text, "\ufffd"); text != ""; {
		piece, size := event.Fit(text, maxPieceBytes)
		if !o.bypass.take(kind, piece, size) && o.turn.do(func() error { return o.addText(kind, piece, size) }) != nil {
			return
		}
		text = text[len(piece):]
	}
}

func (o *output) addText(kind event.BlockType, text string, size int) error {
	if err := o.makeRoom(size); err != nil {
		return err
	}
	o.step.write(kind, text, size)
	o.live().Block(o.turn.session.tip, textBlock(kind, text))
	o.saveSoon()
	return nil
}

func (o *output) Usage(usage event.Usage) {
	if usage != (event.Usage{}) {
		o.uncounted.Store(0)
	}
	o.turn.session.tellUsage(usage)
	_ = o.turn.do(func() error {
		o.usage, o.step.usage = o.usage.Plus(usage), o.step.usage.Plus(usage)
		if usage != (event.Usage{}) {
			o.turn.meter.estimated = 0
			o.turn.meter.enforce()
		}
		return nil
	})
}

func (o *output) Keep(data json.RawMessage) error {
	if data = compact(data); len(data) > turns.MaxKeptBytes || depth(data) > maxInputDepth {
		return agent.ErrInputTooLarge
	}
	return o.turn.do(func() error {
		if err := o.makeRoom(len(data)); err != nil {
			return err
		}
		o.step.keep(data)
		return nil
	})
}

func (o *output) EndStep() error { return o.turn.do(o.endStep) }

// makeRoom ends the step if size more bytes would make its event too large.
func (o *output) makeRoom(size int) error {
	if o.step.size+size <= maxStepBytes {
		return nil
	}
	if o.step.messages() == nil { // It is full of kept data, and a stored step needs a block.
		o.step.write(event.TextBlock, "", 0)
	}
	return o.endStep()
}

// endStep stores the step and moves its unfinished calls to the next.
func (o *output) endStep() error {
	b := o.turn.session.batch()
	message := o.addStepDone(b)
	if message == nil {
		return nil
	}
	next := o.step.successor()
	saved := next.addUnsaved(b)
	if err := o.turn.commit(b); err != nil {
		return err
	}
	saved()
	o.step.close()
	o.step, o.lastMessage = next, message
	o.turn.calls.redraw()
	return nil
}

// addStepDone adds the step's event to b and returns its assistant message, unless it has nothing to store.
func (o *output) addStepDone(b *batch) *event.Message {
	messages := o.step.messages()
	if messages == nil {
		return nil
	}
	b.add(o.turn.stepEvent(event.Event{Type: event.StepDone, Messages: messages}))
	return o.answerAfter(messages)
}

// answerAfter is the assistant message that TurnDone repeats, if a step is the last.
func (o *output) answerAfter(step []event.Message) *event.Message {
	if o.lastMessage != nil && transcript.OnlyExtras(step) {
		return o.lastMessage
	}
	answer := step[0]
	answer.Kept, answer.Extras = nil, nil
	return &answer
}

// store commits events together with what the step has not yet saved.
func (o *output) store(events ...event.Event) error {
	b := o.turn.session.batch()
	saved := o.step.addUnsaved(b)
	for _, e := range events {
		b.add(o.turn.stepEvent(e))
	}
	if err := o.turn.commit(b); err != nil {
		return err
	}
	saved()
	return nil
}

// live begins what subscribers see of the step, when it is first needed.
func (o *output) live() *sse.LiveStep {
	if s := o.turn.session; o.step.live == nil {
		header := event.Header{SessionID: s.id, LoopID: o.turn.loop, TurnID: o.turn.id, StepID: o.step.id}
		o.step.live = s.registry.hub.Begin(reader.Stream(s.id), header, s.tip)
	}
	return o.step.live
}
