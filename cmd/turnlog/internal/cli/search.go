package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/turnlog/turnlog/reader/view"
)

type searchCommand struct {
	scripted
	Words []string `arg:"" sep:"none" help:"What to find. Double quotes inside an argument make a phrase."`
	Limit int      `short:"n" env:"-" default:"20" help:"Show at most this many hits, up to 1,000."`
	sessionFilters
}

func (searchCommand) Help() string {
	return `Examples:

  turnlog search flaky migration
  turnlog search '"connection refused"' --agent coder --all
  turnlog search parseConfig --json | jq -r .session_id`
}

// Validate is called by kong once the flags are parsed.
func (c *searchCommand) Validate() error {
	if c.Limit < 1 || c.Limit > 1000 {
		return errors.New("--limit must be from 1 to 1,000")
	}
	return nil
}

func (c *searchCommand) Run(ctx context.Context) error {
	among, err := c.query()
	if err != nil {
		return err
	}
	among.Limit = c.Limit
	return c.run(ctx, func(s server) error {
		found, err := s.Search(ctx, strings.Join(c.Words, " "), among)
		if err != nil {
			return err
		}
		if !found.Complete {
			defer Hint("Hits may be missing: the server has not searched everything. If it is building its index, try again later.")
		}
		return c.print(found.Hits)
	})
}

func (c *searchCommand) print(hits []view.Hit) error {
	switch {
	case c.JSON:
		return printEachJSON(hits)
	case len(hits) == 0 && !c.All && !c.Archived:
		Hint("Nothing was found. --all searches the archived sessions too.")
	case len(hits) == 0:
		Hint("Nothing was found.")
	}
	var out strings.Builder
	colour := takesColour(os.Stdout)
	for _, hit := range hits {
		if hit.In == "title" {
			fmt.Fprintf(&out, "%s  %s\n", short(hit.SessionID), marked(hit, colour))
		} else {
			fmt.Fprintf(&out, "%s  %s\n          %s\n", short(hit.SessionID), SafeLine(hit.Title), marked(hit, colour))
		}
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}

// marked is a hit's snippet, made safe, with its matches in colour if that is wanted.
func marked(hit view.Hit, colour bool) string {
	var line strings.Builder
	snippet, at := []rune(hit.Snippet), 0
	for _, m := range hit.Matches {
		if colour && at <= m.Start && m.Start < m.End && m.End <= len(snippet) {
			fmt.Fprintf(&line, "%s%s%s%s\x1b[0m", Safe(string(snippet[at:m.Start])), bold, yellow, Safe(string(snippet[m.Start:m.End])))
			at = m.End
		}
	}
	return line.String() + Safe(string(snippet[at:]))
}
