package history

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// SavedPart is what a StepSaved record adds to one part of a step. It is a stored format.
type SavedPart struct {
	Index int             `json:"i"`
	Kind  event.BlockType `json:"type"`
	Text  string          `json:"text,omitzero"` // to append
	Call  *SavedCall      `json:"call,omitzero"` // to replace, keeping the input if it has none
}

// SavedCall is a tool call in a [SavedPart].
type SavedCall struct {
	Execution uuid.UUID       `json:"tool_execution_id"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Summary   string          `json:"summary"`
	Input     json.RawMessage `json:"input,omitzero"`
	Started   bool            `json:"started,omitzero"`
	Shown     bool            `json:"shown,omitzero"`      // a remote agent made it, and may be running it
	Gated     bool            `json:"gated,omitzero"`      // unless it asked about it
	Spent     uuid.UUID       `json:"spent_gate,omitzero"` // whose answer a coding agent is no longer owed
	Result    *SavedResult    `json:"result,omitzero"`
}

// SavedResult is what a [SavedCall] gave.
type SavedResult struct {
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitzero"`
}

// Block is the call as a message has it.
func (c *SavedCall) Block() event.Block {
	return event.Block{Type: event.ToolUseBlock, ID: c.ID, Name: c.Name, Input: c.Input}
}

// ResultMessage has no role while the call is unfinished.
func (c *SavedCall) ResultMessage() event.Message {
	m := event.Message{ToolUseID: c.ID, ToolExecutionID: c.Execution}
	if c.Result != nil {
		m.Role, m.Blocks, m.IsError = event.RoleTool, []event.Block{event.Text(c.Result.Text)}, c.Result.IsError
	}
	return m
}

// IsShown reports whether clients are to know of the call even if no gate holds it.
func (c *SavedCall) IsShown() bool { return c.Shown || c.Gated || c.Started || c.Result != nil }

// SavedStep is what is stored of the running step of the open turn that starts at a number, as [Session.Pieces] takes it.
// Before must be set.
func (s Session) SavedStep(turn uint64) ([]event.Message, error) {
	var step savedStep
	var malformed error
	gated := map[string]bool{} // by execution
	_, err := s.Journal.Scan(s.Stream, turn+1, func(r journal.Record) bool {
		switch kind := event.TypeOf(r.Tag); {
		case r.Seq >= s.Before:
			return false
		case kind == event.StepDone:
			step = savedStep{}
		case kind == event.StepSaved:
			malformed = step.add(r.Data)
		case kind == event.GateOpened:
			gated[jsonscan.Unquote(jsonscan.Get(r.Data, "gate", "subject", "tool_execution_id"))] = true
		}
		return malformed == nil
	})
	return step.messages(gated), cmp.Or(err, malformed)
}

// savedStep is the sum of a step's StepSaved records.
type savedStep struct {
	parts  []summedPart
	extras []event.Extra
}

type summedPart struct {
	kind event.BlockType
	text []byte
	call *SavedCall
}

func (s *savedStep) add(data []byte) error {
	var record struct {
		Parts  []SavedPart   `json:"parts"`
		Extras []event.Extra `json:"extras"`
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	s.extras = append(s.extras, record.Extras...)
	for _, saved := range record.Parts {
		if saved.Index < 0 || saved.Index > len(s.parts) {
			return fmt.Errorf("part %d of a step was saved before the one ahead of it", saved.Index)
		}
		if saved.Index == len(s.parts) {
			s.parts = append(s.parts, summedPart{kind: saved.Kind})
		}
		p := &s.parts[saved.Index]
		if p.call != nil && saved.Call != nil && saved.Call.Input == nil {
			saved.Call.Input = p.call.Input
		}
		p.text, p.call = append(p.text, saved.Text...), cmp.Or(saved.Call, p.call)
	}
	return nil
}

func (s *savedStep) messages(gated map[string]bool) []event.Message {
	messages := []event.Message{{Role: event.RoleAssistant, Extras: s.extras}}
	for _, p := range s.parts {
		block := event.Text(string(p.text))
		if p.kind == event.ThinkingBlock {
			block = event.Block{Type: p.kind, Thinking: block.Text}
		} else if p.call != nil {
			messages = append(messages, p.call.ResultMessage())
			if block = p.call.Block(); !p.call.IsShown() && !gated[p.call.Execution.String()] {
				block.Input = nil
			}
		}
		messages[0].Blocks = append(messages[0].Blocks, block)
	}
	return messages
}
