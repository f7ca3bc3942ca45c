package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// Capabilities say which protocol a server speaks.
type Capabilities struct {
	Protocol string   `json:"protocol"`
	Version  int      `json:"version"`
	Features []string `json:"features"`
}

// Capabilities asks which protocol the server speaks.
func (c *Client) Capabilities(ctx context.Context) (Capabilities, error) {
	return get[Capabilities](ctx, c, "/v1/capabilities")
}

// Healthy is nil if the server answers.
func (c *Client) Healthy(ctx context.Context) error {
	return c.exchange(ctx, http.MethodGet, "/healthz", http.Header{}, nil, nil)
}

// Ready is nil if the server can store new work.
func (c *Client) Ready(ctx context.Context) error {
	return c.exchange(ctx, http.MethodGet, "/readyz", http.Header{}, nil, nil)
}

// Agent is an agent that sessions can be created with.
type Agent struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Warning, if set, is for whoever chooses the agent: it may run tools without asking.
	Warning string `json:"warning,omitzero"`
}

// Agents lists the server's agents, the default first.
func (c *Client) Agents(ctx context.Context) ([]Agent, error) {
	reply, err := get[struct{ Agents []Agent }](ctx, c, "/v1/agents")
	return reply.Agents, err
}

// Setting is one that an agent's sessions take.
type Setting struct {
	Name    string   `json:"name"`
	Choices []string `json:"choices,omitzero"` // any value will do if there are none
}

// Settings lists, by the name of each agent, the settings that the caller may give its sessions.
func (c *Client) Settings(ctx context.Context) (map[string][]Setting, error) {
	reply, err := get[struct {
		Agents []struct {
			Name     string
			Settings []Setting
		}
	}](ctx, c, "/v1/agents")
	byAgent := map[string][]Setting{}
	for _, a := range reply.Agents {
		byAgent[a.Name] = a.Settings
	}
	return byAgent, err
}

// List is a page of sessions, the latest active first.
type List[Row any] struct {
	Sessions []Row `json:"sessions"`
	NextSkip int   `json:"next_skip"`
	Done     bool  `json:"done"`
}

// List returns up to limit sessions, at most 1,000.
func (c *Client) List(ctx context.Context, skip, limit int) (List[view.Row], error) {
	return get[List[view.Row]](ctx, c, fmt.Sprintf("/v1/sessions?skip=%d&limit=%d", skip, limit))
}

// Overview is a session's row in the fuller list.
type Overview struct {
	view.Overview
	Live bool `json:"live"`
}

// Overview is [Client.List] with each session's agent, gates and waiting input. It leaves out archived sessions; [Client.Sessions] can list them.
func (c *Client) Overview(ctx context.Context, skip, limit int) (List[Overview], error) {
	return get[List[Overview]](ctx, c, fmt.Sprintf("/v1/overview?skip=%d&limit=%d", skip, limit))
}

// OverviewOf returns one session's row.
func (c *Client) OverviewOf(ctx context.Context, session uuid.UUID) (Overview, error) {
	return get[Overview](ctx, c, sessionPath(session, "/overview"))
}

// Status returns the status of a session, live or stored.
func (c *Client) Status(ctx context.Context, session uuid.UUID) (view.Status, error) {
	return get[view.Status](ctx, c, sessionPath(session, "/status"))
}

// AgentReport returns the plan, the mode and the model that a session's agent last reported.
func (c *Client) AgentReport(ctx context.Context, session uuid.UUID) (view.AgentReport, error) {
	return get[view.AgentReport](ctx, c, sessionPath(session, "/agent"))
}

// Page is a part of a session's journal.
type Page struct {
	Events []view.Entry `json:"events"`
	Next   uint64       `json:"next_journal_seq"` // the cursor for the next page, also when Done
	Done   bool         `json:"done"`
}

// Journal returns up to limit events, at most 1,000, from the number from on.
func (c *Client) Journal(ctx context.Context, session uuid.UUID, from uint64, limit int) (Page, error) {
	return get[Page](ctx, c, sessionPath(session, "/journal?from_journal_seq=%d&limit=%d", from, limit))
}

// History is [Client.Journal] backwards: the events below the number before, or the last ones for 0, newest first.
func (c *Client) History(ctx context.Context, session uuid.UUID, before uint64, limit int) (Page, error) {
	path := sessionPath(session, "/history?limit=%d", limit)
	if before != 0 {
		path += fmt.Sprintf("&before_journal_seq=%d", before)
	}
	reply, err := get[struct {
		Page
		Before uint64 `json:"next_before_journal_seq"`
	}](ctx, c, path)
	reply.Next = reply.Before
	return reply.Page, err
}

// Gates returns the open gates of all sessions, oldest first.
func (c *Client) Gates(ctx context.Context) ([]view.OpenGate, error) {
	page, err := c.OpenGates(ctx, GateQuery{})
	gates := page.Gates
	for err == nil && page.NextCursor != "" {
		page, err = c.OpenGates(ctx, GateQuery{Cursor: page.NextCursor})
		gates = append(gates, page.Gates...)
	}
	return gates, err
}

// Queue returns a session's waiting input, in the order in which it will run.
func (c *Client) Queue(ctx context.Context, session uuid.UUID) ([]view.WaitingInput, error) {
	reply, err := get[struct{ Inputs []view.WaitingInput }](ctx, c, sessionPath(session, "/queue"))
	return reply.Inputs, err
}

// Changes follows the list: a frame "changed" holds an [Overview], and "deleted" a session_id.
// None is replayed, so read the list at each [CaughtUp], which starts every connection.
func (c *Client) Changes(ctx context.Context, opts StreamOptions) iter.Seq2[Frame, error] {
	opts.noReplay = true
	return c.Follow(ctx, "/v1/changes", opts)
}
