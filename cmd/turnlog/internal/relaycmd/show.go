package relaycmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/httpapi/client"
)

type listCommand struct{ remote }

func (listCommand) Help() string { return example("list --json | jq -r .title") }

func (c *listCommand) Run(ctx context.Context) error {
	return c.run(func(api *client.Client) error {
		rows, err := list(ctx, api)
		switch {
		case err != nil:
			return err
		case c.JSON:
			for _, r := range rows {
				err = errors.Join(err, cli.PrintJSON(r))
			}
			return err
		case len(rows) == 0:
			cli.Hint("No relays. 'turnlog relay create TITLE' starts one.")
			return nil
		}
		table := [][]string{{"RELAY", "STATUS", "ROLES", "CHANGED", "TITLE"}}
		for _, r := range rows {
			table = append(table, []string{short(r.RelayID), r.Status, strings.Join(r.Roles, ","), cli.Ago(r.UpdatedAt), r.Title})
		}
		return cli.PrintTable(table)
	})
}

type showCommand struct{ target }

func (showCommand) Help() string { return example("show 3f2a") }

// standing is what three routes say of a relay.
type standing struct {
	row
	Brief        string        `json:"brief"`
	Instruction  string        `json:"instruction"`
	TurnHolder   string        `json:"turn_holder"`
	Turns        int           `json:"turns"`
	TurnsLeft    int           `json:"turns_left"`
	Version      int           `json:"version"`
	Participants []participant `json:"participants"`
	Blockers     []struct {
		RecordID string   `json:"record_id"`
		Kind     string   `json:"kind"`
		RaisedBy string   `json:"raised_by"`
		Body     string   `json:"body"`
		MustAct  []string `json:"must_act"`
	} `json:"blockers"`
	Actions []struct {
		Description string `json:"description"`
		Quote       struct {
			Body string `json:"body"`
		} `json:"quote,omitzero"`
	} `json:"actions"`
}

type participant struct {
	Role      string    `json:"role"`
	Joined    bool      `json:"joined"`
	Idle      bool      `json:"idle"`
	Ready     bool      `json:"ready"`
	Stopped   bool      `json:"stopped,omitzero"`
	Agent     string    `json:"agent,omitzero"`
	SessionID uuid.UUID `json:"session_id,omitzero"`
}

func (c *showCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var s standing
		for _, route := range []string{"", "/state", "/contract-blockers"} {
			if err := h.get(ctx, route, &s); err != nil {
				return err
			}
		}
		return c.report(s, s.String())
	})
}

func (s standing) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nrelay   %s\nstatus  %s\n", cli.SafeLine(s.Title), s.RelayID, s.Status)
	fmt.Fprintf(&text, "turns   %d taken, %d left\nplan    version %d\n\n", s.Turns, s.TurnsLeft, s.Version)
	for _, p := range s.Participants {
		fmt.Fprintf(&text, "%s: %s\n", p.Role, p)
	}
	for _, b := range s.Blockers {
		fmt.Fprintf(&text, "\nBlocked by %s %s from %s, which waits for %s:\n%s\n", b.Kind, b.RecordID, b.RaisedBy, strings.Join(b.MustAct, " and "), quoted(b.Body))
	}
	for _, a := range s.Actions {
		fmt.Fprintf(&text, "\nFor you: %s\n%s\n", a.Description, quoted(a.Quote.Body))
	}
	if len(s.Actions) == 0 {
		fmt.Fprintf(&text, "\n%s\n", s.Instruction)
	}
	return text.String()
}

func (p participant) String() string {
	switch {
	case !p.Joined:
		return "has not joined"
	case p.Stopped:
		return "stopped"
	case p.Ready:
		return "ready"
	case p.SessionID != uuid.Nil && p.Idle:
		return fmt.Sprintf("hosted by %s in session %s; idle: no call for 3 minutes", p.Agent, short(p.SessionID))
	case p.SessionID != uuid.Nil:
		return fmt.Sprintf("hosted by %s in session %s", p.Agent, short(p.SessionID))
	case p.Agent != "":
		return "hosted by " + p.Agent
	case p.Idle:
		return "idle: no call for 3 minutes"
	}
	return "joined"
}

func quoted(text string) string { return cli.Indented("    ", text) }
