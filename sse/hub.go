// Package sse sends a journal's streams to subscribers as server-sent events.
//
// A subscriber is a cursor over the journal and over the running step, plus a
// signal to wake it. Nothing is queued for it, so:
//   - it gets each enduring event once, in order, with the journal's number as the id;
//   - it gets all of a step's text before the StepDone, in larger frames if it is slow;
//   - if it stalls it delays nobody, and holds at most 256 KiB and the step that it is in.
//
// What is large, or has to be decoded, is prepared once for all subscribers, in a cache of 64 MiB.
package sse

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/turnlog/turnlog/journal"
)

// Errors of subscribing, beside the journal's.
var (
	ErrCursorAhead        = errors.New("the cursor is past the end of the journal")
	ErrTooManySubscribers = errors.New("too many subscribers")
)

// Options configure a hub. The zero value gives the defaults.
type Options struct {
	Heartbeat      time.Duration // between ": ping" comments; 15 s
	StallTimeout   time.Duration // a subscriber that takes no bytes for this long is cut off; 30 s
	MaxSubscribers int           // 20,000
}

// Hub joins a journal's writers and its subscribers. It has no goroutine of its own.
type Hub struct {
	journal *journal.Journal
	opts    Options
	cache   *cache
	bulk    throttle
	pacer   pacer

	subscribers atomic.Int64
	closeOnce   sync.Once
	closed      chan struct{}

	mu     sync.Mutex
	topics map[journal.Stream]*topic
}

// NewHub returns a hub for j's streams.
func NewHub(j *journal.Journal, opts Options) *Hub {
	opts.Heartbeat = cmp.Or(opts.Heartbeat, 15*time.Second)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, 30*time.Second)
	opts.MaxSubscribers = cmp.Or(opts.MaxSubscribers, 20_000)
	bulk := newThrottle()
	return &Hub{journal: j, opts: opts, cache: newCache(j, bulk), bulk: bulk, closed: make(chan struct{}), topics: map[journal.Stream]*topic{}}
}

// Subscribers counts the open subscriptions.
func (h *Hub) Subscribers() int { return int(h.subscribers.Load()) }

// Close makes every subscription end once it has sent what is stored.
func (h *Hub) Close() { h.closeOnce.Do(func() { close(h.closed) }) }

// Done is closed when the hub is. Requests that wait without being streams end with it too.
func (h *Hub) Done() <-chan struct{} { return h.closed }

// topic is where a stream's running step and its subscribers meet. It lives while it has either.
type topic struct {
	stream  journal.Stream
	users   int // guarded by Hub.mu
	unwatch func()

	followers atomic.Int32

	mu      sync.Mutex
	commits uint64 // of the stream, since the topic began
	isDue   bool   // the pacer is to wake it
	step    *LiveStep
	kept    []*LiveStep // that have ended, oldest first

	// These are nil while nobody waits, and a writer's cost does not grow with its readers.
	first   chan struct{} // of one subscriber
	changed chan struct{} // of all others
}

func (h *Hub) join(stream journal.Stream) *topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[stream]
	if t == nil {
		t = &topic{stream: stream}
		t.unwatch = h.journal.Watch(stream, func(journal.Stream) { t.change(func() { t.commits++ }) })
		h.topics[stream] = t
	}
	t.users++
	return t
}

func (h *Hub) leave(t *topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.users--; t.users == 0 {
		t.unwatch()
		delete(h.topics, t.stream)
	}
}

// change runs fn under the topic's lock and wakes its subscribers.
func (t *topic) change(fn func()) {
	t.mu.Lock()
	fn()
	first, changed := t.first, t.changed
	t.first, t.changed, t.isDue = nil, nil, false
	t.mu.Unlock()
	select {
	case first <- struct{}{}:
	default:
	}
	if changed != nil {
		close(changed)
	}
}

func (t *topic) wake() { t.change(func() {}) }

// nextChange returns a channel that is ready after the next change, or sooner, and the commits so far.
// The first to ask gets its own channel again, so that a lone subscriber needs no new one for each token.
func (t *topic) nextChange(own *chan struct{}) (wait <-chan struct{}, commits uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.first == nil || t.first == *own {
		if *own == nil {
			*own = make(chan struct{}, 1)
		}
		t.first = *own
		return t.first, t.commits
	}
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return t.changed, t.commits
}

func (t *topic) runningStep() *LiveStep {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.step
}
