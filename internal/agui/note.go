package agui

import (
	"encoding/json"

	"github.com/turnlog/turnlog/journal/event"
)

// Note is the data of an extra of this protocol, and so part of the stored format. It is an event of a
// remote agent, without what the turn itself holds:
//
//   - A message's start says where the text, or the reasoning, that follows belongs.
//   - A call's start comes just before the call, and has its encrypted value and all of its metadata.
//   - A result comes with the call's own, and has Content only if that is not the result's text.
//   - A snapshot of messages says what the remote wants back, where that is not what it has streamed.
//     IDs has the turn's messages so far, and Messages those that differ.
//   - A patch of the state follows a snapshot in the same turn.
type Note struct {
	Event
	Arguments *string  `json:"arguments,omitzero"` // of a call, if they are not its input to the letter
	MadeUp    bool     `json:"madeUp,omitzero"`    // the call only holds the gate of an interrupt
	Error     string   `json:"error,omitzero"`     // of a client tool's result
	Posted    bool     `json:"posted,omitzero"`    // the state is the one that a client's request had
	IDs       []string `json:"ids,omitzero"`
}

// NoteOf reads an extra. It is nil for another protocol's, and for one that would fail a client's run, as an import may bring.
func NoteOf(extra *event.Extra) *Note {
	var n Note
	if extra == nil || extra.Protocol != Protocol || json.Unmarshal(extra.Data, &n) != nil {
		return nil
	}
	check := n.Event
	if check.Content == nil && n.Type == CallResult {
		check.Content = Quote("")
	}
	if check.Check() != nil || anyBroken(n.Messages) {
		return nil
	}
	return &n
}

// Asked is the data of a gate's extra: the interrupt that the gate stands for.
type Asked struct {
	Interrupt
	// Decision says that the interrupt asks about several calls, as LangChain's middleware
	// does, and takes a list of decisions. Each call has a gate of its own.
	Decision bool `json:"decision,omitzero"`
	MadeUp   bool `json:"madeUp,omitzero"` // the gate's call only holds it
}

// AskedOf reads a gate's extra. It is nil if the gate stands for no interrupt.
func AskedOf(extra *event.Extra) *Asked {
	var asked Asked
	if extra == nil || extra.Protocol != Protocol || json.Unmarshal(extra.Data, &asked) != nil {
		return nil
	}
	return &asked
}

// FreeForm begins the id of a gate whose interrupt is no plain approval, so that a payload need not say "approved".
const FreeForm = "interrupt-"

// Data reads one turn's extras as named values, for a protocol that has such things.
type Data struct{ thread Thread }

// Of takes the data of the turn's next extra of this protocol. It returns the value of a custom event,
// or the whole state or activity as it now is, with an id under which a later value replaces it.
func (d *Data) Of(data json.RawMessage) (name, id string, value json.RawMessage, ok bool) {
	n := NoteOf(&event.Extra{Protocol: Protocol, Data: data})
	if n == nil {
		return "", "", nil, false
	}
	switch n.Type {
	case Custom:
		return n.Name, "", orNull(n.Value), true
	case StateSnapshot, StateDelta:
		d.thread.Apply(&n.Event)
		return "state", "state", orNull(d.thread.State()), true
	case ActivitySnapshot, ActivityDelta:
		if d.thread.Apply(&n.Event); d.thread.Find(n.MessageID) != nil {
			return n.ActivityType, n.MessageID, d.thread.Find(n.MessageID).Content, true
		}
	}
	return "", "", nil, false
}

func orNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return json.RawMessage("null")
	}
	return value
}
