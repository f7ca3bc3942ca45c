package aguiremote

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/remote/internal/dialect"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// madeUpTool is the name of a call that only holds the gate of an interrupt.
const madeUpTool = "interrupt"

// maxGateIDBytes is the longest id that a gate takes from a remote.
const maxGateIDBytes = 256

// questions returns what a finished run waits for: its interrupts, and the calls that the client is to run.
func (r *reader) questions() (questions []turns.Question, err error) {
	interrupts := r.outcome.Interrupts
	if len(interrupts) == 0 {
		interrupts = r.announced
	}
	if r.outcome.Type == agui.Interrupted && len(interrupts) == 0 || slices.ContainsFunc(interrupts, func(i agui.Interrupt) bool { return i.ID == "" }) {
		return nil, fmt.Errorf("%w: a run that is interrupted needs interrupts with ids", dialect.ErrUnreadable)
	}
	free := slices.Clone(r.calls.open) // the calls that no gate holds yet
	for _, interrupt := range interrupts {
		asked := agui.Asked{Interrupt: interrupt}
		held := decidedCalls(interrupt, free)
		if asked.Decision = held != nil; held == nil {
			c := callOf(interrupt, free)
			if asked.MadeUp = c == nil; c == nil {
				if c, err = r.makeUpCall(interrupt); err != nil {
					return nil, err
				}
			}
			held = []*call{c}
		}
		extra, err := extraOf(asked)
		if err != nil {
			return nil, err
		}
		for _, c := range held {
			questions = append(questions, turns.Question{CallID: c.id, Kind: event.PermissionGate, ID: gateID(asked), Extra: extra})
		}
		free = slices.DeleteFunc(free, func(c *call) bool { return slices.Contains(held, c) })
	}
	for _, c := range free {
		// A run that says no more leaves the client each of its own calls that has no result.
		isLeft := len(interrupts) == 0 && len(r.outcome.Pending) == 0 && !c.inherited
		if isLeft || r.isClientTool(c) || slices.Contains(r.outcome.Pending, c.id) {
			questions = append(questions, turns.Question{CallID: c.id, Kind: event.ClientToolGate})
		}
	}
	return questions, nil
}

func (r *reader) isClientTool(c *call) bool {
	return slices.ContainsFunc(r.clientTools, func(tool event.ClientTool) bool { return tool.Name == c.name })
}

// callOf returns the call that an interrupt names. It is nil if there is none, as an approval is never put on a call by a guess.
func callOf(interrupt agui.Interrupt, free []*call) *call {
	if i := slices.IndexFunc(free, func(c *call) bool { return c.id == interrupt.CallID }); i >= 0 {
		return free[i]
	}
	return nil
}

// makeUpCall adds a call whose input is what the interrupt asks.
func (r *reader) makeUpCall(interrupt agui.Interrupt) (*call, error) {
	if len(r.calls.open) == agent.MaxOpenCalls {
		return nil, agent.ErrTooManyCalls
	}
	c := &call{id: madeUpTool + "-" + uuid.NewString(), name: madeUpTool}
	c.note = agui.Note{Event: agui.Event{Type: agui.CallStart, CallID: c.id, CallName: c.name}, MadeUp: true}
	input := agui.Object{"reason": agui.Quote(interrupt.Reason)}
	if value := valueOf(interrupt); agui.Given(value) {
		input = agui.Object{"value": value}
	} else if interrupt.Metadata != nil {
		input["metadata"], _ = event.Marshal(interrupt.Metadata)
	}
	c.arguments, _ = event.Marshal(input) // Its values have been decoded, so they are valid.
	r.calls.open = append(r.calls.open, c)
	return c, r.show(c, interrupt.Message)
}

// gateID keeps the id of a plain approval. Others may come again within a turn, where an old answer must not fit them.
func gateID(asked agui.Asked) string {
	switch {
	case asked.Decision:
		return ""
	case asked.Reason != agui.ReasonToolCall:
		return agui.FreeForm + uuid.NewString()
	case asked.MadeUp || len(asked.ID) > maxGateIDBytes || strings.HasPrefix(asked.ID, agui.FreeForm):
		return ""
	}
	return asked.ID
}

// resumeOf answers a run's interrupts, by a request's resume or else by a command in its forwardedProps.
func resumeOf(gates []*piece.Gate) (entries []agui.Resume, command json.RawMessage) {
	decisions := map[string][]decision{}
	allLangGraph := true
	for _, gate := range gates {
		asked := agui.AskedOf(gate.Extra)
		if asked == nil {
			continue
		}
		allLangGraph = allLangGraph && valueOf(asked.Interrupt) != nil
		entry := agui.Resume{InterruptID: asked.ID, Status: agui.Resolved, Payload: payloadOf(asked, gate.Answer)}
		if asked.Decision { // The gates of one interrupt follow each other.
			if decisions[asked.ID] = append(decisions[asked.ID], decisionOf(gate.Answer)); len(decisions[asked.ID]) > 1 {
				entries = entries[:len(entries)-1]
			}
			entry.Payload, _ = event.Marshal(map[string]any{"decisions": decisions[asked.ID]})
		}
		entries = append(entries, entry)
	}
	if allLangGraph && len(entries) > 1 {
		return nil, resumeCommand(entries)
	}
	return entries, nil
}

// payloadOf is what the remote is told of an answer. A denial's own payload is not
// passed on, unless it is false: who may only deny could otherwise approve by it.
func payloadOf(asked *agui.Asked, answer *piece.Answer) json.RawMessage {
	switch approved := answer.Approved(); {
	case agui.Given(answer.Payload) && (approved || string(answer.Payload) == "false") && (asked.Reason != agui.ReasonToolCall || answer.Payload[0] == '{'):
		return answer.Payload
	case jsonscan.Unquote(asked.Schema["type"]) == "boolean":
		return fmt.Append(nil, approved)
	case answer.Reason != "":
		return fmt.Appendf(nil, `{"approved":%t,"reason":%s}`, approved, agui.Quote(answer.Reason))
	default:
		return fmt.Appendf(nil, `{"approved":%t}`, approved)
	}
}
