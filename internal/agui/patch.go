package agui

import (
	"encoding/json"
	"errors"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// The limits of a patch. The library parses and copies a value again at each level that it goes down.
const (
	MaxStateBytes = 1 << 20 // also of an activity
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
	steps, err := decodePatch(patch)
	if err != nil {
		return nil, err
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

func decodePatch(patch json.RawMessage) (jsonpatch.Patch, error) {
	steps, err := jsonpatch.DecodePatch(patch)
	if err != nil || steps == nil {
		return nil, errNoFit
	}
	for _, step := range steps {
		path, _ := step.Path() // DecodePatch has checked each pointer that a step needs.
		from, _ := step.From()
		_, hasValue := step["value"]
		switch kind := step.Kind(); {
		case len(steps) > maxPatchSteps || max(strings.Count(path, "/"), strings.Count(from, "/")) > maxPatchDepth:
			return nil, ErrTooLarge
		case !isPointer(path), (kind == "move" || kind == "copy") && !isPointer(from), kind == "test" && !hasValue:
			return nil, errNoFit
		}
	}
	return steps, nil
}

// isPatch reports whether a client would take patch for one. Its size is a matter for [Patched].
func isPatch(patch json.RawMessage) bool {
	_, err := decodePatch(patch)
	return !errors.Is(err, errNoFit)
}

// isPointer is stricter than the library, as the client is.
func isPointer(path string) bool {
	return (path == "" || path[0] == '/') && strings.Count(path, "~") == strings.Count(path, "~0")+strings.Count(path, "~1")
}
