package sse

import (
	"sync"
	"time"
)

const (
	// beat is the longest that a piece of text waits for others.
	beat = time.Millisecond
	// beatItems are as many of one step as are worth a write at once.
	beatItems = 128
)

// pacer wakes the subscribers of text together. Waking a thread costs more than all else that a token
// needs, so while tokens come more often than once a beat, they share that. One that comes alone does not wait.
type pacer struct {
	mu   sync.Mutex
	last time.Time // of the latest waking
	due  []*topic
}

// wakeSoon wakes t's subscribers within a beat.
func (p *pacer) wakeSoon(t *topic) {
	p.mu.Lock()
	since := time.Since(p.last)
	if len(p.due) == 0 && since >= beat {
		p.last = time.Now()
		p.mu.Unlock()
		t.wake()
		return
	}
	defer p.mu.Unlock()
	if p.due = append(p.due, t); len(p.due) == 1 {
		time.AfterFunc(beat-since, p.wakeDue)
	}
}

func (p *pacer) wakeDue() {
	p.mu.Lock()
	due := p.due
	p.due, p.last = make([]*topic, 0, len(due)), time.Now()
	p.mu.Unlock()
	for _, t := range due {
		t.wake()
	}
}
