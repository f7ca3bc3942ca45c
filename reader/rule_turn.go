package reader

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

func init() {
	define(rule{isInput: true, check: checkStart, decode: decodeStart, apply: takeInput, note: noteStart}, event.TurnStarted)
	define(rule{inTurn: true, note: noteMark}, event.TurnHeld, event.TurnDelivered, event.TurnParked, event.AnswersHeld)
	define(rule{inTurn: true}, event.ContextTrimmed, event.ContextLost, event.FieldsSaved)
	define(rule{inTurn: true, note: noteOutput}, event.StepSaved)
	define(rule{inTurn: true, check: checkStep, note: noteOutput}, event.StepDone)
	define(rule{inTurn: true, check: checkEnd, decode: decodeEnd, apply: spend, note: noteEnd}, event.TurnDone, event.TurnFailed, event.TurnInterrupted)
}

func checkStart(m *Machine, e *event.Event) string {
	isFollowUp := e.Cause.CommandID == uuid.Nil && e.Message != nil && e.Message.Role == event.RoleUser && e.Blocks() != nil && len(e.Blocks()) == 0
	return cmp.Or(
		unless(isInput(e) || isFollowUp, inputDemand),
		unless(m.OpenTurn == 0 && e.TurnID != uuid.Nil && e.TurnIndex == m.Turns+1,
			"a turn starts after the last one's end, with a turn_id and the next turn_index"))
}

// decodeStart reads nothing for most turns, and of the first no more text than its title takes.
func decodeStart(s *State, data []byte) (*event.Event, error) {
	if s.Title != "" && len(s.Queue) == 0 {
		return nil, nil
	}
	e, err := decodeFields(data)
	if s.Title == "" && e.Message == nil {
		e.Message = &event.Message{Blocks: []event.Block{event.Text(textForTitle(jsonscan.Get(data, "message", "blocks")))}}
	}
	return e, err
}

func takeInput(s *State, seq uint64, e *event.Event) error {
	if s.Title == "" {
		s.Title = titleOf(event.TextOf(e.Blocks()))
	}
	return dequeue(s, seq, e)
}

func noteStart(s *State, seq uint64, _ event.Type) {
	s.OpenTurn, s.Turns = seq, s.Turns+1
	s.revise(func(r *revisions) { r.turnSettings = r.settings })
}

func noteMark(s *State, _ uint64, t event.Type) { s.mark, s.WaitsForProcess = t, false }

// noteOutput also ends a hold, since an agent that answers has its input, whether or not it said so.
func noteOutput(s *State, seq uint64, t event.Type) {
	if s.Held() {
		s.mark = event.TurnDelivered
	}
	if t == event.StepDone {
		s.LastStep = seq
	}
}

func checkStep(_ *Machine, e *event.Event) string {
	return unless(isStep(e.Messages), "StepDone needs an assistant message, and then one result for each of its tool calls")
}

// isStep holds a step to what models demand of a history: each call is followed by its one result.
func isStep(messages []event.Message) bool {
	if len(messages) == 0 || messages[0].Role != event.RoleAssistant || len(messages[0].Blocks) == 0 {
		return false
	}
	calls := slices.DeleteFunc(slices.Clone(messages[0].Blocks), func(b event.Block) bool { return b.Type != event.ToolUseBlock })
	return slices.EqualFunc(calls, messages[1:], func(call event.Block, result event.Message) bool {
		return result.Role == event.RoleTool && result.ToolUseID == call.ID && result.Blocks != nil
	})
}

func checkEnd(m *Machine, e *event.Event) string {
	return cmp.Or(
		unless(len(m.Gates) == 0, "a turn's gates must be resolved before its end"),
		unless(e.Type != event.TurnDone || e.Message != nil, "TurnDone needs message"),
		unless(e.Type != event.TurnFailed || e.Err != nil, "TurnFailed needs err"))
}

func noteEnd(s *State, seq uint64, t event.Type) {
	s.OpenTurn, s.Gates, s.WaitsForProcess = 0, nil, false
	s.revise(func(r *revisions) { r.turnSettings = settingsAt{} })
	s.LastTurn, s.mark = seq, t
}
