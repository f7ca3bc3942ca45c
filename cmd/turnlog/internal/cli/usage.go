package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/reader/view"
)

type usageCommand struct {
	scripted
	By    string  `env:"-" default:"session" enum:"session,owner,agent,model,day" help:"Give a row to each session, owner, agent, model or day."`
	From  string  `env:"-" placeholder:"DATE" help:"Count from this date in UTC, or from this RFC 3339 time."`
	To    string  `env:"-" placeholder:"DATE" help:"Count to the end of this date, or to this time."`
	Owner *string `env:"-" placeholder:"OWNER" help:"Only this end user's."`
	Agent *string `env:"-" placeholder:"NAME" help:"Only this agent's."`
	Limit int     `env:"-" short:"n" default:"50" help:"Show at most this many rows, up to 1000. The total has them all."`
}

func (usageCommand) Help() string {
	return `Examples:

  turnlog usage
  turnlog usage --by day --from 2027-01-01 --to 2027-01-31
  turnlog usage --by owner --json | jq -r '[.key, .cost] | @csv'`
}

func (c *usageCommand) Run(ctx context.Context) error {
	owner, ownerErr := notEmpty("--owner", c.Owner)
	agent, agentErr := notEmpty("--agent", c.Agent)
	if err := errors.Join(ownerErr, agentErr); err != nil {
		return err
	}
	return c.run(ctx, func(s server) error {
		report, err := s.Usage(ctx, client.UsageQuery{By: view.Grouping(c.By), From: c.From, To: c.To, Owner: owner, Agent: agent, Limit: c.Limit})
		if err != nil {
			return err
		}
		if report.Truncated {
			defer Hint("There are more rows; -n raises the limit.")
		}
		if c.JSON {
			return printEachJSON(report.Rows)
		}
		return c.print(report)
	})
}

func (c *usageCommand) print(report view.Usage) error {
	if len(report.Rows) == 0 {
		Hint("No turn matches.")
		return nil
	}
	rows := [][]string{{strings.ToUpper(c.By), "TURNS", "INPUT", "OUTPUT", "COST", "TITLE"}}
	for _, row := range report.Rows {
		if view.Grouping(c.By) == view.BySession {
			row.Key, _, _ = strings.Cut(row.Key, "-")
		}
		rows = append(rows, usageCells(cmp.Or(row.Key, "(none)"), row.UsageSum, row.Title))
	}
	if n := report.Total.UnpricedTurns; n > 0 {
		defer Hint("The cost of %s is unknown. An agent's prices give later turns one.", count(n, "turn"))
	}
	return PrintTable(withoutIfEmpty(append(rows, usageCells("total", report.Total, "")), "TITLE"))
}

func usageCells(key string, sum view.UsageSum, title string) []string {
	return []string{key, strconv.Itoa(sum.Turns), strconv.FormatInt(sum.InputTokens, 10), strconv.FormatInt(sum.OutputTokens, 10), cmp.Or(dollars(sum.Cost), "-"), title}
}

// dollars is empty for an unknown cost, and has more digits for one below a dollar. Only what is free shows as 0.
func dollars(cost *float64) string {
	switch {
	case cost == nil:
		return ""
	case *cost > 0 && *cost < 0.0001:
		return "<$0.0001"
	case *cost > 0 && *cost < 1:
		return fmt.Sprintf("$%.4f", *cost)
	}
	return fmt.Sprintf("$%.2f", *cost)
}

// spentRows are those of a session's status.
func spentRows(spent view.Spent) (rows [][]string) {
	if spent.InputTokens+spent.OutputTokens > 0 {
		rows = append(rows, []string{"Tokens", fmt.Sprintf("%d in, %d out", spent.InputTokens, spent.OutputTokens)})
	}
	if spent.Cost != nil {
		rows = append(rows, []string{"Cost", dollars(spent.Cost)})
	}
	return rows
}
