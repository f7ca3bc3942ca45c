// Package relaycmd is "turnlog relay": the owner's side of a relay, over its REST routes.
package relaycmd

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/relay"
)

const relaysPath = relay.Prefix + "relays"

// Command is "turnlog relay".
type Command struct {
	Create    createCommand    `cmd:"" help:"Create a relay, and print the text to paste into each agent."`
	List      listCommand      `cmd:"" aliases:"ls" help:"List the relays, the latest changed first."`
	Show      showCommand      `cmd:"" help:"Show where a relay stands."`
	Watch     watchCommand     `cmd:"" help:"Print a relay's transcript, and follow it until it is ready or closed."`
	Intervene interveneCommand `cmd:"" help:"Step in. Nobody can approve until the agents have responded."`
	Settle    settleCommand    `cmd:"" help:"Answer a question, accept or reject a decision, resolve a finding or withdraw an intervention."`
	Pause     pauseCommand     `cmd:"" help:"Stop the agents from writing."`
	Resume    resumeCommand    `cmd:"" help:"Go on after a pause."`
	Close     closeCommand     `cmd:"" help:"End a relay for good."`
	Invite    inviteCommand    `cmd:"" help:"Invite a role again."`
	Save      saveCommand      `cmd:"" help:"Save the contract and the handoffs to a folder."`
	Start     startCommand     `cmd:"" help:"Tell the hosted seats of a ready relay to build their tasks."`
	Rm        rmCommand        `cmd:"" help:"Delete a closed relay."`
}

// Help is shown by kong.
func (Command) Help() string {
	return `Two coding agents agree on a contract before they build. The start of a relay's id is enough to name it.

Examples:

  turnlog relay create 'Todo app' --roles server,web --brief 'A todo list with a JSON API.'
  turnlog relay watch 3f2a
  turnlog relay intervene 3f2a 'Use SQLite.'
  turnlog relay save 3f2a --dir plan`
}

// remote is the flags that every subcommand has.
type remote struct {
	cli.Remote
	JSON bool `env:"-" help:"Print JSON, one object a line."`
}

func (r remote) run(work func(*client.Client) error) error {
	c, err := r.Client()
	if err != nil {
		return err
	}
	return r.Explain(work(c))
}

// report prints a reply for a script, or text for a person.
func (r remote) report(reply any, text string) error {
	if r.JSON {
		return cli.PrintJSON(reply)
	}
	_, err := fmt.Println(cli.Safe(strings.TrimRight(text, "\n")))
	return err
}

// target is the flags and the argument of a subcommand about one relay.
type target struct {
	remote
	Relay string `arg:"" help:"A relay's id, or the start of it."`
}

// handle calls one relay's routes.
type handle struct {
	client *client.Client
	id     uuid.UUID
}

func (t target) runOn(ctx context.Context, work func(handle) error) error {
	return t.run(func(c *client.Client) error {
		id, err := find(ctx, c, t.Relay)
		if err != nil {
			return err
		}
		return work(handle{c, id})
	})
}

func (h handle) path(route string) string { return relaysPath + "/" + h.id.String() + route }

func (h handle) get(ctx context.Context, route string, out any) error {
	return h.client.Do(ctx, http.MethodGet, h.path(route), nil, out)
}

func (h handle) post(ctx context.Context, route string, in, out any) error {
	return h.client.Do(ctx, http.MethodPost, h.path(route), in, out)
}

type row struct {
	RelayID    uuid.UUID `json:"relay_id"`
	Title      string    `json:"title"`
	Roles      []string  `json:"roles"`
	Status     string    `json:"status"`
	NeedsOwner string    `json:"needs_owner,omitzero"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

func list(ctx context.Context, c *client.Client) (rows []row, err error) {
	for more := true; more; {
		var page struct {
			Relays []row
			More   bool
		}
		if err := c.Do(ctx, http.MethodGet, fmt.Sprintf("%s?limit=1000&skip=%d", relaysPath, len(rows)), nil, &page); err != nil {
			return nil, err
		}
		rows, more = append(rows, page.Relays...), page.More
	}
	return rows, nil
}

func find(ctx context.Context, c *client.Client, prefix string) (uuid.UUID, error) {
	if id, err := uuid.Parse(strings.TrimSpace(prefix)); err == nil {
		return id, nil
	}
	rows, err := list(ctx, c)
	if err != nil {
		return uuid.Nil, err
	}
	ids := make([]uuid.UUID, len(rows))
	for i, r := range rows {
		ids[i] = r.RelayID
	}
	return cli.Match("relay", prefix, ids)
}

func short(id uuid.UUID) string { return id.String()[:8] }
