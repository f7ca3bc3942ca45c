package proc

import (
	"bytes"
	"sync"
)

const maxTailBytes = 16 << 10

// tail is a writer that keeps only the end of what it is given.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - maxTailBytes; excess > 0 {
		t.kept, t.cut = t.kept[:copy(t.kept, t.kept[excess:])], true
	}
	return len(p), nil
}

// String leaves out a word that was cut in two: half a key could no longer be told for one.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.cut {
		return string(t.kept)
	}
	if space := bytes.IndexAny(t.kept, " \t\r\n"); space >= 0 {
		return "..." + string(t.kept[space:])
	}
	return "..."
}
