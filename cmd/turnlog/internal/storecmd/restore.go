package storecmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/turnlog/turnlog/internal/replica"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/relay"
)

// Restore is "turnlog restore".
type Restore struct {
	From    string `required:"" env:"-" placeholder:"URL" help:"The replica: a folder or s3://BUCKET/PREFIX. It is only read."`
	Data    string `default:"data" type:"path" placeholder:"DIR" help:"Build the store in this folder, which must have none (${default})."`
	At      moment `env:"-" placeholder:"TIME" help:"Leave out what came after this time, such as 2026-05-17T09:30:00Z."`
	Salvage bool   `env:"-" help:"If an object is missing or damaged, restore what came before it."`
}

// moment is a time with its zone.
type moment struct{ time time.Time }

// UnmarshalText also takes RFC 3339 with a space or in lower case, as that allows.
func (m *moment) UnmarshalText(text []byte) (err error) {
	m.time, err = time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(strings.TrimSpace(string(text)), " ", "T", 1)))
	if err != nil || m.time.IsZero() {
		return errors.New("write a time with its zone, such as 2026-05-17T09:30:00Z or 2026-05-17T11:30:00+02:00")
	}
	return nil
}

// Run builds the store, and says what it holds.
func (c *Restore) Run(ctx context.Context) error {
	folder, progress := Folder{c.Data}, newProgress()
	if err := folder.check(); err != nil {
		return err
	}
	var closed registry.Abandoned
	var paused int
	restored, err := replica.Restore{
		Dir: c.Data, Journal: options(), At: c.At.time, Salvage: c.Salvage,
		Progress: func(done, total int) { progress.show("read %d of %d objects", done, total) },
		Settle: func(j *journal.Journal) (err error) {
			progress.clear()
			progress.show("checking the store")
			if closed, err = registry.Abandon(ctx, j); err == nil {
				paused, err = relay.Abandon(j)
			}
			return err
		},
	}.From(ctx, c.From)
	if progress.clear(); errors.Is(err, context.Canceled) {
		return errors.New("interrupted; no store was written")
	} else if err != nil {
		return fmt.Errorf("no store was written: %w", err)
	}

	for _, damage := range restored.PassedOver {
		fmt.Printf("began from an older snapshot, as %v\n", damage)
	}
	if restored.Cut != nil {
		fmt.Printf("LOST: all after the time below, as %v\n", restored.Cut)
	}
	if restored.UpTo.IsZero() {
		fmt.Printf("restored %s, which has no commits\n", folder.path())
	} else {
		fmt.Printf("restored %s (%s) up to its commit of %s\n", folder.path(), mebibytes(folder.size()), restored.UpTo.Format(time.RFC3339Nano))
	}
	if !restored.DeletedUpTo.IsZero() {
		fmt.Printf("what was deleted between then and %s may be missing, or lack its last events\n", restored.DeletedUpTo.Format(time.RFC3339Nano))
	}
	fmt.Printf("turns ended: %d; gates closed: %d; waiting inputs cancelled: %d; relays paused: %d\n", closed.Turns, closed.Gates, closed.Inputs, paused)
	return nil
}
