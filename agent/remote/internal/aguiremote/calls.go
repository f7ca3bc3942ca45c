package aguiremote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

var errCallTooLarge = &agent.Failure{Message: fmt.Sprintf("The remote agent made a call with over %d KiB of arguments.", agent.MaxInputBytes>>10)}

// calls are those of a turn.
type calls struct {
	byID map[string]*call // the latest with each id
	open []*call          // those without a result, oldest first
}

type call struct {
	id, name  string
	note      agui.Note // its start, until it is shown
	arguments []byte
	answer    *piece.Answer // of its latest gate

	whole, shown, finished bool
	inherited              bool // from an earlier run
}

// load takes up the calls of the turn's earlier runs.
func (cs *calls) load(turn *piece.Turn) {
	cs.byID = map[string]*call{}
	for _, p := range turn.Pieces {
		if p.Kind != piece.Called {
			continue
		}
		c := &call{id: p.Call.ID, name: p.Call.Name, whole: true, shown: true, inherited: true, finished: p.Call.Result != nil}
		if cs.byID[c.id] = c; !c.finished {
			c.arguments, cs.open = p.Call.Input, append(cs.open, c)
		}
		if p.Call.Gate != nil {
			c.answer = p.Call.Gate.Answer
		}
	}
}

func (cs *calls) close(c *call) {
	c.finished, c.arguments = true, nil
	cs.open = slices.DeleteFunc(cs.open, func(open *call) bool { return open == c })
}

// collect gathers a call until its arguments are whole.
func (r *reader) collect(e *agui.Event) error {
	c := r.calls.byID[e.CallID]
	if e.Type == agui.CallStart && (c == nil || c.finished) {
		if len(r.calls.open) == agent.MaxOpenCalls {
			return agent.ErrTooManyCalls
		}
		if err := r.nextStep(); err != nil {
			return err
		}
		c = &call{id: e.CallID, name: e.CallName}
		c.note.Event = agui.Event{Type: e.Type, CallID: e.CallID, CallName: e.CallName, Parent: e.Parent, Subagent: e.Subagent}
		r.calls.byID[c.id], r.calls.open = c, append(r.calls.open, c)
	}
	if c == nil || c.shown { // LangGraph tells a call again when it goes on after an interrupt.
		return nil
	}
	if e.Type == agui.CallArgs {
		if c.arguments = append(c.arguments, e.Text...); len(c.arguments) > agent.MaxInputBytes {
			return errCallTooLarge
		}
	}
	c.note.Metadata, c.whole = mergeInto(c.note.Metadata, e.Metadata), e.Type == agui.CallEnd
	return r.showCalls(false)
}

// showCalls adds calls to the turn in the order in which they began, as far as they are whole, or else all.
func (r *reader) showCalls(all bool) error {
	for _, c := range r.calls.open {
		if !c.whole && !all {
			break
		}
		if err := r.show(c, ""); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) show(c *call, summary string) error {
	if c.shown {
		return nil
	}
	c.shown, c.whole = true, true
	var compact bytes.Buffer
	if json.Compact(&compact, c.arguments) != nil || !bytes.Equal(compact.Bytes(), c.arguments) {
		c.note.Arguments = new(string(c.arguments))
	}
	if err := r.store(c.note); err != nil {
		return err
	}
	// A call whose input is too large fails the turn, since a person could not see what they approve.
	return r.turn.Show(agent.ToolCall{ID: c.id, Name: c.name, Summary: summary, Input: c.arguments})
}

func (r *reader) finish(e *agui.Event) error {
	note := agui.Note{Event: agui.Event{Type: e.Type, MessageID: e.MessageID, CallID: e.CallID, Content: e.Content, Subagent: e.Subagent, Metadata: e.Metadata}}
	c := r.calls.byID[e.CallID]
	switch {
	case c == nil:
		return r.store(note)
	case c.finished: // The remote repeats what the client's tool gave.
		return nil
	}
	err := r.show(c, "")
	r.calls.close(c)
	r.stepIsOver = true
	result := agent.Result{Text: agui.TextOf(e.Content), IsError: c.isDenied()}
	return errors.Join(err, finishWith(r.turn, result, note), r.showCalls(false))
}

// finishWith stores a result with its note, which keeps its content only if the result would not.
func finishWith(turn turns.RemoteTurn, result agent.Result, note agui.Note) error {
	if fits, _ := event.Fit(result.Text, agent.MaxResultBytes); note.Content[0] == '"' && fits == result.Text {
		note.Content = nil
	}
	extra, err := extraOf(note)
	if err != nil {
		return err
	}
	return turn.FinishWith(note.CallID, result, extra)
}

func (c *call) isDenied() bool { return c.answer != nil && !c.answer.Approved() }

// finishDenied closes the denied calls for which the remote has sent no result.
func (r *reader) finishDenied() {
	for _, c := range slices.Clone(r.calls.open) {
		if c.isDenied() {
			r.calls.close(c)
			_ = finishAs(r.turn, c.id, turns.Denied(c.answer.Reason), nil) // The turn's end closes what this does not.
		}
	}
}

// finishAs stores a result that is not the remote's. Its content is its text, unless parts are given.
func finishAs(turn turns.RemoteTurn, callID string, result agent.Result, parts json.RawMessage) error {
	note := agui.Note{Event: agui.Event{Type: agui.CallResult, MessageID: agui.ResultID(callID), CallID: callID, Content: parts}}
	if parts == nil {
		note.Content = agui.Quote(result.Text)
	}
	if result.IsError {
		note.Error = result.Text
	}
	return finishWith(turn, result, note)
}

// Settle finishes a client tool's call, and one that was made up for an interrupt.
func (Dialect) Settle(turn turns.RemoteTurn, gate *piece.Gate) error {
	answer, id := gate.Answer, gate.Call.ID
	switch asked := agui.AskedOf(gate.Extra); {
	case asked != nil && !asked.MadeUp:
		return nil
	case asked != nil && answer.Approved():
		turn.Finish(id, agent.Result{Text: string(payloadOf(asked, answer))})
		return nil
	case answer.Action != event.ActionResult:
		return finishAs(turn, id, turns.Denied(answer.Reason), nil)
	case agui.AreParts(answer.Payload) && string(answer.Payload) != "[]":
		return finishAs(turn, id, agent.Result{Text: agui.TextOf(answer.Payload), IsError: answer.IsError}, answer.Payload)
	}
	return finishAs(turn, id, agent.Result{Text: answer.Text, IsError: answer.IsError}, nil)
}
