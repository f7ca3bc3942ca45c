package agui

import (
	"encoding/json"
	"errors"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// The limits of a patch. The library parses and copies a value again at each level that it goes down.
const (
	MaxStateBytes = 4 << 20 // also of an activity
	maxPatchSteps = 1000
	maxPatchDepth = 64
)

// ErrTooLarge says that a patch, or what it makes, is over the limits.
var ErrTooLarge = errors.New("the state or a patch of it is too large")

var errNoFit = errors.New("the patch does not apply")

// Patched applies a JSON Patch to a copy of a document. Any error but [ErrTooLarge]
// means a patch that does not apply, which the stock client skips.
func Patched(document, patch json.RawMessage) (result json.RawMessage, err error) {
	defer func() {
		if recover() != nil { // The library panics on some patches that make the document null.
			result, err = nil, errNoFit
		}
	}()
	steps, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, errNoFit
	}
	for _, step := range steps {
		path, _ := step.Path() // DecodePatch has checked each pointer that a step needs.
		from, _ := step.From()
		if len(steps) > maxPatchSteps || max(strings.Count(path, "/"), strings.Count(from, "/")) > maxPatchDepth {
			return nil, ErrTooLarge
		}
		if !isPointer(path) || (step.Kind() == "move" || step.Kind() == "copy") && !isPointer(from) {
			return nil, errNoFit
		}
	}
	if !Given(document) {
		document = json.RawMessage("{}")
	}
	result, err = steps.ApplyWithOptions(document, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: MaxStateBytes})
	if errors.As(err, new(*jsonpatch.AccumulatedCopySizeError)) || len(result) > MaxStateBytes {
		return nil, ErrTooLarge
	}
	if err != nil || !json.Valid(result) {
		return nil, errNoFit
	}
	return result, nil
}

// isPointer is stricter than the library, as the client is.
func isPointer(path string) bool {
	return (path == "" || path[0] == '/') && strings.Count(path, "~") == strings.Count(path, "~0")+strings.Count(path, "~1")
}
