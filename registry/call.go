package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// callOverhead covers the keys of a call and its result, and the result of one that is cut off.
	callOverhead = 400
	// maxInputDepth keeps the events around a call's input well within the nesting that encoding/json reads.
	maxInputDepth = 1000
)

// call is a tool call in the open step.
type call struct {
	savedCall
	changed, inputSaved bool     // since the last StepSaved
	told                progress // what subscribers have been told
}

type progress int

const (
	toldNothing progress = iota
	toldUse
	toldStarted
)

func encodedSize(text string) int {
	_, size := event.Fit(text, math.MaxInt)
	return size
}

func (c *savedCall) size() int {
	size := callOverhead + 2*encodedSize(c.ID) + encodedSize(c.Name) + len(c.Input)
	if c.Result != nil {
		size += encodedSize(c.Result.Text)
	}
	return size
}

func (c *call) block() event.Block {
	return event.Block{Type: event.ToolUseBlock, ID: c.ID, Name: c.Name, Input: c.Input}
}

func (c *call) resultMessage() event.Message {
	return event.Message{
		Role: event.RoleTool, Blocks: []event.Block{event.Text(c.Result.Text)},
		ToolUseID: c.ID, ToolExecutionID: c.Execution, IsError: c.Result.IsError,
	}
}

func (c *call) cutOffResult() agent.Result {
	if c.Started {
		return agent.OutcomeUnknown
	}
	return agent.NotRun
}

// compact puts a call's input on one line of valid UTF-8.
func compact(input json.RawMessage) json.RawMessage {
	var buf bytes.Buffer
	if json.Compact(&buf, bytes.ToValidUTF8(input, []byte("\ufffd"))) != nil {
		return json.RawMessage("{}")
	}
	return buf.Bytes()
}

// depth is how deeply valid JSON nests.
func depth(data []byte) (deepest int) {
	for i, open, quoted := 0, 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open++
			deepest = max(deepest, open)
		case c == ']' || c == '}':
			open--
		}
	}
	return deepest
}

func (t *turn) Call(tc agent.ToolCall) error {
	next := savedCall{
		Execution: uuid.New(), ID: tc.ID, Name: cut(tc.Name, maxNameBytes),
		Summary: cut(cmp.Or(tc.Summary, tc.Name), maxPromptBytes), Input: compact(tc.Input),
	}
	return t.do(func() error { return t.putCall(next) })
}

func (t *turn) putCall(next savedCall) error {
	others, room := 0, maxCarriedBytes
	for _, c := range t.step.unfinished() {
		if c.ID != next.ID {
			others, room = others+1, room-c.size()
		}
	}
	var omitted error
	if len(next.Input) > agent.MaxInputBytes || next.size() > room || depth(next.Input) > maxInputDepth {
		omitted = agent.ErrInputTooLarge
		next.Input = fmt.Appendf(nil, `{"omitted":"an input of %d bytes is too large to keep"}`, len(next.Input))
	}
	if others >= agent.MaxOpenCalls || next.size() > room {
		return agent.ErrTooManyCalls
	}
	if err := t.makeRoom(next.size()); err != nil {
		return err
	}

	if c, err := t.step.find(next.ID); err != nil {
		t.step.addCall(&call{savedCall: next, changed: true})
	} else {
		next.Execution, next.Started = c.Execution, c.Started
		t.step.size += next.size() - c.size()
		c.changed, c.inputSaved = true, c.inputSaved && bytes.Equal(c.Input, next.Input)
		c.savedCall = next
	}
	t.saveSoon()
	return omitted
}

func (t *turn) Calls() (calls []agent.CallState) {
	_ = t.do(func() error {
		for _, p := range t.step.parts {
			if c := p.call; c != nil {
				tc := agent.ToolCall{ID: c.ID, Name: c.Name, Summary: c.Summary, Input: c.Input}
				calls = append(calls, agent.CallState{ToolCall: tc, Started: c.Started, Finished: c.Result != nil})
			}
		}
		return nil
	})
	return calls
}

// withCall is do for an unfinished call of a turn that has not been told to stop.
func (t *turn) withCall(id string, fn func(*call) error) error {
	return t.do(func() error {
		c, err := t.step.find(id)
		if err = cmp.Or(t.ctx.Err(), err); err != nil {
			return err
		}
		return fn(c)
	})
}

func (t *turn) Start(callID string) error {
	return t.withCall(callID, func(c *call) error {
		if c.Started {
			return agent.ErrAlreadyStarted
		}
		c.Started, c.changed = true, true
		if err := t.store(); err != nil {
			c.Started = false
			return err
		}
		t.announce(c)
		return nil
	})
}

func (t *turn) Finish(callID string, result agent.Result) {
	result.Text = cut(result.Text, agent.MaxResultBytes)
	_ = t.do(func() error {
		if err := t.makeRoom(encodedSize(result.Text)); err != nil {
			return err
		}
		c, err := t.step.find(callID)
		if err == nil {
			t.finish(c, result)
			t.saveSoon()
		}
		return err
	})
}

func (t *turn) finish(c *call, result agent.Result) {
	c.Result, c.changed = new(savedResult(result)), true
	t.step.size += encodedSize(result.Text)
	t.announce(c)
}

// announce tells subscribers how far a call has come. It is first called when the
// call is gated, started or finished, because until then agents revise its input.
// A call that never ran is still told as started, so that clients can pair its frames.
func (t *turn) announce(c *call) {
	draft, tip := t.draft(), t.session.tip
	if c.told < toldUse {
		draft.Block(tip, c.block())
		c.told = toldUse
	}
	if c.told < toldStarted && (c.Started || c.Result != nil) {
		draft.Started(tip, c.Execution, c.block(), c.Summary)
		c.told = toldStarted
	}
	if c.Result != nil {
		draft.Completed(tip, c.resultMessage())
	}
}
