package llm

import (
	"bytes"
	"encoding/json"

	"github.com/turnlog/turnlog/agent"
)

// maxArgumentBytes is where a call stops growing. It is too large to run long before.
const maxArgumentBytes = 2 * agent.MaxInputBytes

// arguments puts a call's JSON text together. Most servers send pieces to be joined,
// but some start over: after a first {}, to say it all again, or with each longer prefix.
// Which it was shows only at the end, so both readings are kept.
type arguments struct {
	joined []byte // every piece
	latest []byte // the pieces since the last fresh start
}

func (a *arguments) add(piece []byte) {
	if len(a.joined) < maxArgumentBytes {
		a.joined = append(a.joined, piece...)
	}
	if opensObject(piece) {
		whole := isObject(a.latest)
		if whole && string(squeezed(piece)) == "{}" {
			return
		}
		if whole || len(a.latest) <= 2*len(piece) && bytes.HasPrefix(squeezed(piece), squeezed(a.latest)) {
			a.latest = a.latest[:0]
		}
	}
	if len(a.latest) < maxArgumentBytes {
		a.latest = append(a.latest, piece...)
	}
}

func (a *arguments) size() int { return len(a.joined) + len(a.latest) }

// result is the reading that gives an object, or else the text as it came.
func (a *arguments) result() []byte {
	for _, text := range [][]byte{a.joined, a.latest, bytes.TrimPrefix(a.joined, []byte("{}"))} {
		if isObject(text) {
			return text
		}
	}
	return a.joined
}

func opensObject(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }

func isObject(text []byte) bool {
	return opensObject(text) && bytes.HasSuffix(bytes.TrimSpace(text), []byte("}")) && json.Valid(text)
}

// squeezed is text without white space.
func squeezed(text []byte) []byte { return bytes.Join(bytes.Fields(text), nil) }

// isRetoldBy reports whether piece fills in empty arguments or repeats them, and so belongs to the same call.
func (a *arguments) isRetoldBy(piece []byte) bool {
	old, told := squeezed(a.latest), squeezed(piece)
	return string(old) == "{}" || bytes.HasPrefix(old, told)
}
