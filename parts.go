package turnlog

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi"
	"github.com/turnlog/turnlog/internal/metrics"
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
