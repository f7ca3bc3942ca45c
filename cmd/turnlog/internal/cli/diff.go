package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

type diffCommand struct {
	scripted
	sessionArg
	Stat bool `env:"-" xor:"form" help:"List the files, without the patch."`
	Raw  bool `env:"-" xor:"form" help:"Leave the patch's carriage returns and control characters as they are, for a program to read."`
}

func (diffCommand) Help() string {
	return `It shows all that differs from the worktree's base, committed or not, and changes nothing.

Examples:

  turnlog diff 3f2a
  turnlog diff 3f2a --stat
  turnlog diff 3f2a --raw | git apply`
}

func (c *diffCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, c.Session, func(s server, session uuid.UUID) error {
		diff, err := s.Diff(ctx, session)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return PrintJSON(diff)
		case len(diff.Files) == 0:
			Hint("Nothing has changed on %s.", diff.Branch)
			return nil
		case c.Raw && diff.Truncated: // Half a patch might apply.
			return fmt.Errorf("the diff is too large to be sent whole: use git in the folder that 'turnlog status %s' shows", short(session))
		case c.Raw:
			if strings.ContainsRune(diff.Patch, utf8.RuneError) {
				Hint("The patch has U+FFFD, which may stand for bytes that are not UTF-8. Take such files from the folder that 'turnlog status %s' shows.", short(session))
			}
			_, err = io.WriteString(os.Stdout, diff.Patch)
			return err
		case diff.Truncated:
			defer Hint("This is not all of it. 'turnlog status %s' shows the folder that has the rest.", short(session))
		}
		if c.Stat {
			return printChangedFiles(diff.Files)
		}
		return printPatch(diff.Patch)
	})
}

func printChangedFiles(files []view.ChangedFile) error {
	var rows [][]string
	for _, file := range files {
		lines, path := fmt.Sprintf("+%d -%d", file.Added, file.Removed), file.Path
		if file.Binary {
			lines = "binary"
		}
		if file.OldPath != "" {
			path = file.OldPath + " -> " + path
		}
		rows = append(rows, []string{file.Status, lines, path})
	}
	return PrintTable(rows)
}

func printPatch(patch string) error {
	out, inHeading := newPen(os.Stdout), false
	for line := range strings.Lines(patch) {
		s := normal
		switch inHeading = strings.HasPrefix(line, "diff --git ") || inHeading && line[0] != '@'; {
		case inHeading:
			s = bold
		case line[0] == '@':
			s = faint
		case line[0] == '+':
			s = green
		case line[0] == '-':
			s = red
		}
		out.write(s, line)
	}
	return out.err
}
