package llm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// telling is a call's part, with its arguments in one spelling.
type telling struct {
	*part
	canonical string
}

const noArguments = "{}"

// dropRetold makes one part of each call that the server has told more than once, so that it runs once.
func (a *Answer) dropRetold() {
	var calls []*telling
	a.parts = slices.DeleteFunc(a.parts, func(p *part) bool {
		if p.Kind != callPart {
			return false
		}
		later := &telling{p, canonical(p.arguments.result())}
		i := slices.IndexFunc(calls, later.retells)
		if i < 0 {
			calls = append(calls, later)
			return false
		}
		first := calls[i]
		if first.canonical == noArguments {
			first.arguments, first.canonical = later.arguments, later.canonical
		}
		a.keep(first.part, later.Fields.others(slices.Collect(maps.Keys(first.Fields))...))
		return true
	})
}

// retells reports whether t repeats an earlier call or fills it in. An id ties the two together, or else an index.
func (t *telling) retells(earlier *telling) bool {
	isTied := t.id != "" || t.index != nil && earlier.index != nil && *t.index == *earlier.index
	return isTied && t.id == earlier.id && t.name == earlier.name &&
		(t.canonical == earlier.canonical || earlier.canonical == noArguments || t.canonical == noArguments && t.id != "")
}

// canonical spells equal arguments alike, whatever their spacing, escapes and order of keys.
func canonical(text []byte) string {
	if isNull(bytes.TrimSpace(text)) {
		return noArguments
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if !isObject(text) || decoder.Decode(&value) != nil {
		return string(text)
	}
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}
