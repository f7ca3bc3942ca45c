package registry

import (
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// maxImportedGrants bounds the tools that are approved for good, which every snapshot of the session lists.
const maxImportedGrants = 1024

// story checks that imported events are ones that a registry could have written, in
// an order in which it could have written them. Folds, restores and clients rely on both.
// Its methods return the rule that an event breaks, or "".
type story struct {
	session uuid.UUID
	line    int    // of the last event
	seq     uint64 // of the last event

	loop    *event.Event // its LoopStarted
	turn    *event.Event // the TurnStarted of the open turn
	turns   int
	gates   []*event.Event // the GateOpened of each open gate
	queue   []uuid.UUID
	granted map[string]bool
}

func (s *story) follow(e *reader.Exported) error {
	s.line = e.Line
	broken := s.checkEnvelope(e.JournalSeq, &e.Event)
	if broken == "" {
		broken = s.apply(&e.Event)
	}
	if broken != "" {
		return reader.ExportError{Line: e.Line, Reason: broken}
	}
	s.seq = e.JournalSeq
	return nil
}

func (s *story) checkEnvelope(seq uint64, e *event.Event) string {
	_, zoneOffset := e.CreatedAt.Zone()
	switch {
	case seq <= s.seq:
		return "journal_seq must rise, from 1 on"
	case e.Type.Tag() == 0 || e.Type.Private() || e.V != 1:
		return "this server does not know the event's type or version; it may need a newer Turnlog"
	case e.SessionID != s.session:
		return "the event belongs to another session"
	case e.EventID == uuid.Nil || e.CreatedAt.IsZero():
		return "an event needs event_id and created_at"
	case zoneOffset != 0: // In UTC, such a time can lie outside the years that the list can spell.
		return "created_at must be in UTC"
	case len(e.AgentName) > maxNameBytes || len(e.ToolName) > maxNameBytes:
		return "the name of an agent or a tool may have 256 bytes"
	case (e.Type == event.SessionStarted) != (s.seq == 0), (e.Type == event.LoopStarted) != (s.seq != 0 && s.loop == nil):
		return "a session starts, once, with SessionStarted and LoopStarted"
	}
	return ""
}

func (s *story) apply(e *event.Event) string {
	switch e.Type {
	case event.SessionStarted, event.SessionActive, event.SessionIdle, event.LoopIdle, event.RestoreStarted, event.RestoreDone:
		return ""
	case event.LoopStarted:
		s.loop = e
		return unless(e.AgentName != "" && e.LoopID != uuid.Nil, "LoopStarted needs agent_name and loop_id")
	case event.InputQueued, event.InputCancelled, event.TurnStarted:
		return s.applyInput(e)
	}
	if s.turn == nil || e.TurnID != s.turn.TurnID {
		return "the event is outside its turn"
	}
	switch e.Type {
	case event.StepDone:
		return unless(isStep(e.Messages), "StepDone needs an assistant message, and then one result for each of its tool calls")
	case event.GateOpened, event.GateResolved:
		return s.applyGate(e)
	case event.PermissionRequested:
		return unless(e.Request != nil, "PermissionRequested needs request")
	case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
		s.turn = nil
		if len(s.gates) > 0 {
			return "a turn's gates must be resolved before its end"
		}
		return unless((e.Type != event.TurnDone || e.Message != nil) && (e.Type != event.TurnFailed || e.Err != nil),
			"TurnDone needs message, and TurnFailed needs err")
	}
	return ""
}

func (s *story) applyInput(e *event.Event) string {
	command := e.Cause.CommandID
	if command == uuid.Nil || !isInput(e.Message) {
		return "input needs a command_id, and a user's message of text, image, audio or document blocks"
	}
	waiting := slices.Contains(s.queue, command)
	s.queue = slices.DeleteFunc(s.queue, func(id uuid.UUID) bool { return id == command })
	switch e.Type {
	case event.InputQueued:
		s.queue = append(s.queue, command)
		return unless(!waiting && len(s.queue) <= maxWaitingInputs, "the input is waiting already, or more than 64 would be")
	case event.InputCancelled:
		return unless(waiting, "the input is not waiting")
	}
	if s.turn != nil || e.TurnID == uuid.Nil || e.TurnIndex != s.turns+1 {
		return "a turn starts after the last one's end, with a turn_id and the next turn_index"
	}
	s.turn, s.turns = e, e.TurnIndex
	return ""
}

func (s *story) applyGate(e *event.Event) string {
	if e.Type == event.GateOpened {
		if e.Gate == nil || e.Gate.ID == uuid.Nil || s.findGate(e.Gate.ID) >= 0 || len(s.gates) >= agent.MaxOpenCalls {
			return "GateOpened needs a gate that is not open yet, within the limit of open gates"
		}
		s.gates = append(s.gates, e)
		return ""
	}
	i := s.findGate(e.GateID)
	if i < 0 {
		return "the gate is not open"
	}
	s.gates = slices.Delete(s.gates, i, i+1)
	if e.Action == event.ActionApproveAlways {
		s.granted[e.ToolName] = true
	}
	return unless(len(s.granted) <= maxImportedGrants, "more than 1,024 tools are approved for good")
}

func (s *story) findGate(id uuid.UUID) int {
	return slices.IndexFunc(s.gates, func(opened *event.Event) bool { return opened.Gate.ID == id })
}

func isInput(m *event.Message) bool {
	return m != nil && m.Role == event.RoleUser && len(m.Blocks) > 0 && !slices.ContainsFunc(m.Blocks, func(b event.Block) bool {
		return b.Type != event.TextBlock && b.Type != event.ImageBlock && b.Type != event.AudioBlock && b.Type != event.DocumentBlock
	})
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

func unless(kept bool, rule string) string {
	if kept {
		return ""
	}
	return rule
}
