package registry

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/feed"
)

// toolCalls takes the open step's calls from made to finished.
// Its exported methods take the session's lock, and the others need it held.
type toolCalls struct {
	turn *turn
	out  *output
}

func (tc *toolCalls) Call(made agent.ToolCall) error {
	next := newCall(made)
	return tc.turn.do(func() error { return tc.putCall(next) })
}

func newCall(made agent.ToolCall) savedCall {
	return savedCall{
		Execution: uuid.New(), ID: made.ID, Name: cut(made.Name, maxNameBytes),
		Summary: cut(cmp.Or(made.Summary, made.Name), maxPromptBytes), Input: compact(made.Input),
	}
}

// omittedInput starts the note that stands in for an input.
const omittedInput = `{"omitted":"an input of `

func isOmitted(input []byte) bool { return bytes.HasPrefix(input, []byte(omittedInput)) }

func (tc *toolCalls) putCall(next savedCall) error {
	others, room := 0, maxCarriedBytes
	for _, c := range tc.out.step.unfinished() {
		if c.ID != next.ID {
			others, room = others+1, room-c.size()
		}
	}
	var omitted error
	if len(next.Input) > agent.MaxInputBytes || sizeOfCall(&next) > room || depth(next.Input) > maxInputDepth {
		omitted = agent.ErrInputTooLarge
		next.Input = fmt.Appendf(nil, omittedInput+`%d bytes is too large to keep"}`, len(next.Input))
	}
	if others >= agent.MaxOpenCalls || sizeOfCall(&next) > room {
		return agent.ErrTooManyCalls
	}
	if err := tc.out.makeRoom(sizeOfCall(&next)); err != nil {
		return err
	}

	if c, err := tc.out.step.find(next.ID); err != nil {
		tc.out.step.addCall(&call{savedCall: next, changed: true})
		if !next.Shown {
			tc.out.live().Begun(tc.turn.session.tip, next.Execution, next.ID, next.Name)
		}
	} else {
		next.Execution, next.Started, next.Gated, next.Spent = c.Execution, c.Started, c.Gated, c.Spent
		tc.out.step.size += sizeOfCall(&next) - c.size()
		c.changed, c.inputSaved = true, c.inputSaved && bytes.Equal(c.Input, next.Input)
		c.savedCall = next
	}
	tc.out.saveSoon()
	return omitted
}

func (tc *toolCalls) Calls() (calls []agent.CallState) {
	_ = tc.turn.do(func() error {
		for _, p := range tc.out.step.parts {
			if c := p.call; c != nil {
				made := agent.ToolCall{ID: c.ID, Name: c.Name, Summary: c.Summary, Input: c.Input}
				calls = append(calls, agent.CallState{ToolCall: made, Started: c.Started, Finished: c.Result != nil})
			}
		}
		return nil
	})
	return calls
}

// withCall is do for an unfinished call of a turn that has not been told to stop.
func (tc *toolCalls) withCall(id string, fn func(*call) error) error {
	return tc.turn.do(func() error {
		c, err := tc.out.step.find(id)
		if err = cmp.Or(tc.turn.ctx.Err(), err); err != nil {
			return err
		}
		return fn(c)
	})
}

func (tc *toolCalls) Start(callID string) error {
	return tc.withCall(callID, func(c *call) error {
		if c.Started {
			return agent.ErrAlreadyStarted
		}
		c.Started, c.changed = true, true
		if err := tc.out.store(); err != nil {
			c.Started = false
			return err
		}
		tc.announce(c)
		return nil
	})
}

func (tc *toolCalls) Finish(callID string, result agent.Result) {
	result.Text = cut(result.Text, agent.MaxResultBytes)
	_ = tc.turn.do(func() error {
		if err := tc.out.makeRoom(encodedSize(result.Text)); err != nil {
			return err
		}
		c, err := tc.out.step.find(callID)
		if err == nil {
			tc.finish(c, result)
			tc.out.saveSoon()
		}
		return err
	})
}

func (tc *toolCalls) finish(c *call, result agent.Result) {
	c.Result, c.changed = new(savedResult(result)), true
	tc.out.step.size += encodedSize(result.Text)
	tc.announce(c)
}

// announce tells subscribers how far a call has come. It is first called when the
// call is gated, started or finished, because until then agents revise its input.
// A call that never ran is still told as started, so that clients can pair its frames.
func (tc *toolCalls) announce(c *call) {
	live, tip := tc.out.live(), tc.turn.session.tip
	tc.tellUse(c)
	if c.told < toldStarted && (c.Started || c.Result != nil) {
		live.Started(tip, c.Execution, c.Block(), c.Summary)
		c.told = toldStarted
	}
	if c.Result != nil {
		live.Completed(tip, c.ResultMessage())
	}
}

func (tc *toolCalls) tellUse(c *call) {
	if c.told < toldUse {
		tc.out.live().Use(tc.turn.session.tip, c.Execution, c.Block())
		c.told = toldUse
	}
}

// redraw tells subscribers about a step that begins with content.
func (tc *toolCalls) redraw() {
	calls := map[uuid.UUID]*call{}
	content := tc.out.step.soFar(func(c *call) bool { calls[c.Execution] = c; return true })
	for part := range feed.InOrder(content) {
		switch tip := tc.turn.session.tip; {
		case part.Extra != nil:
			tc.out.live().Extra(tip, part.Extra, false)
		case part.Result == nil:
			tc.out.live().Block(tip, part.Block)
		case !tc.turn.gates.shows(calls[part.Result.ToolExecutionID]):
			tc.out.live().Begun(tip, part.Result.ToolExecutionID, part.Block.ID, part.Block.Name)
		case part.Finished || part.Result.Role == "":
			tc.announce(calls[part.Result.ToolExecutionID])
		default:
			tc.tellUse(calls[part.Result.ToolExecutionID])
		}
	}
}

// cutOff gives each unfinished call the result that says how far it came.
func (tc *toolCalls) cutOff() {
	for _, c := range tc.out.step.unfinished() {
		tc.finish(c, c.cutOffResult())
	}
}
