package relaycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
			table = append(table, []string{short(r.RelayID), r.standing(), strings.Join(r.Roles, ","), cli.Ago(r.UpdatedAt), r.Title})
		}
		return cli.PrintTable(table)
	})
}

var needs = map[string]string{"question": "answer a question", "paused": "resume it", "full": "it is full"}

// standing is the status, and what the relay needs of its owner.
func (r row) standing() string {
	if r.NeedsOwner == "" {
		return r.Status
	}
	return fmt.Sprintf("%s (needs you: %s)", r.Status, cmp.Or(needs[r.NeedsOwner], r.NeedsOwner))
}

type showCommand struct{ target }

func (showCommand) Help() string { return example("show 3f2a") }

// standing is what several routes say of a relay.
type standing struct {
	row
	Brief        string        `json:"brief"`
	Instruction  string        `json:"instruction"`
	TurnHolder   string        `json:"turn_holder"`
	Turns        int           `json:"turns"`
	TurnsLeft    int           `json:"turns_left"`
	Version      int           `json:"version"`
	Participants []participant `json:"participants"`
	Full         bool          `json:"full"`
	Blockers     []record      `json:"blockers"`
	Records      []record      `json:"records"`
	Work         []work        `json:"sessions"`
	Actions      []struct {
		Description string `json:"description"`
		Quote       struct {
			Body string `json:"body"`
		} `json:"quote,omitzero"`
	} `json:"actions"`
}

type record struct {
	RecordID string   `json:"record_id"`
	Kind     string   `json:"kind"`
	RaisedBy string   `json:"raised_by"`
	Body     string   `json:"body"`
	MustAct  []string `json:"must_act"`
	Blocking bool     `json:"blocking,omitzero"`
	Severity string   `json:"severity,omitzero"`
}

func (r record) String() string {
	lead := strings.TrimSpace("Open " + r.Severity)
	if r.Blocking {
		lead = "Blocked by"
	}
	return fmt.Sprintf("%s %s %s from %s, which waits for %s:\n%s", lead, r.Kind, r.RecordID, r.RaisedBy, strings.Join(r.MustAct, " and "), quoted(r.Body))
}

type participant struct {
	Role      string    `json:"role"`
	Joined    bool      `json:"joined"`
	Idle      bool      `json:"idle"`
	Ready     bool      `json:"ready"`
	Newcomer  bool      `json:"newcomer,omitzero"`
	Started   bool      `json:"started,omitzero"`
	Stopped   bool      `json:"stopped,omitzero"`
	Agent     string    `json:"agent,omitzero"`
	SessionID uuid.UUID `json:"session_id,omitzero"`
}

func (c *showCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var s standing
		for _, route := range []string{"", "/state", "/contract-blockers", "/open-records", "/work"} {
			if err := h.get(ctx, route, &s); err != nil {
				return err
			}
		}
		return c.report(s, s.describe(c.Address()))
	})
}

func (s standing) describe(console string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nrelay   %s\nstatus  %s\n", cli.SafeLine(s.Title), s.RelayID, s.standing())
	fmt.Fprintf(&text, "turns   %s\nplan    version %d\n\n", s.turns(), s.Version)
	for _, p := range s.Participants {
		fmt.Fprintf(&text, "%s: %s\n", p.Role, p)
	}
	for _, r := range s.Records {
		fmt.Fprintf(&text, "\n%s\n", r)
	}
	for _, w := range s.Work {
		fmt.Fprintf(&text, "\n%s", w.describe(console))
	}
	for _, a := range s.Actions {
		fmt.Fprintf(&text, "\nFor you: %s\n%s\n", a.Description, quoted(a.Quote.Body))
	}
	if len(s.Actions) == 0 {
		fmt.Fprintf(&text, "\n%s\n", s.Instruction)
	}
	if s.Status == "ready" && slices.ContainsFunc(s.Participants, func(p participant) bool { return p.Agent != "" && !p.Started }) {
		fmt.Fprintf(&text, "Tell its hosted seats to build with: turnlog relay start %s\n", short(s.RelayID))
	}
	return text.String()
}

func (s standing) turns() string {
	switch {
	case s.Full:
		return fmt.Sprintf("%d taken; the relay is full", s.Turns)
	case s.Status == "active" || s.Status == "paused":
		return fmt.Sprintf("%d taken, %d left; the turn is with %s", s.Turns, s.TurnsLeft, s.TurnHolder)
	}
	return fmt.Sprintf("%d taken, %d left", s.Turns, s.TurnsLeft)
}

func (p participant) String() string {
	switch {
	case !p.Joined:
		return "has not joined"
	case p.Stopped:
		return "stopped"
	case p.Newcomer:
		return "joined after its role's review, and has given none itself"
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
