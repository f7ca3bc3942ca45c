package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// releaseWait is how long Delete waits for a session's agent to let go, and for its worktree to be committed and removed.
const releaseWait = 10 * time.Second

// expiryWidth is how many sessions are deleted at once, so that they share commits.
const expiryWidth = 128

// Delete removes a session for good, live or stored, with the files that no other has. Its turn is stopped and its streams end.
func (r *Registry) Delete(ctx context.Context, id uuid.UUID) error {
	var released <-chan struct{}
	err := r.with(ctx, id, func(s *session) (err error) { released, err = s.delete(); return err })
	if err != nil {
		return err
	}
	select {
	case <-released:
	case <-time.After(releaseWait):
	case <-ctx.Done():
	}
	return nil
}

func (s *session) delete() (released <-chan struct{}, err error) {
	list, err := s.registry.filesOf(s.id)
	if errors.Is(err, journal.ErrDamaged) {
		s.log().Warn().Err(err).Msg("a damaged session is deleted; any files that it got after the damage stay in the store")
	} else if err != nil {
		return nil, err
	}
	change := s.registry.files.Begin(s.id)
	if err = change.Note(context.Background(), list...); err == nil {
		err = s.registry.journal.Delete(reader.Stream(s.id))
	}
	if err != nil {
		change.Settle()
		if errors.Is(err, journal.ErrNotFound) {
			err = reader.SessionNotFoundError{SessionID: s.id}
		}
		return nil, err
	}
	release, done := s.releaser(), make(chan struct{})
	s.registry.workers.Go(func() { change.Settle(); release(); s.registry.retireWorktree(s.id); close(done) })
	s.drop()
	return done, nil
}

// releaser returns what to run, with no lock, once s is dropped: it waits for the agent, then has it let go.
func (s *session) releaser() func() {
	releaser, holds := s.agent.(agent.Releaser)
	holds = holds && s.live.Load()
	returned := s.turn.running()
	return func() {
		if returned != nil {
			<-returned
		}
		if holds {
			releaser.Release(s.id)
		}
	}
}

// Expire deletes the sessions that have not been active since a time, and counts
// them. It spares any with an open turn, an open gate or waiting input.
func (r *Registry) Expire(ctx context.Context, since time.Time) (deleted int, err error) {
	idle, err := r.journal.Idle(event.SessionStream, since)
	// Neighbours by id share their pages in the store.
	slices.SortFunc(idle, func(a, b journal.Head) int { return bytes.Compare(a.Stream.ID[:], b.Stream.ID[:]) })
	var count atomic.Int64
	var expiring errgroup.Group
	expiring.SetLimit(expiryWidth)
	for _, candidate := range idle {
		if ctx.Err() != nil {
			break
		}
		expiring.Go(func() error {
			err := r.with(ctx, candidate.Stream.ID, func(s *session) error {
				head, state, err := r.reader.State(s.id) // again, now that nothing can change it
				if err != nil || state.Unfinished() || !head.Active.Before(since) {
					return err
				}
				if _, err = s.delete(); err == nil {
					count.Add(1)
				}
				return err
			})
			if errors.As(err, &reader.SessionNotFoundError{}) {
				return nil
			}
			return err
		})
	}
	err = cmp.Or(err, expiring.Wait(), ctx.Err())
	return int(count.Load()), err
}

// shutDown stops the session for Close.
func (s *session) shutDown(ctx context.Context) {
	s.mu.Lock()
	t, release := s.turn, s.releaser()
	returned, err := t.running(), error(nil)
	switch {
	case returned == nil:
	case t.canPark():
		err = t.park()
		t.detach()
	default:
		err = t.interrupt(ctx, s.batch(), event.ReasonShutdown)
	}
	s.mu.Unlock()

	if returned != nil && err == nil {
		select {
		case <-returned:
		case <-ctx.Done():
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if returned != nil && err == nil {
		err = t.end(s.batch(), nil) // if the agent has not stopped in time
	}
	if err != nil {
		s.log().Error().Err(err).Msg("a turn was not closed at shutdown; the next start will do it")
	}
	s.registry.workers.Go(release)
	s.drop()
}
