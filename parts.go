// Package seats lends the registry's sessions to the relay, which may not import it.
package seats

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
)

// Sessions is a [relay.Sessions].
type Sessions struct {
	Journal  *journal.Journal
	Registry *registry.Registry
}

var origin = registry.Origin{Caller: "relay"}

// Agents names the agents that can use MCP tools.
func (s Sessions) Agents() (names []string) {
	for _, a := range s.Registry.Agents() {
		if a.Kind == "acp" || a.Kind == "chat" {
			names = append(names, a.Name)
		}
	}
	return names
}

// Create makes a session with no input.
func (s Sessions) Create(ctx context.Context, agent string) (uuid.UUID, error) {
	receipt, err := s.Registry.Create(ctx, agent, nil, origin)
	return receipt.SessionID, err
}

// AwaitIdle restores a session, and waits until it has nothing to do.
func (s Sessions) AwaitIdle(ctx context.Context, session uuid.UUID) error {
	changed := make(chan struct{}, 1)
	defer s.Journal.Watch(reader.Stream(session), func(journal.Stream) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	if err := s.Registry.Restore(ctx, session); err != nil {
		return gone(err)
	}
	for {
		_, state, err := reader.New(s.Journal).State(session)
		if err != nil || !state.Unfinished() {
			return gone(err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Send stores input.
func (s Sessions) Send(ctx context.Context, session uuid.UUID, text string) error {
	_, err := s.Registry.Submit(ctx, session, []event.Block{event.Text(text)}, origin)
	return gone(err)
}

func gone(err error) error {
	if _, missing := errors.AsType[reader.SessionNotFoundError](err); missing {
		return relay.ErrSessionGone
	}
	return err
}
