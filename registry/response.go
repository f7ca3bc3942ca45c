package registry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/rules"
	"github.com/turnlog/turnlog/journal/event"
)

// actions are those that each kind of gate takes.
var actions = map[string][]string{
	event.PermissionGate: {event.ActionApprove, event.ActionApproveAlways, event.ActionDeny},
	event.AskUserGate:    {event.ActionAnswer},
	event.ClientToolGate: {event.ActionResult, event.ActionDeny},
}

// accept checks a response against the gate, and returns the fields of its GateResolved.
func (g *gate) accept(response event.GateResponse) (event.Event, error) {
	resolution := event.Event{Reason: event.ReasonAnswered, Action: response.Action}
	if !slices.Contains(actions[g.Kind], response.Action) {
		for _, others := range actions {
			if slices.Contains(others, response.Action) {
				return resolution, GateError{Kind: GateKindMismatch}
			}
		}
		return resolution, GateError{Kind: GateActionInvalid}
	}

	sound := true
	switch values := response.Values; response.Action {
	case event.ActionDeny:
		reason, _ := values["reason"].(string) // A denial is never refused for its values.
		resolution.Detail = cut(strings.TrimSpace(reason), maxPromptBytes)
	case event.ActionApproveAlways:
		if pattern, given := values[commandField]; given { // One that cannot be kept must not approve the whole tool.
			resolution.Command, _ = pattern.(string)
			sound = g.Command != "" && rules.Rule{Command: resolution.Command, Policy: rules.Allow}.Check() == nil
		} else {
			sound = !hasMisnamedPattern(values)
		}
	case event.ActionAnswer:
		resolution.Answer, _ = values[answerField].(string)
		resolution.Audit = &event.Audit{Kind: "ask_user", Data: map[string]any{"answer_preview": fmt.Sprintf("%.80s", resolution.Answer)}}
		sound = g.allows(resolution.Answer)
	case event.ActionResult:
		resolution.Answer, resolution.IsError, sound = clientOutput(values)
		if _, isText := values["output"].(string); !isText {
			resolution.Payload = payloadOf(values["output"])
		}
	}
	if payload, given := response.Values[payloadField]; given && g.Kind == event.PermissionGate {
		resolution.Payload = payloadOf(payload)
		sound = sound && (resolution.Payload != nil || response.Action == event.ActionDeny)
	}
	if !sound {
		return resolution, GateError{Kind: GateActionInvalid}
	}
	return resolution, nil
}

// hasMisnamedPattern reports whether an "always" for the whole tool was surely meant for a pattern.
func hasMisnamedPattern(values map[string]any) bool {
	for key := range values {
		if strings.EqualFold(key, commandField) || strings.EqualFold(key, "pattern") {
			return true
		}
	}
	return false
}

// payloadOf is a value's JSON, or nil if that is too large to keep.
func payloadOf(value any) json.RawMessage {
	data, err := event.Marshal(value)
	if err != nil || len(data) > agent.MaxResultBytes || depth(data) > maxInputDepth {
		return nil
	}
	return compact(data)
}

func (g *gate) allows(answer string) bool {
	if schema := g.Prompt.Schema; schema != nil && len(schema.Fields) > 0 && len(schema.Fields[0].Options) > 0 {
		return slices.ContainsFunc(schema.Fields[0].Options, func(o event.GateOption) bool { return o.Value == answer })
	}
	return strings.TrimSpace(answer) != ""
}

// clientOutput reads a client tool's result. An output that is not text becomes its JSON.
func clientOutput(values map[string]any) (text string, isError, sound bool) {
	output, given := values["output"]
	text, isText := output.(string)
	if !isText {
		encoded, err := event.Marshal(output)
		text, given = string(encoded), given && err == nil
	}
	isError, isBool := values["is_error"].(bool)
	return cut(text, agent.MaxResultBytes), isError, given && (isBool || values["is_error"] == nil)
}
