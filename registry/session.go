package registry

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/credential"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

const (
	// queueWait is how long a request waits for a place in the journal's queue.
	queueWait = 5 * time.Second
	// roomPoll is how often work in progress tries a full disk again.
	roomPoll = 250 * time.Millisecond
)

// session is one session in memory. Methods with no lock of their own need mu held.
type session struct {
	registry *Registry
	id       uuid.UUID
	live     atomic.Bool // changes under mu

	// mu is held across commits, so what is decided from state is still true when it is stored.
	mu      sync.Mutex
	dropped bool          // it has left the registry's map
	tip     uint64        // of its stream
	state   *reader.State // the journal's fold at tip
	agent   agent.Agent
	turn    *turn  // the open turn
	dir     string // where its agent works, with links resolved; set before a turn runs, if the agent works in a folder

	followUp agent.Func // waits for the end of the turn that asked for it
}

// use runs fn under the lock, unless s was dropped first. Afterwards a session that holds nothing is dropped.
func (s *session) use(ctx context.Context, fn func(*session) error) (ran bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped {
		return false, nil
	}
	if s.registry.isClosing() {
		err = ErrClosed
	} else if err = credential.Check(ctx); err == nil { // It can end while a request waits for the lock.
		if s.registry.recovering.Load() {
			_ = s.load() // If fn needs the session, it meets the same error.
		}
		err = fn(s)
	}
	if !s.live.Load() && s.turn == nil {
		s.drop()
	}
	return true, err
}

// drop takes s out of the registry. It writes nothing from then on.
func (s *session) drop() {
	if s.dropped {
		return
	}
	s.dropped = true
	if s.live.Swap(false) {
		s.registry.counts.live.Add(-1)
	}
	if s.turn != nil {
		s.turn.detach()
	}
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	delete(s.registry.sessions, s.id)
}

func (s *session) goLive() {
	if !s.live.Swap(true) {
		s.registry.counts.live.Add(1)
	}
}

func (s *session) log() *zerolog.Logger {
	return new(s.registry.opts.Log.With().Stringer("session_id", s.id).Logger())
}

// commit stores b for a request, which gives up if the journal's queue stays full.
func (s *session) commit(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queueWait)
	defer cancel()
	return s.append(ctx, b)
}

func (s *session) append(ctx context.Context, b *batch) error {
	if b.err != nil || len(b.records) == 0 {
		return b.err
	}
	head, err := s.registry.journal.Append(ctx, reader.Stream(s.id), b.records...)
	if err != nil {
		return err
	}
	s.tip = head.Tip
	s.state, err = reader.StateOf(head)
	return err
}

// untilRoom repeats attempt while the disk is full, so that work in progress goes on once there is room.
// It gives up when stop is closed or the registry closes.
func (r *Registry) untilRoom(stop <-chan struct{}, attempt func() error) error {
	for {
		err := attempt()
		if !errors.Is(err, journal.ErrFull) {
			return err
		}
		select {
		case <-time.After(roomPoll):
		case <-stop:
			return err
		case <-r.closing:
			return err
		}
	}
}
