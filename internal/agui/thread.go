package agui

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// Thread assembles messages and state from events, as the stock client does. The zero value is ready to use.
type Thread struct {
	Messages []*Message

	state   json.RawMessage
	patches []json.RawMessage // wait until the state is asked for, as a later snapshot often makes them needless
	byID    map[string]*Message
	calls   map[string]*placedCall
}

type placedCall struct {
	*Call
	in       *Message
	answered bool
}

// Add appends a message, and owns it from then on.
func (t *Thread) Add(m *Message) *Message {
	t.Messages = append(t.Messages, m)
	t.index(m)
	return m
}

func (t *Thread) index(m *Message) {
	if t.byID == nil {
		t.byID, t.calls = map[string]*Message{}, map[string]*placedCall{}
	}
	if t.byID[m.ID] == nil {
		t.byID[m.ID] = m
	}
	for _, call := range m.Calls {
		t.calls[call.ID] = &placedCall{Call: call, in: m}
	}
}

// SetState replaces the state.
func (t *Thread) SetState(state json.RawMessage) { t.state, t.patches = state, nil }

// HasState reports whether there has been a snapshot of the state.
func (t *Thread) HasState() bool { return t.state != nil }

// State is nil until an event sets it.
func (t *Thread) State() json.RawMessage {
	for _, patch := range t.patches {
		if state, err := Patched(t.state, patch); err == nil {
			t.state = state
		}
	}
	t.patches = nil
	return t.state
}

// Find returns the message with an id, or nil.
func (t *Thread) Find(id string) *Message { return t.byID[id] }

// Reset makes messages the thread's, in their order.
func (t *Thread) Reset(messages []*Message) {
	t.Messages, t.byID, t.calls = nil, nil, nil
	for _, m := range messages {
		t.Add(m)
	}
}

// Apply takes the next event. Like the client, it skips one that refers to nothing, and a patch that does not apply.
func (t *Thread) Apply(e *Event) {
	switch e.Type {
	case TextStart, ReasoningStart, TextContent, ReasoningContent, TextEnd, ReasoningEnd:
		t.write(e)
	case CallStart, CallArgs, CallEnd:
		t.call(e)
	case CallResult:
		t.addResult(&Message{ID: e.MessageID, Role: RoleTool, CallID: e.CallID, Content: e.Content, Subagent: e.Subagent, Metadata: e.Metadata})
	case EncryptedValue:
		if call := t.calls[e.EntityID]; e.Subtype == OfCall && call != nil {
			call.Encrypted = e.Encrypted
		} else if m := t.byID[e.EntityID]; e.Subtype == OfMessage && m != nil && m.Role != RoleActivity {
			m.Encrypted = e.Encrypted
		}
	case StateSnapshot:
		t.SetState(e.Snapshot)
	case StateDelta:
		t.patches = append(t.patches, e.Delta)
	case ActivitySnapshot, ActivityDelta:
		t.setActivity(e)
	case MessagesSnapshot:
		t.replace(e.Messages)
	}
}

func (t *Thread) write(e *Event) {
	m := t.byID[e.MessageID]
	switch {
	case m == nil && e.Type == TextStart:
		m = t.Add(&Message{ID: e.MessageID, Role: cmp.Or(e.Role, RoleAssistant), Content: Quote(""), Name: e.Name, Subagent: e.Subagent})
	case m == nil && e.Type == ReasoningStart:
		m = t.Add(&Message{ID: e.MessageID, Role: RoleReasoning, Content: Quote(""), Subagent: e.Subagent})
	case m == nil || m.Role == RoleActivity:
		return
	case e.Type.IsDelta():
		m.Content = appendText(m.Content, e.Text)
	}
	m.Metadata = Merged(m.Metadata, e.Metadata)
}

// appendText lengthens a JSON string in place.
func appendText(quoted json.RawMessage, text string) json.RawMessage {
	if !starts(quoted, '"') {
		return Quote(text)
	}
	end := len(quoted) - 1
	return slices.Delete(jsonscan.AppendString(quoted[:end], text), end, end+1)
}

// Merged returns old with the members of more, and changes neither.
func Merged(old, more Object) Object {
	if old == nil {
		return more
	}
	if more != nil {
		old = maps.Clone(old)
		maps.Copy(old, more)
	}
	return old
}

// call differs from the client in one thing: the id of a call that has its result starts a new call.
func (t *Thread) call(e *Event) {
	call := t.calls[e.CallID]
	switch {
	case e.Type == CallStart && (call == nil || call.answered):
		parent := t.byID[e.Parent]
		if parent == nil || parent.Role != RoleAssistant {
			id := e.CallID
			if parent == nil {
				id = cmp.Or(e.Parent, id)
			}
			parent = t.Add(&Message{ID: id, Role: RoleAssistant, Subagent: e.Subagent})
		}
		call = &placedCall{Call: &Call{ID: e.CallID, Type: "function"}, in: parent}
		call.Function.Name, call.Function.Arguments = e.CallName, Quote("")
		parent.Calls, t.calls[e.CallID] = append(parent.Calls, call.Call), call
	case call == nil:
		return
	case e.Type == CallArgs:
		call.Function.Arguments = appendText(call.Function.Arguments, e.Text)
	}
	call.Metadata = Merged(call.Metadata, e.Metadata)
}

// addResult puts a result behind the message of its call, and the results that are there already.
func (t *Thread) addResult(result *Message) {
	at := len(t.Messages)
	if call := t.calls[result.CallID]; call != nil {
		call.answered = true
		for i, m := range slices.Backward(t.Messages) {
			if m == call.in {
				break
			} else if m.Role != RoleTool {
				at = i
			}
		}
	}
	t.Messages = slices.Insert(t.Messages, at, result)
	t.index(result)
}

func (t *Thread) setActivity(e *Event) {
	m, replaces := t.byID[e.MessageID], e.Replace == nil || *e.Replace
	switch {
	case e.Type == ActivityDelta:
		if m == nil || m.Role != RoleActivity {
			return
		}
		if content, err := Patched(m.Content, e.Patch); err == nil && starts(content, '{') {
			m.Content, m.ActivityType = content, e.ActivityType
		}
	case m == nil:
		m = t.Add(&Message{ID: e.MessageID, Role: RoleActivity, ActivityType: e.ActivityType, Content: e.Content})
	case m.Role != RoleActivity && !replaces:
		return
	case m.Role != RoleActivity:
		*m = Message{ID: e.MessageID, Role: RoleActivity, ActivityType: e.ActivityType, Content: e.Content}
	case replaces:
		m.Content, m.ActivityType = e.Content, e.ActivityType
	}
	m.Metadata = Merged(m.Metadata, e.Metadata)
}

// replace takes a snapshot. Messages that stay keep their order, and new ones follow them.
// Reasoning stays if the snapshot has none, and so do activities.
func (t *Thread) replace(snapshot []*Message) {
	byID, roles := map[string]*Message{}, map[string]bool{}
	for _, m := range snapshot {
		byID[m.ID], roles[m.Role] = m, true
	}
	var kept []*Message
	for _, m := range t.Messages {
		if next := byID[m.ID]; next != nil {
			kept = append(kept, next)
		} else if !roles[m.Role] && (m.Role == RoleReasoning || m.Role == RoleActivity) {
			kept = append(kept, m)
		}
	}
	for _, m := range snapshot {
		if t.byID[m.ID] == nil {
			kept = append(kept, m)
		}
	}
	t.Reset(kept)
}
