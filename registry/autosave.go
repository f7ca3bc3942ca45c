package registry

import (
	"errors"
	"sync"
	"time"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

const (
	// saveDelay is the most text that a crash can cost.
	saveDelay = time.Second
	// saveBeat is the grid on which all sessions' saves fall, so that they share commits.
	saveBeat = 100 * time.Millisecond
)

// saveSoon makes sure that the step is saved within saveDelay.
func (o *output) saveSoon() {
	st := o.step
	if st.saveTimer != nil {
		return
	}
	st.saveTimer = time.AfterFunc(saveDelay-time.Duration(time.Now().UnixNano())%saveBeat, func() {
		_ = o.turn.do(func() error { return o.autosave(st) }) // If this fails, the step's next commit has the text.
	})
}

func (o *output) autosave(timed *step) error {
	o.bypass.open(o.step.live, o.turn.session.tip, maxStepBytes-o.step.size)
	err := o.store()
	if !errors.Is(err, journal.ErrFull) { // Then do tries again, and no other save may join it.
		timed.saveTimer = nil
	}
	for _, p := range o.bypass.close() {
		o.step.write(p.kind, p.text, p.size)
		o.saveSoon()
	}
	return err
}

// bypass streams the text that comes while an autosave holds the session's lock, so that no token waits for the disk.
// The autosave adds that text to the step before it lets go, and so nobody else sees the two differ.
type bypass struct {
	mu     sync.Mutex
	live   *sse.LiveStep // nil while it is closed
	tip    uint64
	room   int // in the step
	passed []passedText
}

type passedText struct {
	kind event.BlockType
	text string
	size int
}

func (b *bypass) open(live *sse.LiveStep, tip uint64, room int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live, b.tip, b.room = live, tip, room
}

// take reports whether it has streamed the text, which takes size bytes as JSON.
func (b *bypass) take(kind event.BlockType, text string, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.room -= size + partOverhead; b.live == nil || b.room < 0 {
		return false
	}
	b.live.Block(b.tip, textBlock(kind, text))
	b.passed = append(b.passed, passedText{kind, text, size})
	return true
}

func (b *bypass) close() (passed []passedText) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live, b.passed, passed = nil, nil, b.passed
	return passed
}
