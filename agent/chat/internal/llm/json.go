package llm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// object is a JSON object on its way out.
type object = map[string]any

// setIf sets key unless value is its type's zero.
func setIf[T comparable](o object, key string, value T) {
	if value != *new(T) {
		o[key] = value
	}
}

// overlay copies top into base, table by table, and leaves top as it is. A nil removes its key.
func overlay(base, top object) {
	for key, value := range top {
		inner, isObject := base[key].(object)
		switch more, isMore := value.(object); {
		case value == nil:
			delete(base, key)
		case isObject && isMore:
			overlay(inner, more)
		default:
			base[key] = value
		}
	}
}

// fields is a JSON object as it came.
type fields map[string]json.RawMessage

// text returns the string at key, or "" for anything else.
func (f fields) text(key string) (text string) {
	if value := f[key]; bytes.HasPrefix(value, []byte(`"`)) {
		_ = json.Unmarshal(value, &text) // It was read as JSON.
	}
	return text
}

// others returns the fields that are neither known nor null.
func (f fields) others(known ...string) (others fields) {
	for key, value := range f {
		if !slices.Contains(known, key) && !isNull(value) {
			if others == nil {
				others = fields{}
			}
			others[key] = value
		}
	}
	return others
}

// with returns the fields together with own, which wins.
func (f fields) with(own object) object {
	all := object{}
	for key, value := range f {
		all[key] = value
	}
	maps.Copy(all, own)
	return all
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }
