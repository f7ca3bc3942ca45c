package agui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// maxLanes bounds the subagents that have a shorthand open at once.
const maxLanes = 256

// shorthand is a family of events that a *_CHUNK stands for.
type shorthand struct{ start, content, end Type }

var shorthands = map[Type]shorthand{
	"TEXT_MESSAGE_CHUNK":      {TextStart, TextContent, TextEnd},
	"REASONING_MESSAGE_CHUNK": {ReasoningStart, ReasoningContent, ReasoningEnd},
	"TOOL_CALL_CHUNK":         {CallStart, CallArgs, CallEnd},
}

// retired has the events that were renamed before version 1.0. They have no ids.
var retired = map[Type]Type{
	"THINKING_TEXT_MESSAGE_START": ReasoningStart, "THINKING_TEXT_MESSAGE_CONTENT": ReasoningContent, "THINKING_TEXT_MESSAGE_END": ReasoningEnd,
}

// types has the events that are read, by their names.
var types = func() map[string]Type {
	all := map[string]Type{}
	for _, t := range []Type{
		RunFinished, RunError, StepStarted, StepFinished, CallResult, EncryptedValue,
		StateSnapshot, StateDelta, MessagesSnapshot, ActivitySnapshot, ActivityDelta, Custom,
	} {
		all[string(t)] = t
	}
	for chunk, s := range shorthands {
		all[string(chunk)], all[string(s.start)], all[string(s.content)], all[string(s.end)] = chunk, s.start, s.content, s.end
	}
	for old := range retired {
		all[string(old)] = old
	}
	return all
}()

// ErrEvent marks an error of a [Decoder]'s own.
var ErrEvent = errors.New("not an AG-UI event")

// Decoder reads the events of one run. It spells out the shorthands, and skips the events that say
// nothing about the conversation: RAW, RUN_STARTED, the bounds of reasoning spans and subagents, and unknown types.
type Decoder struct {
	// Emit takes each event, which has passed [Event.Check] and is good only until it returns.
	Emit func(*Event) error

	event     Event
	pieces    jsonscan.Pieces
	lastID    string // so that a run of deltas shares one string
	reasoning string // the id that was made up for retired events
	lanes     []lane
}

// lane is the shorthand that the agent, or one of its subagents, has open.
type lane struct {
	shorthand
	subagent, messageID, callID string
}

// Add takes the valid JSON of one event. A plain delta costs one allocation.
func (d *Decoder) Add(data []byte) error {
	hasText, err := d.decode(data)
	e := &d.event
	if err != nil || e.Type == "" {
		return err
	}
	if e.Type.IsDelta() && len(d.lanes) == 0 {
		return d.emit(e)
	}
	if now := retired[e.Type]; now != "" {
		if now == ReasoningStart {
			d.reasoning = uuid.NewString()
		}
		e.Type, e.MessageID = now, d.reasoning
	}
	if s, ok := shorthands[e.Type]; ok {
		return d.spellOut(s, e, hasText)
	}
	switch e.Type {
	case ActivitySnapshot, ActivityDelta, EncryptedValue: // These may come in the middle of a shorthand.
	case RunFinished, RunError, MessagesSnapshot:
		for len(d.lanes) > 0 && err == nil {
			err = d.closeLane(d.lanes[0].subagent)
		}
	default:
		err = d.closeLane(e.Subagent)
	}
	if err != nil {
		return err
	}
	return d.emit(e)
}

// decode fills d.event, whose Type is empty if it is to be skipped.
func (d *Decoder) decode(data []byte) (hasText bool, err error) {
	e := &d.event
	*e = Event{}
	var name, delta []byte
	plain := true
	for key, value := range jsonscan.Members(data) {
		switch string(key) {
		case `"type"`:
			name = value
		case `"delta"`:
			delta = value
		case `"messageId"`:
			e.MessageID = d.id(value)
		case `"toolCallId"`:
			e.CallID = d.id(value)
		case `"timestamp"`, `"rawEvent"`:
		default:
			plain = false
		}
	}
	if !starts(name, '"') {
		return false, fmt.Errorf("%w: it has no type", ErrEvent)
	}
	known := types[string(name[1:len(name)-1])]
	if known == "" {
		return false, nil
	}
	if !plain || !known.IsDelta() {
		if json.Unmarshal(jsonscan.Without(data, "rawEvent"), e) != nil || anyBroken(e.Messages) {
			return false, fmt.Errorf("%w: %s has a field of the wrong kind", ErrEvent, known)
		}
	}
	e.Type, hasText = known, starts(delta, '"')
	if hasText {
		e.Text, e.Delta = d.pieces.Unquote(delta), nil
	} else if known.IsDelta() {
		return false, fmt.Errorf("%w: %s needs a string as its delta", ErrEvent, known)
	}
	return hasText, nil
}

func anyBroken(messages []*Message) bool {
	return slices.ContainsFunc(messages, func(m *Message) bool {
		return m == nil || m.ID == "" || slices.ContainsFunc(m.Calls, func(c *Call) bool { return c == nil || c.ID == "" || c.Function.Name == "" })
	})
}

func (d *Decoder) id(quoted []byte) string {
	if !starts(quoted, '"') || string(quoted[1:len(quoted)-1]) != d.lastID {
		d.lastID = jsonscan.Unquote(quoted)
	}
	return d.lastID
}

func (d *Decoder) emit(e *Event) error {
	if err := e.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrEvent, err)
	}
	return d.Emit(e)
}

// spellOut goes on in the lane that a chunk belongs to, or else opens one.
func (d *Decoder) spellOut(s shorthand, chunk *Event, hasText bool) error {
	continues := func(l lane) bool {
		return l.shorthand == s && cmp.Or(chunk.MessageID, l.messageID) == l.messageID && cmp.Or(chunk.CallID, l.callID) == l.callID
	}
	i := slices.IndexFunc(d.lanes, func(l lane) bool { return continues(l) && l.subagent == chunk.Subagent })
	if i < 0 && chunk.Subagent == "" {
		i = slices.IndexFunc(d.lanes, continues)
	}
	if i < 0 {
		if err := d.closeLane(chunk.Subagent); err != nil {
			return err
		}
		if i = len(d.lanes); i == maxLanes {
			return fmt.Errorf("%w: over %d subagents write at once", ErrEvent, maxLanes)
		}
		d.lanes = append(d.lanes, lane{s, chunk.Subagent, chunk.MessageID, chunk.CallID})
		chunk.Type = s.start
		if err := d.emit(chunk); err != nil {
			return err
		}
	}
	if !hasText && chunk.Metadata == nil {
		return nil
	}
	chunk.Type, chunk.MessageID, chunk.CallID = s.content, d.lanes[i].messageID, d.lanes[i].callID
	return d.emit(chunk)
}

func (d *Decoder) closeLane(subagent string) error {
	i := slices.IndexFunc(d.lanes, func(l lane) bool { return l.subagent == subagent })
	if i < 0 {
		return nil
	}
	l := d.lanes[i]
	d.lanes = slices.Delete(d.lanes, i, i+1)
	return d.emit(&Event{Type: l.end, MessageID: l.messageID, CallID: l.callID})
}
