package storecmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/cli"
	"github.com/turnlog/turnlog/internal/search"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Compact is "turnlog compact".
type Compact struct {
	Folder
	Salvage bool `env:"-" help:"Go on past damage: leave out what is damaged, and keep the old file beside the new."`
}

// Run rewrites the store.
func (c *Compact) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	before, progress, salvaged := c.size(), newProgress(), false
	how := journal.CompactOptions{Progress: func(done, total int) { progress.show("copied %d of %d streams", done, total) }}
	kept := map[journal.Kind]int{}
	if c.Salvage {
		how.Kept = func(s journal.Stream) { kept[s.Kind]++ }
		how.Salvage = func(damage error) {
			progress.clear()
			fmt.Println("passed over:", cli.SafeLine(damage.Error()))
			salvaged = true
		}
	}
	err := journal.Compact(ctx, c.Data, options(), how)
	progress.clear()
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; the store is as it was")
	case err != nil:
		return err
	case salvaged:
		fmt.Printf("sessions salvaged: %d; relays: %d\n", kept[event.SessionStream], kept[event.RelayStream])
		fmt.Printf("the old file is kept as %s.damaged-*\n", c.path())
	}
	fmt.Printf("%s went from %s to %s\n", c.path(), mebibytes(before), mebibytes(c.size()))
	return search.Remove(c.Data) // It may have words of deleted sessions, which nothing else has now.
}
