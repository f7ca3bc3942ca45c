package registry

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

// Sizes, in bytes of JSON. What moves to a new step, plus the largest single
// addition, is within maxStepBytes, so ending a step always makes room.
const (
	maxStepBytes    = 860 << 10
	maxCarriedBytes = 2*agent.MaxInputBytes + 128<<10 // unfinished calls together
	maxPieceBytes   = 64 << 10                        // text is added in pieces of this
	partOverhead    = 64                              // keys and punctuation of a block
	maxNameBytes    = 256
	maxPromptBytes  = 16 << 10 // a summary, a question or a sentence
)

const cutMark = "\n[cut: the rest is too long to keep]"

// cut keeps text within limit, and marks it if it lost anything. What it returns reads back from the journal unchanged.
func cut(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\ufffd")
	if whole, _ := event.Fit(text, limit); len(whole) == len(text) {
		return text
	}
	start, _ := event.Fit(text, limit-len(cutMark)-1)
	return start + cutMark
}

// step is what an agent has produced since the last StepDone.
type step struct {
	id      uuid.UUID
	parts   []*part
	usage   event.Usage
	reading *reading // of the turn's meter
	kept    []json.RawMessage
	extras  []event.Extra
	size    int // no less than its event's content will take

	keptSaved, extrasSaved int  // how many are in StepSaved records
	hasExtras              bool // even if only transient ones
	live                   *sse.LiveStep
	saveTimer              *time.Timer
}

// part is a run of text or of thinking, or a tool call.
type part struct {
	kind  event.BlockType
	text  []byte
	saved int // bytes of text that are in StepSaved records
	call  *call
}

func newStep(meter *reading) *step { return &step{id: uuid.New(), reading: meter} }

func textBlock(kind event.BlockType, text string) event.Block {
	if kind == event.ThinkingBlock {
		return event.Block{Type: kind, Thinking: text}
	}
	return event.Text(text)
}

func (p *part) block() event.Block {
	if p.call != nil {
		return p.call.Block()
	}
	return textBlock(p.kind, string(p.text))
}

func (s *step) write(kind event.BlockType, text string, size int) {
	if len(s.parts) == 0 || s.parts[len(s.parts)-1].kind != kind || s.isSealed() {
		s.parts = append(s.parts, &part{kind: kind})
		s.size += partOverhead
	}
	last := s.parts[len(s.parts)-1]
	last.text = append(last.text, text...)
	s.size += size
}

func (s *step) addCall(c *call) {
	s.parts = append(s.parts, &part{kind: event.ToolUseBlock, call: c})
	s.size += c.size()
}

func (s *step) keep(data json.RawMessage) {
	s.kept = append(s.kept, data)
	s.size += len(data) + len(",")
}

func (s *step) unfinished() (calls []*call) {
	for _, p := range s.parts {
		if p.call != nil && p.call.Result == nil {
			calls = append(calls, p.call)
		}
	}
	return calls
}

// find returns the unfinished call with an id.
func (s *step) find(id string) (*call, error) {
	for _, c := range s.unfinished() {
		if c.ID == id {
			return c, nil
		}
	}
	return nil, agent.ErrUnknownCall
}

// messages is the content of the step's StepDone, or nil if it has none. It leaves
// out unfinished calls, so every stored call is followed by its one result.
func (s *step) messages() []event.Message {
	messages := s.soFar(func(c *call) bool { return c.Result != nil })
	switch {
	case len(messages[0].Blocks) > 0:
	case s.hasExtras: // A stored step needs a block.
		messages[0].Blocks = []event.Block{event.Text("")}
	default:
		return nil
	}
	return messages
}

// soFar is the step's content with the calls that pass a test. The result of an unfinished one has no role.
func (s *step) soFar(include func(*call) bool) []event.Message {
	messages := []event.Message{{Role: event.RoleAssistant, Usage: s.usage, Kept: s.kept}}
	var omitted []int
	for i, p := range s.parts {
		if p.call != nil {
			if !include(p.call) {
				omitted = append(omitted, i)
				continue
			}
			messages = append(messages, p.call.ResultMessage())
		}
		messages[0].Blocks = append(messages[0].Blocks, p.block())
	}
	messages[0].Extras = s.extrasWithout(omitted)
	return messages
}

// successor is the next step, with copies of this one's unfinished calls.
func (s *step) successor() *step {
	next := newStep(s.reading)
	for _, c := range s.unfinished() {
		next.addCall(&call{savedCall: c.savedCall, changed: true, clientGate: c.clientGate, gate: c.gate, proposal: c.proposal})
	}
	return next
}

func (s *step) close() {
	if s.live != nil {
		s.live.End()
	}
	if s.saveTimer != nil {
		s.saveTimer.Stop()
	}
}
