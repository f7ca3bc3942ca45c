package sse

import (
	"errors"
	"io"
	"iter"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/journal"
)

const (
	// batchBytes is how much is gathered for one write, give or take a frame.
	batchBytes = 64 << 10
	// largeBytes is the size above which a frame's content is not copied for each subscriber.
	largeBytes = 64 << 10
	// pieceBytes is the most that is written under one deadline, so that a large event on a slow line is no stall.
	pieceBytes = 128 << 10
	// maxPooledBytes is the largest buffer that is used again.
	maxPooledBytes = 256 << 10
	// deadlineRenewals is how often, at most, a deadline is set within the stall timeout.
	deadlineRenewals = 32
)

// batches are borrowed for one write, so that an idle subscriber holds none.
var batches = sync.Pool{New: func() any { return new(batch) }}

// sender writes to one client. Its writes report whether the client took the bytes.
type sender struct {
	hub     *Hub
	w       http.ResponseWriter
	control http.ResponseController

	// A deadline is dear beside a token, so one serves many writes. But on HTTP/2 it ends an idle stream too.
	keepsDeadline bool
	renewAt       time.Time
}

func (h *Hub) senderTo(w http.ResponseWriter, r *http.Request) sender {
	return sender{hub: h, w: w, control: *http.NewResponseController(w), keepsDeadline: r.ProtoMajor == 1}
}

// pump sends one batch, and reports whether the stream is still open.
func (s *sender) pump(fill filler) (wait <-chan struct{}, open bool, err error) {
	b := batches.Get().(*batch)
	wait, err = fill(b)
	large, largeEnd, empty := b.large, b.largeEnd, len(b.buf) == 0
	open = s.write(b.buf)
	if b.empty(); cap(b.buf) <= maxPooledBytes {
		batches.Put(b)
	}
	if open && err == nil && large != nil {
		open, err = s.writeLarge(large, largeEnd)
	}
	open = open && (empty || s.flush()) && err == nil
	if errors.Is(err, journal.ErrNotFound) || errors.Is(err, io.EOF) {
		err = nil
	}
	return wait, open, err
}

// writeLarge holds one piece at a time, so that is all that a client who stalls can keep in memory.
// It has a copy of the sender, so that the loop does not move every subscriber's to the heap.
func (s sender) writeLarge(content iter.Seq2[[]byte, error], end string) (taken bool, err error) {
	for piece, err := range content {
		if err != nil {
			return false, err
		}
		s.hub.bulk.do(runtime.Gosched) // The write may stall, so it follows its turn and is no part of it.
		if !s.write(piece) {
			return false, nil
		}
	}
	return s.write([]byte(end)), nil
}

func (s *sender) write(frames []byte) bool {
	for piece := range slices.Chunk(frames, pieceBytes) {
		s.renewDeadline()
		if _, err := s.w.Write(piece); err != nil {
			return false
		}
	}
	return true
}

func (s *sender) flush() bool {
	if s.control.Flush() != nil {
		return false
	}
	if !s.keepsDeadline {
		s.renewAt = time.Time{}
		_ = s.control.SetWriteDeadline(time.Time{})
	}
	return true
}

// renewDeadline leaves the next write at least the stall timeout.
func (s *sender) renewDeadline() {
	if patience := s.hub.opts.StallTimeout; time.Until(s.renewAt) <= 0 {
		s.renewAt = time.Now().Add(patience / deadlineRenewals)
		_ = s.control.SetWriteDeadline(s.renewAt.Add(patience)) // Test recorders have none.
	}
}

// throttle makes work on large events take turns, on half of the cores. A thousand subscribers
// who each have an image to send then wait here, and not in the scheduler's queue ahead of every turn.
type throttle chan struct{}

func newThrottle() throttle { return make(throttle, max(1, runtime.GOMAXPROCS(0)/2)) }

// do runs work, which must not wait for a client.
func (t throttle) do(work func()) {
	t <- struct{}{}
	defer func() { <-t }()
	work()
}
