package storecmd

import (
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/journal"
)

// Verify is "turnlog verify".
type Verify struct{ Folder }

// Run prints a line for each problem, and fails if there is one.
func (c *Verify) Run() error {
	if err := c.check(); err != nil {
		return err
	}
	err := journal.Verify(c.Data, options())
	if err == nil {
		fmt.Printf("%s is whole (%s)\n", c.path(), mebibytes(c.size()))
		return nil
	}
	found, isList := err.(interface{ Unwrap() []error })
	if !isList || !errors.Is(err, journal.ErrDamaged) {
		return err
	}
	for _, problem := range found.Unwrap() {
		fmt.Println(cli.SafeLine(problem.Error()))
	}
	return fmt.Errorf("%s is damaged (s/ID is a session, r/ID a relay, t/ID tokens); "+
		"put a backup in its place, or keep what is whole with `turnlog compact --salvage`; "+
		"if only a session's records are damaged, deleting it with `turnlog rm ID` is enough", c.path())
}
