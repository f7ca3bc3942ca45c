// Package aisdk is the UI message stream protocol of Vercel's AI SDK, as version 7 of the
// npm package ai speaks it: its requests, its chunks, and the messages that a client makes of them.
//
// Chunks and parts stay JSON, so what an application or a provider puts in them comes back as it came.
package aisdk

import (
	"iter"
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

// Protocol names this protocol in what is stored for it.
const Protocol = "ai-sdk"

// Object is a chunk, or a part of a message. Its values are valid JSON, which is shared and never changed.
type Object []member

type member struct {
	key   string
	value []byte
}

var (
	jsonTrue    = []byte("true")
	jsonFalse   = []byte("false")
	emptyObject = []byte("{}")
)

func quote(text string) []byte { return jsonscan.AppendString(nil, text) }

func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value []byte) bool  { return len(value) > 0 && value[0] == '[' }
func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }
func isNull(value []byte) bool   { return len(value) == 0 || value[0] == 'n' }

func boolean(b bool) []byte {
	if b {
		return jsonTrue
	}
	return jsonFalse
}

// New returns an object of a type.
func New(kind string) Object { return append(make(Object, 0, 4), member{"type", quote(kind)}) }

// objectOf reads valid JSON. Another value than an object has no members. A key that comes twice is there twice.
func objectOf(data []byte) (o Object) {
	for key, value := range jsonscan.Members(data) {
		o = append(o, member{jsonscan.Unquote(key), value})
	}
	return o
}

// Members yields the keys and values.
func (o Object) Members() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, m := range o {
			if !yield(m.key, m.value) {
				return
			}
		}
	}
}

// Get returns a member's value, or nil. As in JavaScript, letter case counts, and of two with one key the last.
func (o Object) Get(key string) []byte {
	for _, m := range slices.Backward(o) {
		if m.key == key {
			return m.value
		}
	}
	return nil
}

// Text returns a member that is a string.
func (o Object) Text(key string) string { return jsonscan.Unquote(o.Get(key)) }

// Is reports whether a member is true.
func (o Object) Is(key string) bool { return string(o.Get(key)) == "true" }

// Type is the member that every chunk and part has.
func (o Object) Type() string { return o.Text("type") }

// With sets a member, or removes it if value is nil. Like append, it may change o.
func (o Object) With(key string, value []byte) Object {
	if o = slices.DeleteFunc(o, func(m member) bool { return m.key == key }); value == nil {
		return o
	}
	return append(o, member{key, value})
}

// WithText is With for a string.
func (o Object) WithText(key, text string) Object { return o.With(key, quote(text)) }

// taking copies those of the named members that from has.
func (o Object) taking(from Object, keys ...string) Object {
	for _, key := range keys {
		o = o.takingAs(key, from, key)
	}
	return o
}

func (o Object) takingAs(key string, from Object, fromKey string) Object {
	if value := from.Get(fromKey); value != nil {
		return o.With(key, value)
	}
	return o
}

func (o Object) without(keys ...string) Object {
	return slices.DeleteFunc(o, func(m member) bool { return slices.Contains(keys, m.key) })
}

// AppendJSON appends the object.
func (o Object) AppendJSON(buf []byte) []byte {
	buf = append(buf, '{')
	for i, m := range o {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = append(append(jsonscan.AppendString(buf, m.key), ':'), m.value...)
	}
	return append(buf, '}')
}

// MarshalJSON is AppendJSON for encoding/json.
func (o Object) MarshalJSON() ([]byte, error) { return o.AppendJSON(nil), nil }
