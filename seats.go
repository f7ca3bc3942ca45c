package turnlog

import (
	"bytes"
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/progress"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
)

// seatSessions is the [relay.Sessions] of hosted seats.
type seatSessions struct{ *Server }

var fromRelay = registry.Origin{Caller: "relay"}

// Agents names the agents that were given the lender, and can use its MCP tools.
func (s seatSessions) Agents() (names []string) {
	for _, a := range s.opened {
		if a.Kind == "acp" || a.Kind == "chat" {
			names = append(names, a.Name)
		}
	}
	return names
}

// Create makes a session with no input.
func (s seatSessions) Create(ctx context.Context, agent string) (uuid.UUID, error) {
	receipt, err := s.registry.Create(ctx, agent, nil, fromRelay)
	return receipt.SessionID, err
}

// AwaitIdle restores a session, and waits until it has nothing to do.
func (s seatSessions) AwaitIdle(ctx context.Context, session uuid.UUID) error {
	changed := make(chan struct{}, 1)
	defer s.journal.Watch(reader.Stream(session), func(journal.Stream) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	if err := s.registry.Restore(ctx, session); err != nil {
		return seatError(err)
	}
	for {
		_, state, err := s.reader.State(session)
		if err != nil || !state.Unfinished() {
			return seatError(err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Send stores input.
func (s seatSessions) Send(ctx context.Context, session uuid.UUID, text string) error {
	_, err := s.registry.Submit(ctx, session, []event.Block{event.Text(text)}, fromRelay)
	return seatError(err)
}

// SendOnce looks for mark in the session's own inputs, as an idempotency key would be forgotten after a day.
func (s seatSessions) SendOnce(ctx context.Context, session uuid.UUID, mark, text string) error {
	if err := s.registry.Restore(ctx, session); err != nil {
		return seatError(err)
	}
	sent := false
	_, err := s.journal.ScanBack(reader.Stream(session), math.MaxUint64, func(r journal.Record) bool {
		kind := event.TypeOf(r.Tag)
		sent = (kind == event.TurnStarted || kind == event.InputQueued) && bytes.Contains(r.Data, []byte(mark))
		return !sent
	})
	if err != nil || sent {
		return err
	}
	return s.Send(ctx, session, text)
}

// Progress reads a session's state, and the changes in its worktree.
func (s seatSessions) Progress(ctx context.Context, session uuid.UUID) (progress.Report, error) {
	row, err := s.reader.Session(session)
	if err != nil {
		return progress.Report{}, seatError(err)
	}
	report := progress.Report{State: string(row.State), Branch: row.Branch}
	if row.Branch == "" {
		return report, nil
	}
	_, report.Folder, _ = strings.Cut(filepath.ToSlash(row.Dir)+"/", session.String()+"/") // A worktree is named for its session.
	diff, err := s.registry.Diff(ctx, session)
	switch {
	case errors.Is(err, registry.ErrNoWorktree):
		report.Problem = "its worktree is gone"
	case err != nil && ctx.Err() == nil:
		s.log.Error().Err(err).Stringer("session", session).Msg("a seat's changes could not be read")
		report.Problem = "the server's log has the cause"
	}
	for _, f := range diff.Files {
		report.Files = append(report.Files, progress.File{Path: f.Path, OldPath: f.OldPath, Status: f.Status, Added: f.Added, Removed: f.Removed})
	}
	return report, nil
}

// seatError gives the relay's names to a missing session, and to the refusals that its owner can be told.
func seatError(err error) error {
	if _, missing := errors.AsType[reader.SessionNotFoundError](err); missing {
		return relay.ErrSessionGone
	}
	if errors.Is(err, registry.ErrQueueFull) || errors.Is(err, registry.ErrClosed) {
		return progress.Refusal{Reason: err.Error()}
	}
	return err
}
