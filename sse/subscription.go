package sse

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Source makes the frames of one subscription.
type Source interface {
	// Next appends whole frames to buf. It is called again when wait is ready, or at
	// once if wait is nil, and may be called sooner. An error ends the stream, and io.EOF
	// ends it without a fault.
	Next(buf []byte) (frames []byte, wait <-chan struct{}, err error)
}

// filler adds a subscription's next frames to a batch. Its results are those of [Source.Next].
type filler func(*batch) (wait <-chan struct{}, err error)

// Subscription is a place among the hub's subscribers. Its owner must close it.
type Subscription struct {
	hub      *Hub
	fill     filler
	follower *follower // nil for a Source
	release  func()
	closing  sync.Once
}

// Subscribe follows a stream whose public records are JSON on one line. It
// misses nothing that is stored after it returns. A stream that does not exist gives [journal.ErrNotFound].
func (h *Hub) Subscribe(stream journal.Stream, cursor Cursor) (*Subscription, error) {
	f := &follower{hub: h, topic: h.join(stream)}
	f.topic.followers.Add(1)
	sub, err := h.admit(f.fillFrames, func() { f.topic.followers.Add(-1); h.leave(f.topic) })
	if err != nil {
		return nil, err
	}
	if err := f.start(cursor); err != nil {
		sub.Close()
		return nil, err
	}
	sub.follower = f
	return sub, nil
}

// Follow gives any source the hub's heartbeats and limits. release is called
// once: when the subscription is closed, or now if it is refused.
func (h *Hub) Follow(source Source, release func()) (*Subscription, error) {
	return h.admit(func(b *batch) (wait <-chan struct{}, err error) {
		b.buf, wait, err = source.Next(b.buf)
		return wait, err
	}, release)
}

func (h *Hub) admit(fill filler, release func()) (*Subscription, error) {
	sub := &Subscription{hub: h, fill: fill, release: release}
	if h.subscribers.Add(1) > int64(h.opts.MaxSubscribers) {
		sub.Close()
		return nil, ErrTooManySubscribers
	}
	return sub, nil
}

// Close gives up the subscription. It may be called more than once.
func (s *Subscription) Close() {
	s.closing.Do(func() { s.hub.subscribers.Add(-1); s.release() })
}

// Serve sends the headers and then frames, until the request ends, the client
// stalls, the stream is deleted or the hub closes. It returns an error only if
// reading failed, which is for the log: the reply has begun.
func (s *Subscription) Serve(w http.ResponseWriter, r *http.Request) error {
	return s.serve(w, r, s.fill)
}

// ServeTranslated is [Subscription.Serve] for an adapter to another protocol. translate gets a session's
// stream as values, with the same order and guarantees, and the client gets what it makes of them.
// A value is decoded once, however many follow.
func (s *Subscription) ServeTranslated(w http.ResponseWriter, r *http.Request, translate feed.Translator) error {
	if s.follower == nil || s.follower.topic.stream.Kind != event.SessionStream {
		return errors.New("only a session's stream can be followed as values")
	}
	return s.serve(w, r, s.follower.translatedBy(translate))
}

func (s *Subscription) serve(w http.ResponseWriter, r *http.Request, fill filler) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
	out := s.hub.senderTo(w, r)
	if r.Method == http.MethodHead || out.control.Flush() != nil {
		return nil
	}

	defer out.renewDeadline() // for the end of the reply
	heartbeat := time.NewTicker(s.hub.opts.Heartbeat)
	defer heartbeat.Stop()
	for closing, ctx := false, r.Context(); ctx.Err() == nil; {
		wait, open, err := out.pump(fill)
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
			if !out.write([]byte(pingFrame)) || !out.flush() {
				return nil
			}
		}
	}
	return nil
}
