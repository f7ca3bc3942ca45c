package turnlog

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/internal/metrics"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
)

// This file joins the parts that may not import each other.

// gauges reads the figures of /metrics.
func (s *Server) gauges() metrics.Gauges {
	g := metrics.Gauges{Writable: s.journal.Err() == nil, LimitBytes: s.opts.MaxStoreBytes, Subscribers: s.hub.Subscribers()}
	size, err := s.journal.Stats()
	if g.Damaged, g.Scrubs = size.Damaged, size.Scrubs; err != nil {
		s.log.Error().Err(err).Msg("the store was not measured")
	} else {
		g.Store = &metrics.Store{UsedBytes: size.UsedBytes, FileBytes: size.FileBytes, BacklogBytes: size.BacklogBytes}
	}
	if gates, err := s.reader.CountGates(); err != nil {
		s.log.Error().Err(err).Msg("the open gates were not counted")
	} else {
		g.OpenGates = &gates
	}
	if s.registry != nil {
		n := s.registry.Stats()
		g.Sessions = &metrics.Sessions{Live: n.LiveSessions, TurnsDone: n.TurnsDone, TurnsFailed: n.TurnsFailed, TurnsInterrupted: n.TurnsInterrupted}
	}
	return g
}

// relayOwner takes the API's callers for the owner, each with its scope. A token for one session opens no relay.
func relayOwner(r *http.Request) (relay.Grant, bool) {
	caller, ok := httpapi.CallerOf(r)
	grant := relay.Grant{Write: caller.Scope.Includes(httpapi.Write), Delete: caller.Scope.Includes(httpapi.Admin)}
	if caller.Lifetime != nil {
		grant.Revoked = caller.Lifetime.Done()
	}
	return grant, ok && caller.Scope.Includes(httpapi.Read) && caller.Session == uuid.Nil
}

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

// seatError gives a missing session the relay's name for it.
func seatError(err error) error {
	if _, missing := errors.AsType[reader.SessionNotFoundError](err); missing {
		return relay.ErrSessionGone
	}
	return err
}
