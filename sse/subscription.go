package sse

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/journal"
)

// Source makes the frames of one subscription.
type Source interface {
	// Next appends whole frames to buf. It is called again when wait is ready, or at
	// once if wait is nil, and may be called sooner. An error ends the stream.
	Next(buf []byte) (frames []byte, wait <-chan struct{}, err error)
}

// Subscription is a place among the hub's subscribers. Its owner must close it.
type Subscription struct {
	hub     *Hub
	source  Source
	release func()
}

// Subscribe follows a stream whose public records are JSON on one line. It
// misses nothing that is stored after it returns. A stream that does not exist gives [journal.ErrNotFound].
func (h *Hub) Subscribe(stream journal.Stream, cursor Cursor) (*Subscription, error) {
	f := &follower{journal: h.journal, topic: h.join(stream)}
	sub, err := h.Follow(f, func() { h.leave(f.topic) })
	if err != nil {
		return nil, err
	}
	if err := f.start(cursor); err != nil {
		sub.Close()
		return nil, err
	}
	return sub, nil
}

// Follow gives any source the hub's heartbeats and limits. release is called
// once: when the subscription is closed, or now if it is refused.
func (h *Hub) Follow(source Source, release func()) (*Subscription, error) {
	sub := &Subscription{h, source, sync.OnceFunc(func() { h.subscribers.Add(-1); release() })}
	if h.subscribers.Add(1) > int64(h.opts.MaxSubscribers) {
		sub.Close()
		return nil, ErrTooManySubscribers
	}
	return sub, nil
}

// Close gives up the subscription. It may be called more than once.
func (s *Subscription) Close() { s.release() }

// Serve sends the headers and then frames, until the request ends, the client
// stalls, the stream is deleted or the hub closes. It returns an error only if
// reading failed, which is for the log: the reply has begun.
func (s *Subscription) Serve(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
	out := sender{w, http.NewResponseController(w), s.hub.opts.StallTimeout}
	if r.Method == http.MethodHead || out.control.Flush() != nil {
		return nil
	}

	heartbeat := time.NewTicker(s.hub.opts.Heartbeat)
	defer heartbeat.Stop()
	for closing, ctx := false, r.Context(); ctx.Err() == nil; {
		wait, open, err := s.pump(out)
		if !open || (closing && wait != nil) {
			return err
		}
		if wait == nil {
			continue
		}
		select {
		case <-wait:
		case <-ctx.Done():
		case <-s.hub.closed:
			closing = true
		case <-heartbeat.C:
			if !out.send([]byte(pingFrame)) {
				return nil
			}
		}
	}
	return nil
}

// buffers are borrowed for one write, so that an idle subscriber holds none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// pump sends one batch, and reports whether the stream is still open.
func (s *Subscription) pump(out sender) (wait <-chan struct{}, open bool, err error) {
	buf := buffers.Get().(*[]byte)
	*buf, wait, err = s.source.Next((*buf)[:0])
	open = out.send(*buf) && err == nil
	if cap(*buf) <= 4*batchBytes {
		buffers.Put(buf)
	}
	if errors.Is(err, journal.ErrNotFound) {
		err = nil
	}
	return wait, open, err
}

type sender struct {
	w            http.ResponseWriter
	control      *http.ResponseController
	stallTimeout time.Duration
}

// send reports whether the client took frames. Each piece gets its own deadline,
// so that a large event on a slow line is no stall.
func (s sender) send(frames []byte) bool {
	if len(frames) == 0 {
		return true
	}
	for piece := range slices.Chunk(frames, 2*batchBytes) {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.stallTimeout)) // Test recorders have none.
		if _, err := s.w.Write(piece); err != nil {
			return false
		}
	}
	if s.control.Flush() != nil {
		return false
	}
	_ = s.control.SetWriteDeadline(time.Time{})
	return true
}
