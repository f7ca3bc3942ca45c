package transcript

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// Call is a tool call, with what held it up and what came of it.
type Call struct {
	ID    string // the agent's own, which it may use again once the call has finished
	Name  string
	Input json.RawMessage

	Execution uuid.UUID // unique; a running step does not have it until the call starts
	Summary   string    // one line about the call, which only a running step has
	Gates     []*Gate   // oldest first
	Result    *Result   // nil until it has finished
}

// Result is what a call gave. In a running step it is only the start of that.
type Result struct {
	Blocks  []event.Block
	IsError bool
}

// Text is the result's text.
func (r *Result) Text() string { return event.TextOf(r.Blocks) }

// Gate is a question to a person about a call.
type Gate struct {
	Asked  event.Gate      // only its ID, if the builder began after it had opened
	Input  json.RawMessage // of its call
	Answer *Answer         // nil while it is open
	InStep bool            // a stored step has it, in one of its calls
}

// AnswerKind is the way in which a gate was closed.
type AnswerKind string

// The kinds of answer.
const (
	Given      AnswerKind = "given"      // by a person
	TimedOut   AnswerKind = "timed_out"  // the server took the Action, because nobody answered in time
	Unanswered AnswerKind = "unanswered" // the turn or the agent stopped waiting
)

// Answer is how a gate was closed.
type Answer struct {
	Kind   AnswerKind
	Action string // empty if Unanswered
	Text   string // the answer to a question, or else the Action; if Unanswered, the [event.Reason]
	Reason string // for a denial, if one was given
	By     string // who gave it, if the server knows its callers
}

func answerOf(resolved *event.Event) *Answer {
	source := cmp.Or(resolved.Source, &event.Source{})
	answer := &Answer{Kind: Given, Action: resolved.Action, Text: resolved.Action, By: source.Name}
	switch resolved.Action {
	case event.ActionDeny:
		answer.Reason = resolved.Detail
	case event.ActionResult: // The output is the call's Result.
	default:
		answer.Text = cmp.Or(resolved.Answer, resolved.Action)
	}
	switch {
	case answer.Text == "":
		answer.Kind, answer.Text = Unanswered, string(resolved.Reason)
	case source.Kind == "policy":
		answer.Kind = TimedOut
	}
	return answer
}

func (s *Step) addCall(call *Call) *Call {
	s.Parts = append(s.Parts, Part{Call: call})
	return call
}

// findCall returns the step's first call that matches, or nil.
func (s *Step) findCall(matches func(*Call) bool) *Call {
	if i := slices.IndexFunc(s.Parts, func(p Part) bool { return p.Call != nil && matches(p.Call) }); i >= 0 {
		return s.Parts[i].Call
	}
	return nil
}

// storedStep gives each result to the first call of its id that has none yet.
func storedStep(done *event.Event) *Step {
	step := &Step{ID: done.StepID, Messages: done.Messages}
	waiting := map[string][]*Call{}
	for _, m := range done.Messages {
		if m.Role != event.RoleTool {
			for _, b := range m.Blocks {
				if b.Type == event.ToolUseBlock {
					waiting[b.ID] = append(waiting[b.ID], step.addCall(&Call{ID: b.ID, Name: b.Name, Input: b.Input}))
				} else {
					step.Parts = append(step.Parts, Part{Block: b})
				}
			}
			continue
		}
		calls := waiting[m.ToolUseID]
		if len(calls) == 0 { // Only an import can bring a result without a call.
			calls = []*Call{step.addCall(&Call{ID: m.ToolUseID})}
		}
		calls[0].Execution, calls[0].Result = m.ToolExecutionID, &Result{m.Blocks, m.IsError}
		waiting[m.ToolUseID] = calls[1:]
	}
	return step
}
