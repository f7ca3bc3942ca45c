package agui

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// A client takes a second call with an id for the first, but agents use their ids again. So the id of a call
// that no AG-UI agent has named ends in a tag: tagMark, the start of the turn's id, and the call's number in the turn.
const (
	tagMark      = "~"
	tagTurnBytes = 8
	resultSuffix = "~result"
)

// AgentsCallID returns a call's id without its tag.
func AgentsCallID(told string) string {
	i := strings.LastIndex(told, tagMark)
	if tag := told[i+1:]; i < 0 || len(tag) <= tagTurnBytes || strings.Trim(tag, "0123456789abcdef") != "" {
		return told
	}
	return told[:i]
}

// ResultID returns the id of a result that its agent did not name.
func ResultID(callID string) string { return callID + resultSuffix }

// IsResultID reports whether a tool message is one that Turnlog told, and so no client's answer.
func IsResultID(id string) bool { return strings.HasSuffix(id, resultSuffix) }

// calls is what a [Teller] knows of a turn's tool calls.
type calls struct {
	next    *Note       // about the call that comes next
	waiting []*toldCall // those whose results are untold, oldest first
	used    map[string]bool
}

type toldCall struct {
	*piece.Call
	id, parent string
	finished   bool
}

func (t *Teller) tellCall(call *piece.Call) {
	n := t.calls.next
	if t.calls.next = nil; n == nil || n.CallID != call.ID {
		n = nil
	} else if n.MadeUp {
		return
	}
	id := call.ID
	if n == nil || t.calls.used[id] && t.forRemote == nil {
		id += tagMark + t.turn[:min(len(t.turn), tagTurnBytes)] + strconv.Itoa(len(t.calls.used))
	}
	if t.calls.used == nil {
		t.calls.used = map[string]bool{}
	}
	t.calls.used[id] = true
	if n == nil {
		t.leaveFor(&t.text)
		if t.text.start.MessageID == "" {
			t.text.start.MessageID = t.newID()
		}
		n = &Note{Event: Event{Parent: t.text.start.MessageID}}
	}
	t.calls.waiting = append(t.calls.waiting, &toldCall{Call: call, id: id, parent: cmp.Or(n.Parent, id)})

	t.emit(Event{Type: CallStart, CallID: id, CallName: cmp.Or(call.Name, "tool"), Parent: n.Parent, Subagent: n.Subagent, Metadata: n.Metadata})
	if arguments := *cmp.Or(n.Arguments, new(string(call.Input))); arguments != "" {
		t.emit(Event{Type: CallArgs, CallID: id, Text: arguments})
	}
	t.emit(Event{Type: CallEnd, CallID: id})
	if n.Encrypted != "" {
		t.emit(Event{Type: EncryptedValue, Subtype: OfCall, EntityID: id, Encrypted: n.Encrypted})
	}
}

func (c *calls) find(call *piece.Call) int {
	return slices.IndexFunc(c.waiting, func(told *toldCall) bool { return told.Call == call })
}

// finishCall tells a result that has a note at once, since it has that place in every telling.
func (t *Teller) finishCall(call *piece.Call, n *Note) {
	i := t.calls.find(call)
	if i < 0 || call.Result == nil {
		return
	}
	told := t.calls.waiting[i]
	if told.finished = true; n != nil && n.Type == CallResult {
		t.calls.waiting = slices.Delete(t.calls.waiting, i, i+1)
		t.tellResult(told, n)
	}
	t.releaseResults(false)
}

// releaseResults tells the results of one message in the order of its calls. The journal does not
// say which finished first, and a client keeps them as they come. With all, none waits for another.
func (t *Teller) releaseResults(all bool) {
	var held []string // the messages with an unfinished call so far
	t.calls.waiting = slices.DeleteFunc(t.calls.waiting, func(told *toldCall) bool {
		if !told.finished || !all && slices.Contains(held, told.parent) {
			held = append(held, told.parent)
			return false
		}
		t.tellResult(told, &Note{Event: Event{MessageID: ResultID(told.id)}})
		return true
	})
}

func (t *Teller) tellResult(told *toldCall, n *Note) {
	result := Event{Type: CallResult, MessageID: n.MessageID, CallID: told.id, Role: RoleTool, Content: n.Content, Subagent: n.Subagent, Metadata: n.Metadata}
	if result.MessageID == ResultID(told.ID) {
		result.MessageID = ResultID(told.id)
	}
	if result.Content == nil {
		result.Content = Quote(told.Result.Text)
	}
	if t.emit(result); t.forRemote != nil && n.Error != "" { // No event can carry it.
		t.forRemote.Find(result.MessageID).Error = n.Error
	}
}

// approvalSchema describes the payload that answers a permission gate.
var approvalSchema = Object{
	"type": Quote("object"), "required": json.RawMessage(`["approved"]`),
	"properties": json.RawMessage(`{"approved":{"type":"boolean"},"reason":{"type":"string"}}`),
}

// Outcome is that of a run which ends at open gates. A client tool's gate is no interrupt: the client
// is to run the call, which it is told once no interrupt is left.
func (t *Teller) Outcome(gates []*piece.Gate) *Outcome {
	outcome := Outcome{Type: Success}
	for _, gate := range gates {
		var callID string
		if i := t.calls.find(gate.Call); i >= 0 {
			callID = t.calls.waiting[i].id
		}
		if gate.Kind != event.ClientToolGate {
			outcome.Interrupts = append(outcome.Interrupts, interruptOf(gate, callID))
		} else if callID != "" {
			outcome.Pending = append(outcome.Pending, callID)
		}
	}
	if outcome.Interrupts != nil {
		outcome.Type, outcome.Pending = Interrupted, nil
	}
	return &outcome
}

func interruptOf(gate *piece.Gate, callID string) Interrupt {
	interrupt := Interrupt{Reason: ReasonToolCall, Message: gate.Prompt.Body, Schema: approvalSchema}
	if asked := AskedOf(gate.Extra); asked != nil && !asked.Decision {
		interrupt = asked.Interrupt
	} else if gate.Kind == event.AskUserGate {
		interrupt.Reason, interrupt.Schema = "input_required", Object{"type": Quote("string")}
		if schema := gate.Prompt.Schema; schema != nil && len(schema.Fields) > 0 && len(schema.Fields[0].Options) > 0 {
			var choices []string
			for _, option := range schema.Fields[0].Options {
				choices = append(choices, option.Value)
			}
			interrupt.Schema["enum"], _ = event.Marshal(choices)
		}
	}
	interrupt.ID, interrupt.CallID = gate.ID, callID
	return interrupt
}
