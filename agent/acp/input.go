package acp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/turnlog/turnlog/journal/event"
)

// input is the call's arguments or, if the program keeps those to itself, the changes that it shows.
// It has every path that the call has asked leave for: a diff can be missing, and a move's has only its target.
func (c *toolCall) input() json.RawMessage {
	if !isBlank(c.RawInput) {
		return withPaths(c.RawInput, c.askedPaths)
	}
	var input struct {
		Paths   []string `json:"paths,omitzero"` // first, since a display may cut a long input
		Changes []diff   `json:"changes,omitzero"`
	}
	for _, each := range c.diffs() {
		input.Changes = append(input.Changes, each.diff)
	}
	if input.Changes == nil && c.askedPaths == nil {
		return nil
	}
	if input.Changes == nil || slices.ContainsFunc(c.askedPaths, func(path string) bool { return path != input.Changes[0].Path }) {
		input.Paths = c.askedPaths
	}
	encoded, _ := event.Marshal(input) // strings always encode
	return encoded
}

// withPaths puts paths in front of a call's arguments, unless each of them is an argument.
func withPaths(arguments json.RawMessage, paths []string) json.RawMessage {
	if paths == nil {
		return arguments
	}
	var byName map[string]any
	if json.Unmarshal(arguments, &byName) != nil || len(byName) == 0 {
		wrapped, _ := event.Marshal(object{"paths": paths, "value": arguments}) // They were decoded from JSON.
		return wrapped
	}
	values := slices.Collect(maps.Values(byName))
	if !slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(values, any(path)) }) {
		return arguments
	}
	key := "paths"
	for _, taken := byName[key]; taken; _, taken = byName[key] {
		key = "_" + key
	}
	front, _ := event.Marshal(object{key: paths})
	return slices.Concat(bytes.TrimSuffix(front, []byte("}")), []byte(","), arguments[1:])
}

// paths lists the files that a report names, each once.
func (r *toolReport) paths() (paths []string) {
	for _, location := range r.Locations {
		paths = append(paths, location.Path)
	}
	for _, each := range r.diffs() {
		paths = append(paths, each.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
