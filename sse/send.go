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
)

// batches are borrowed for one write, so that an idle subscriber holds none.
var batches = sync.Pool{New: func() any { return new(batch) }}

// sender writes to one client. Its writes report whether the client took the bytes.
type sender struct {
	hub     *Hub
	w       http.ResponseWriter
	control *http.ResponseController
}

func (h *Hub) senderTo(w http.ResponseWriter) sender {
	return sender{h, w, http.NewResponseController(w)}
}

// pump sends one batch, and reports whether the stream is still open.
func (s sender) pump(fill filler) (wait <-chan struct{}, open bool, err error) {
	b := batches.Get().(*batch)
	wait, err = fill(b)
	large, largeEnd, empty := b.large, b.largeEnd, len(b.buf) == 0
	open = s.write(b.buf)
	if *b = (batch{buf: b.buf[:0]}); cap(b.buf) <= maxPooledBytes {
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

func (s sender) write(frames []byte) bool {
	for piece := range slices.Chunk(frames, pieceBytes) {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.hub.opts.StallTimeout)) // Test recorders have none.
		if _, err := s.w.Write(piece); err != nil {
			return false
		}
	}
	return true
}

func (s sender) flush() bool {
	if s.control.Flush() != nil {
		return false
	}
	_ = s.control.SetWriteDeadline(time.Time{})
	return true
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
