package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// CompactOptions configure [Compact]. The zero value is safe.
type CompactOptions struct {
	// Progress is called after each stream.
	Progress func(done, total int)
	// Kept is told of each stream that goes into the new file.
	Kept func(Stream)
	// Salvage, if set, makes Compact go on past damage, and is told of each piece.
	// Damaged streams are then left out, and the old file is kept as journal.db.damaged-TIME.
	Salvage func(damage error)
}

// Compact rewrites the store in dir, which must not be open, without its free pages
// and with its caches made afresh. It needs room for the copy. Until that is whole
// and on disk the store is untouched, so it is safe to stop at any moment.
func Compact(ctx context.Context, dir string, opts Options, how CompactOptions) error {
	open := survey.open
	if how.Salvage != nil {
		open = survey.openDefused
	}
	in, err := inspect(dir, opts, alone, open)
	if err != nil {
		return explain(dir, err)
	}
	c := compaction{inspection: in, CompactOptions: how, path: filepath.Join(dir, FileName)}
	err = install(dir, func(b *builder) (err error) {
		defer catchPanic(&err, "a callback of Compact", Stream{})
		return c.fill(ctx, b)
	})
	return errors.Join(explain(dir, err), in.disk.close())
}

type compaction struct {
	*inspection
	CompactOptions
	path     string
	salvaged bool // some damage was passed over
}

func (c *compaction) fill(ctx context.Context, b *builder) error {
	streams, ordered, err := c.inventoryWithOrder()
	c.note(err)
	for _, problem := range c.problems {
		if err := c.passOver(problem); err != nil {
			return err
		}
		c.numbers.copy = 1 // Records may be lost unnoticed, and their numbers must not come again.
	}
	for i := range streams {
		if err := c.copyIfWhole(ctx, b, &streams[i]); err != nil {
			return err
		}
		if c.Progress != nil {
			c.Progress(i+1, len(streams))
		}
	}
	if err := c.copyOrder(b, ordered, streams); err != nil {
		return err
	}
	c.numbers.clock = uint64(c.clock.last)
	if err := errors.Join(b.setNumbers(c.numbers), inheritOwner(b.file, c.path)); err != nil || !c.salvaged {
		return err
	}
	return os.Link(c.path, c.path+".damaged-"+time.Now().UTC().Format("20060102T150405.000"))
}

func (c *compaction) copyIfWhole(ctx context.Context, b *builder, t *tail) error {
	if c.Salvage != nil {
		if _, err := c.foldAgain(t, func([]byte) error { return ctx.Err() }); err != nil {
			return c.passOver(blame(t.head.Stream, err))
		}
	}
	err := c.copyStream(ctx, b, t)
	if err == nil && c.Kept != nil {
		c.Kept(t.head.Stream)
	}
	return err
}

// copyOrder keeps the followers' cursors good, unless something had to be left out.
func (c *compaction) copyOrder(b *builder, ordered orderCopy, streams []tail) error {
	if !c.salvaged {
		if err := c.order.verify(ordered.view, streams); err != nil && c.passOver(err) != nil {
			return err
		}
	}
	if c.salvaged {
		ordered.lose()
	}
	return c.order.copyOrder(b, ordered, streams)
}

// passOver returns err, unless it is damage and that is to be passed over.
func (c *compaction) passOver(err error) error {
	if c.Salvage == nil || !errors.Is(err, ErrDamaged) {
		return err
	}
	c.salvaged = true
	c.Salvage(err)
	return nil
}

// inheritOwner keeps a store that root compacts usable by the server's account.
func inheritOwner(f *os.File, from string) error {
	info, err := os.Stat(from)
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return f.Chown(int(owner.Uid), int(owner.Gid))
}
