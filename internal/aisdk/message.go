package aisdk

import (
	"errors"
	"slices"
	"strings"
)

// maxMergeDepth is how far down metadata is merged. Below it, the later value replaces the earlier.
const maxMergeDepth = 32

// Message is an assistant's message, assembled from chunks as the stock client does it.
// It differs in one way: a call whose input is still streaming has only its rawInput.
type Message struct {
	ID       string
	metadata []byte
	parts    []*part
	step     int // where the parts after the last step-start begin
	// unseen counts the step-starts at the end that a client does not have yet: it takes them over with the next change.
	unseen int

	open map[partKey]*part // texts and reasonings that have not ended
	data map[partKey]*part // data parts that have an id
}

type partKey struct{ kind, id string }

type part struct {
	Object
	kind string // its type, which is toolKind for every call
	id   string // by which chunks name it
	text []byte // of a text or reasoning, or a call's input so far

	ofClient bool // a gate has asked the client to run the call
}

// The kinds of part that take more than one chunk.
const (
	textKind      = "text"
	reasoningKind = "reasoning"
	toolKind      = "tool"
)

const stepStart = "step-start"

var errNoStart = errors.New("a chunk continues a part that has not been started")

// Add applies a chunk that [ReadChunk] would pass, and keeps parts of it. It fails where the stock client does.
func (m *Message) Add(chunk Object) error {
	kind := chunk.Type()
	of, event, _ := strings.Cut(kind, "-")
	if m.isChangedBy(kind, chunk) {
		m.unseen = 0
	}
	switch {
	case of == toolKind:
		return m.addToCall(kind, chunk)
	case strings.HasPrefix(kind, dataPrefix):
		m.addData(kind, chunk)
	case wholeParts[kind] != nil:
		m.push(kind, "", New(kind).taking(chunk, wholeParts[kind]...))
	case of == textKind, of == reasoningKind:
		return m.addToText(partKey{of, chunk.Text("id")}, event, chunk)
	case kind == "start-step":
		m.push(stepStart, "", New(stepStart))
		m.step, m.unseen = len(m.parts), m.unseen+1
	case kind == "reset-step":
		for _, p := range m.parts[m.step:] {
			if key := (partKey{p.kind, p.id}); m.data[key] == p {
				delete(m.data, key)
			}
		}
		m.parts, m.open = m.parts[:m.step], nil
	case kind == "start", kind == "finish", kind == "message-metadata":
		if more := chunk.Get("messageMetadata"); !isNull(more) {
			m.metadata = merged(m.metadata, more, maxMergeDepth)
		}
	}
	return nil
}

func (m *Message) isChangedBy(kind string, chunk Object) bool {
	switch kind {
	case "start-step", "finish-step", "abort", "error":
		return false
	case "reset-step":
		return m.step < len(m.parts)
	case "start", "finish", "message-metadata":
		return !isNull(chunk.Get("messageMetadata")) || kind == "start" && chunk.Get("messageId") != nil
	}
	return !strings.HasPrefix(kind, dataPrefix) || !chunk.Is("transient")
}

// seen are the parts that a client has.
func (m *Message) seen() []*part { return m.parts[:len(m.parts)-m.unseen] }

// wholeParts are the chunks that are a part as they come, with the members that it takes.
var wholeParts = map[string][]string{
	"custom":           {"kind", "providerMetadata"},
	"file":             {"mediaType", "url", "providerMetadata"},
	"reasoning-file":   {"mediaType", "url", "providerMetadata"},
	"source-url":       {"sourceId", "url", "title", "providerMetadata"},
	"source-document":  {"sourceId", "mediaType", "title", "filename", "providerMetadata"},
	"steering-message": {"id", "parts"},
}

func (m *Message) push(kind, id string, members Object) *part {
	p := &part{Object: members, kind: kind, id: id}
	m.parts = append(m.parts, p)
	return p
}

func (m *Message) addToText(key partKey, event string, chunk Object) error {
	if event == "start" {
		if m.open == nil {
			m.open = map[partKey]*part{}
		}
		members := New(key.kind).WithText("state", "streaming")
		if key.kind == reasoningKind {
			members = members.taking(chunk, "id")
		}
		m.open[key] = m.push(key.kind, key.id, members)
	}
	p := m.open[key]
	if p == nil {
		return errNoStart
	}
	p.Object = p.taking(chunk, "providerMetadata")
	switch event {
	case "delta":
		p.text = append(p.text, chunk.Text("delta")...)
	case "end":
		if p.Object = p.WithText("state", "done"); key.kind == textKind {
			p.Object = p.taking(chunk, "citations")
		}
		delete(m.open, key)
	}
	return nil
}

func (m *Message) addData(kind string, chunk Object) {
	key := partKey{kind, chunk.Text("id")}
	switch earlier := m.data[key]; {
	case chunk.Is("transient"):
	case chunk.Get("id") == nil:
		m.push(kind, "", slices.Clone(chunk))
	case earlier != nil:
		earlier.Object = earlier.taking(chunk, "data")
	default:
		if m.data == nil {
			m.data = map[partKey]*part{}
		}
		m.data[key] = m.push(kind, key.id, slices.Clone(chunk))
	}
}

// merged lays one value over another: objects member by member, and anything else whole.
func merged(base, over []byte, depth int) []byte {
	if !isObject(base) || !isObject(over) || depth == 0 {
		return over
	}
	members, places := objectOf(base), map[string]int{}
	for i, m := range members {
		places[m.key] = i
	}
	for _, m := range objectOf(over) {
		if i, ok := places[m.key]; ok {
			members[i].value = merged(members[i].value, m.value, depth-1)
		} else if m.key != "__proto__" && m.key != "constructor" && m.key != "prototype" {
			members = append(members, m)
		}
	}
	return members.AppendJSON(nil)
}

// Closing returns the chunks that end what is still open, for a message that will get no more.
// A call is given why as its error, since the next request fails if one has no result.
func (m *Message) Closing(why string) (chunks []Object) {
	for i, p := range m.parts {
		switch {
		case m.open[partKey{p.kind, p.id}] == p:
			chunks = append(chunks, New(p.kind+"-end").WithText("id", p.id))
		case p.kind != toolKind, m.findCall(p.id) != p:
		case p.state() != inputStreaming || i >= m.step: // No chunk can end the input of an earlier step's call, and the SDK ignores it.
			chunks = append(chunks, p.closing(why)...)
		}
	}
	return chunks
}

// Empty reports whether the message has no parts.
func (m *Message) Empty() bool { return len(m.seen()) == 0 }

// Object returns the message as a UIMessage.
func (m *Message) Object() Object {
	parts := make([]Object, len(m.seen()))
	for i, p := range m.seen() {
		switch parts[i] = p.Object; {
		case p.kind == textKind, p.kind == reasoningKind:
			parts[i] = slices.Clone(p.Object).WithText("text", string(p.text))
		case len(p.text) > 0:
			parts[i] = slices.Clone(p.Object).WithText("rawInput", string(p.text))
		}
	}
	return uiMessage(m.ID, roleAssistant, m.metadata, parts)
}

func uiMessage(id, role string, metadata []byte, parts []Object) Object {
	return Object{{"id", quote(id)}, {"role", quote(role)}}.With("metadata", metadata).With("parts", AppendList(nil, parts))
}
