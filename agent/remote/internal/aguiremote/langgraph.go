package aguiremote

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// interruptEvent is the custom event by which ag-ui-langgraph tells an interrupt. By default, its run then finishes with no outcome.
const interruptEvent = "on_interrupt"

// announce notes the interrupt that ag-ui-langgraph would put in an outcome for this event.
func (r *reader) announce(e *agui.Event) error {
	if len(r.announced) == agent.MaxOpenCalls {
		return agent.ErrTooManyCalls
	}
	value := e.Value // what the graph gave to interrupt(), which comes as JSON inside a string
	if inside := []byte(jsonscan.Unquote(value)); json.Valid(inside) {
		value = inside
	} else if value == nil {
		value = json.RawMessage("null")
	}
	text := func(key string) string { return jsonscan.Unquote(jsonscan.Get(value, key)) }
	interrupt := agui.Interrupt{
		ID:      cmp.Or(jsonscan.Unquote(jsonscan.Get(r.data, "rawEvent", "id")), uuid.NewString()),
		Reason:  cmp.Or(text("reason"), "langgraph:interrupt"),
		Message: cmp.Or(text("message"), jsonscan.Unquote(value)),
		CallID:  cmp.Or(text("toolCallId"), text("tool_call_id")),
	}
	for _, key := range []string{"response_schema", "responseSchema"} {
		_ = json.Unmarshal(jsonscan.Get(value, key), &interrupt.Schema)
	}
	raw, err := event.Marshal(agui.Object{"raw": value})
	interrupt.Metadata = agui.Object{"langgraph": raw}
	r.announced = append(r.announced, interrupt)
	return err
}

// valueOf returns what a graph gave to interrupt(), or nil if the interrupt is not LangGraph's.
func valueOf(interrupt agui.Interrupt) json.RawMessage {
	return jsonscan.Get(interrupt.Metadata["langgraph"], "raw")
}

// resumeCommand answers several interrupts. LangGraph wants a map by their ids, and ag-ui-langgraph makes none of a resume.
func resumeCommand(entries []agui.Resume) json.RawMessage {
	byID := agui.Object{}
	for _, entry := range entries {
		byID[entry.InterruptID] = entry.Payload
	}
	command, _ := event.Marshal(map[string]any{"resume": byID}) // The payloads have been decoded, so they are valid.
	return command
}

// dropResume takes such a command out of a client's forwardedProps, where it would approve with no gate.
// ag-ui-langgraph puts their keys in lower case.
func dropResume(forwarded agui.Object) {
	for key, value := range forwarded {
		var command agui.Object
		if strings.EqualFold(key, "command") && json.Unmarshal(value, &command) == nil {
			delete(command, "resume")
			forwarded[key], _ = event.Marshal(command) // It has been decoded, so it is valid.
		}
	}
}

// decidedCalls returns the calls that an interrupt of LangChain's HumanInTheLoopMiddleware asks about,
// in its order. It names them by their tools and arguments. It is nil unless each is among the free ones.
func decidedCalls(interrupt agui.Interrupt, free []*call) (held []*call) {
	for request := range jsonscan.Items(jsonscan.Get(valueOf(interrupt), "action_requests")) {
		i := slices.IndexFunc(free, func(c *call) bool {
			return !slices.Contains(held, c) && c.name == jsonscan.Unquote(jsonscan.Get(request, "name")) &&
				sameJSON(c.input(), jsonscan.Get(request, "args"))
		})
		if i < 0 {
			return nil
		}
		held = append(held, free[i])
	}
	return held
}

func (c *call) input() json.RawMessage {
	if len(c.arguments) == 0 {
		return json.RawMessage("{}")
	}
	return c.arguments
}

// decision is an answer as that middleware takes it.
type decision struct {
	Type    string `json:"type"`
	Message string `json:"message,omitzero"`
}

func decisionOf(answer *piece.Answer) decision {
	if answer.Approved() {
		return decision{Type: "approve"}
	}
	return decision{Type: "reject", Message: answer.Reason}
}
