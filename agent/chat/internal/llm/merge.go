package llm

import (
	"bytes"
	"encoding/json"
	"slices"
)

// merger puts together fields of unknown meaning that a stream sends in pieces, the way
// the known ones come: text is joined, objects are merged, and lists grow.
type merger struct{ all object }

// growing is a string that can be added to in place.
type growing []byte

func (g growing) MarshalText() ([]byte, error) { return g, nil }

// itemTexts are the fields of a list's item that come in pieces. Its others come whole.
var itemTexts = []string{"text", "summary", "thinking"}

// add returns how many bytes it took.
func (m *merger) add(more fields) (size int) {
	for key, raw := range more {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil || isBlank(value) {
			continue
		}
		if m.all == nil {
			m.all = object{}
		}
		// A label that comes with every piece is not a piece.
		old, _ := m.all[key].(growing)
		if text, isText := value.(string); !isText || text != string(old) {
			m.all[key], size = merged(m.all[key], value, true), size+len(key)+len(raw)
		}
	}
	return size
}

func (m *merger) result() (result fields) {
	if m.all != nil {
		encoded, _ := json.Marshal(m.all) // It was decoded from JSON.
		_ = json.Unmarshal(encoded, &result)
	}
	return result
}

// merged returns old with value added. A string is joined to an old one only if joins is set.
func merged(old, value any, joins bool) any {
	switch value := value.(type) {
	case string:
		text, _ := old.(growing)
		if !joins {
			return value
		}
		return append(text, value...)
	case object:
		into, ok := old.(object)
		if !ok {
			into = object{}
		}
		for key, inner := range value {
			if _, isSet := into[key]; !isSet || !isBlank(inner) {
				into[key] = merged(into[key], inner, slices.Contains(itemTexts, key))
			}
		}
		return into
	case []any:
		list, ok := old.([]any)
		if !ok {
			list = []any{}
		}
		for i, item := range value {
			if last := len(list) - 1; last >= 0 && continuesItem(list[last], item, i == 0) {
				list[last] = merged(list[last], item, false)
			} else {
				list = append(list, merged(nil, item, false))
			}
		}
		return list
	}
	return value
}

// continuesItem reports whether next is more of the item last. A signature ends an item.
// Within one list, only an index shows that two items are one.
func continuesItem(last, next any, isFirst bool) bool {
	a, _ := last.(object)
	b, _ := next.(object)
	hasText := slices.ContainsFunc(itemTexts, func(key string) bool { return a[key] != nil })
	same := func(key string) bool { return isScalar(a[key]) && isScalar(b[key]) && a[key] == b[key] }
	return b != nil && hasText && isBlank(a["signature"]) && same("type") && same("index") &&
		(isFirst || a["index"] != nil) && (isBlank(a["id"]) || isBlank(b["id"]) || same("id"))
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, string, json.Number:
		return true
	}
	return false
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case object:
		return len(value) == 0
	}
	return value == nil || value == ""
}
