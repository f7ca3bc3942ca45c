package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const (
	listPage    = 1000
	historyPage = 32
	notFound    = "session_not_found"
)

// server is a client with the steps that subcommands share.
type server struct{ *client.Client }

// run does a subcommand's work, and explains its error.
func (r Remote) run(ctx context.Context, work func(server) error) error {
	c, err := r.Client()
	if err != nil {
		return err
	}
	if err = work(server{c}); err != nil && ctx.Err() != nil {
		return exitError{exitSignal, "stopped by a signal; what the server has taken goes on"}
	}
	return r.Explain(err)
}

// runOn is run for the session that prefix names.
func (r Remote) runOn(ctx context.Context, prefix string, work func(server, uuid.UUID) error) error {
	return r.run(ctx, func(s server) error {
		session, err := s.find(ctx, prefix)
		if err != nil {
			return err
		}
		return work(s, session)
	})
}

// find returns the session whose id starts with prefix. A whole id is not looked up.
func (s server) find(ctx context.Context, prefix string) (uuid.UUID, error) {
	if id, err := uuid.Parse(strings.TrimSpace(prefix)); err == nil && id != uuid.Nil {
		return id, nil
	}
	var ids []uuid.UUID
	start := strings.ToLower(strings.TrimSpace(prefix))
	if start == "" {
		return Match("session", prefix, nil)
	}
	for row, err := range s.AllSessions(ctx, client.SessionQuery{IDPrefix: start, Archived: "all", Limit: 2}) {
		if client.Code(err) == "invalid_parameter" { // No id starts that way.
			break
		} else if err != nil {
			return uuid.Nil, err
		}
		if !strings.HasPrefix(row.SessionID.String(), start) {
			return uuid.Nil, errors.New("the server is older than this program, and cannot look up the start of an id: give the whole id")
		}
		if ids = append(ids, row.SessionID); len(ids) == 2 {
			break
		}
	}
	return Match("session", prefix, ids)
}

// restoring runs a request that needs the session live, and restores it if it is not.
func (s server) restoring(ctx context.Context, session uuid.UUID, request func() error) error {
	if err := request(); client.Code(err) != notFound {
		return err
	}
	if err := s.Restore(ctx, session); err != nil {
		return err
	}
	return request()
}

// restoreUnstarted takes a session with an open turn. If a restart came before the agent had that turn's input, only a restore runs it.
func (s server) restoreUnstarted(ctx context.Context, session uuid.UUID) error {
	row, err := s.OverviewOf(ctx, session)
	if err != nil || row.Live || row.State != reader.Idle {
		return err
	}
	return s.Restore(ctx, session)
}

// say sends an input to a session or, if that is [uuid.Nil], to a new one. key may be empty.
func (s server) say(ctx context.Context, session uuid.UUID, wanted client.NewSession, in *input, key string) (receipt client.Receipt, err error) {
	var opts []client.RequestOption
	if key != "" {
		opts = append(opts, client.IdempotencyKey(key))
	}
	receipt.SessionID = session
	if session == uuid.Nil {
		if len(in.uploads) == 0 { // A file needs its session first.
			wanted.Blocks = []event.Block{event.Text(in.text)}
		}
		if receipt, err = s.Start(ctx, wanted, opts...); err != nil || wanted.Blocks != nil {
			return receipt, err
		}
	}
	blocks, err := in.blocks(ctx, s, receipt.SessionID, key)
	if err != nil {
		return receipt, err
	}
	err = s.restoring(ctx, receipt.SessionID, func() (err error) {
		receipt.CommandID, err = s.Input(ctx, receipt.SessionID, blocks, opts...)
		return err
	})
	return receipt, err
}

// resolve answers a gate of a session, live or stored.
func (s server) resolve(ctx context.Context, session, gate uuid.UUID, response event.GateResponse) error {
	return s.restoring(ctx, session, func() error { return s.Answer(ctx, session, gate, response) })
}

// agent returns the server's agent of that name, or its default for "".
func (s server) agent(ctx context.Context, name string) (client.Agent, error) {
	agents, err := s.Agents(ctx)
	if err != nil {
		return client.Agent{}, err
	}
	var names []string
	for _, a := range agents {
		if name == "" || name == a.Name {
			return a, nil
		}
		if a.Warning != "" {
			a.Name += " (" + a.Warning + ")"
		}
		names = append(names, a.Name)
	}
	if len(names) == 0 {
		return client.Agent{}, errors.New("the server is read-only, and runs no agent")
	}
	return client.Agent{}, fmt.Errorf("the server has no agent %q; it has %s", name, strings.Join(names, ", "))
}

// warning is the line that says what to know before using an agent.
func warning(agent client.Agent) string {
	return SafeLine("[warning about " + agent.Name + ": " + agent.Warning + "]")
}

// searchBack returns the number of the latest event for which found holds, or 0.
func (s server) searchBack(ctx context.Context, session uuid.UUID, found func(uint64, *event.Event) bool) (uint64, error) {
	for page := (client.Page{}); !page.Done; {
		var err error
		if page, err = s.History(ctx, session, page.Next, historyPage); err != nil {
			return 0, err
		}
		for _, entry := range page.Events {
			var e event.Event
			if err := json.Unmarshal(entry.Event, &e); err != nil {
				return 0, err
			}
			if found(entry.JournalSeq, &e) {
				return entry.JournalSeq, nil
			}
		}
	}
	return 0, nil
}
