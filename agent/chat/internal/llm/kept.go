package llm

import (
	"encoding/json"
	"maps"
	"slices"
)

// Kept is what a provider wants back with an answer, such as signatures and encrypted reasoning.
// It is stored as JSON beside the answer, whose text and calls it does not repeat.
type Kept struct {
	From         string     `json:"from"`                   // the API and the model
	ReasoningKey string     `json:"reasoning_key,omitzero"` // servers read reasoning back only by their own name for it
	Fields       fields     `json:"fields,omitzero"`        // of the message as a whole
	Parts        []keptPart `json:"parts,omitzero"`         // in the answer's order
}

type partKind string

const (
	textPart     partKind = "text"
	thinkingPart partKind = "thinking"
	callPart     partKind = "call"
	opaquePart   partKind = "opaque" // all of it is in its fields
)

type keptPart struct {
	Kind   partKind `json:"kind"`
	Bytes  int      `json:"bytes,omitzero"` // its share of the answer's text, or of its reasoning
	Fields fields   `json:"fields,omitzero"`
}

// ReadKept returns what data holds, and whether it came from this client's API and model.
// No other can verify it, so no other may be sent it.
func (c *Client) ReadKept(data json.RawMessage) (kept *Kept, isOurs bool) {
	kept = &Kept{}
	return kept, json.Unmarshal(data, kept) == nil && kept.From == c.source()
}

// Size is the bytes that k adds to a request.
func (k *Kept) Size() (size int) {
	for _, f := range k.allFields() {
		for key, value := range f {
			size += len(key) + len(value)
		}
	}
	return size
}

// IsOpaque reports whether k holds more than the order of the answer and the name of its reasoning.
func (k *Kept) IsOpaque() bool { return k.Size() > 0 }

// Names lists the fields that k adds to a Chat Completions message and to calls, if their names are safe to log.
func (k *Kept) Names() (names []string) {
	names = slices.AppendSeq(names, maps.Keys(k.Fields))
	for _, p := range k.Parts {
		if p.Kind == callPart {
			names = slices.AppendSeq(names, maps.Keys(p.Fields))
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !plainCode.MatchString(name) })
}

// Calls is how many tool calls the answer had.
func (k *Kept) Calls() (calls int) {
	for _, p := range k.Parts {
		if p.Kind == callPart {
			calls++
		}
	}
	return calls
}

func (k *Kept) allFields() []fields {
	all := []fields{k.Fields}
	for _, p := range k.Parts {
		all = append(all, p.Fields)
	}
	return all
}

// block is a part of a stored answer, whole again.
type block struct {
	keptPart
	text string
	call Call
}

// blocks cuts an assistant's message into the parts that it came in. If they are not
// known, or the message is not what they describe, it is its text and then its calls.
func (m Message) blocks(mends Mends) []block {
	if blocks, ok := m.keptBlocks(mends); ok {
		return blocks
	}
	blocks := []block{{keptPart: keptPart{Kind: textPart}, text: m.Text}}
	for _, call := range m.Calls {
		blocks = append(blocks, block{keptPart: keptPart{Kind: callPart}, call: call})
	}
	return blocks
}

func (m Message) keptBlocks(mends Mends) (blocks []block, ok bool) {
	if m.Kept == nil || m.Kept.Calls() != len(m.Calls) {
		return nil, false
	}
	rest, calls := map[partKind]string{textPart: m.Text, thinkingPart: m.Reasoning}, m.Calls
	for _, p := range m.Kept.Parts {
		text := rest[p.Kind]
		if p.Bytes < 0 || p.Bytes > len(text) {
			return nil, false
		}
		b := block{keptPart: p, text: text[:p.Bytes]}
		if rest[p.Kind] = text[p.Bytes:]; p.Kind == callPart {
			b.call, b.Fields, calls = calls[0], p.Fields.without(mends), calls[1:]
		}
		blocks = append(blocks, b)
	}
	return blocks, rest[textPart] == ""
}

// without returns the fields that no [NoField] names.
func (f fields) without(mends Mends) fields {
	f = maps.Clone(f)
	maps.DeleteFunc(f, func(name string, _ json.RawMessage) bool { return mends.Has(NoField(name)) })
	return f
}
