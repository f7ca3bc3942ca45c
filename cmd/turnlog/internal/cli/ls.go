package cli

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/turnlog/turnlog/httpapi/client"
)

type lsCommand struct {
	scripted
	Limit uint `short:"n" default:"50" help:"List at most this many; 0 lists all."`
	sessionFilters
}

func (lsCommand) Help() string {
	return `Examples:

  turnlog ls
  turnlog ls --owner alice --meta plan=pro --all
  turnlog ls -n 0 --state failed --json | jq -r .session_id`
}

func (c *lsCommand) Run(ctx context.Context) error {
	query, err := c.query()
	if err != nil {
		return err
	}
	if query.Limit = listPage; c.Limit != 0 && c.Limit < listPage {
		query.Limit = int(c.Limit) + 1 // One more tells whether there are more.
	}
	return c.run(ctx, func(s server) error {
		var sessions []client.Session
		for session, err := range s.AllSessions(ctx, query) {
			if err != nil {
				return err
			}
			sessions = append(sessions, session)
			if c.Limit != 0 && uint(len(sessions)) > c.Limit {
				break
			}
		}
		if c.Limit != 0 && uint(len(sessions)) > c.Limit {
			sessions = sessions[:c.Limit]
			defer Hint("There are more; -n 0 lists all.")
		}
		return c.print(sessions)
	})
}

func (c *lsCommand) print(sessions []client.Session) error {
	switch {
	case c.JSON:
		return printEachJSON(sessions)
	case len(sessions) == 0 && c.narrow():
		Hint("No session matches.")
		return nil
	case len(sessions) == 0:
		Hint("No sessions yet. 'turnlog chat' starts one.")
		return nil
	}
	rows := [][]string{{"ID", "STATE", "AGENT", "ACTIVE", "OWNER", "FOLDER", "BRANCH", "TITLE"}}
	for _, o := range sessions {
		state := stateOf(o)
		if o.WaitingInputs > 0 {
			state += fmt.Sprintf(" +%d waiting", o.WaitingInputs)
		}
		rows = append(rows, []string{short(o.SessionID), state, o.Agent, Ago(o.LastActiveAt), o.Owner, folderName(o), o.Branch, o.Title})
	}
	return PrintTable(withoutIfEmpty(rows, "OWNER", "FOLDER", "BRANCH"))
}

// folderName is that of the folder which a session has chosen. That of its worktree would only repeat its id.
func folderName(row client.Session) string {
	if row.Settings.Dir == "" {
		return ""
	}
	return path.Base(row.Settings.Dir)
}

func stateOf(row client.Session) string {
	if row.WaitingForProcess {
		return "waiting for a process"
	}
	if row.Archived {
		return string(row.State) + ", archived"
	}
	return string(row.State)
}

// withoutIfEmpty drops those of the named columns that have nothing below their heading.
func withoutIfEmpty(rows [][]string, headings ...string) [][]string {
	for _, heading := range headings {
		column := slices.Index(rows[0], heading)
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		for i, row := range rows {
			rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return rows
}
