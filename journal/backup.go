package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Backup returns a store file with every stream as it stood at one moment, and its
// size. The caller closes it. It holds each append that returned before the call, none
// that failed, and nothing deleted. Every record is checked, so damage fails the backup.
//
// The file is first built beside the store, with no name and in short read transactions,
// so writers never wait for whoever reads it. While others write, it takes half of a core at most. Backups are built one at a time.
func (j *Journal) Backup(ctx context.Context) (file io.ReadCloser, size int64, err error) {
	return j.backups.take(ctx)
}

// backups builds copies of an open store.
type backups struct {
	*store
	filer *filer
	turn  chan struct{} // holds a token while one is being built
}

func (bs backups) take(ctx context.Context) (file io.ReadCloser, size int64, err error) {
	select {
	case bs.turn <- struct{}{}:
		defer func() { <-bs.turn }()
	case <-ctx.Done():
		return nil, 0, fmt.Errorf("%w: another backup is being built: %w", ErrBusy, ctx.Err())
	}
	bs.setBackingUp(true) // A stream that is deleted meanwhile is still to be copied.
	defer func() {
		if bs.setBackingUp(false); len(bs.memory.deletedStreams()) > 0 {
			bs.filer.due.raise()
		}
	}()

	f, err := os.CreateTemp(bs.disk.folder.Name(), FileName+".backup-*")
	if err != nil {
		return nil, 0, orFull(err)
	}
	size, err = build(f, func(b *builder) error {
		if err := os.Remove(f.Name()); err != nil { // so that a crash leaves nothing behind
			return err
		}
		return bs.fill(ctx, b)
	})
	if err != nil {
		_ = os.Remove(f.Name())
		return nil, 0, errors.Join(advise(err), f.Close())
	}
	return f, size, nil
}

func (bs backups) setBackingUp(on bool) { bs.disk.betweenWrites(func() { bs.backingUp = on }) }

func (bs backups) fill(ctx context.Context, b *builder) error {
	rd := reader{bs.store}
	used, all, err := bs.disk.size()
	if err != nil {
		return err
	}
	c := backupCopy{reader: rd, to: b, synced: used >= syncedFrom, index: map[string][]pair{}, stepStart: time.Now()}
	if err := c.readAhead(ctx, all); err != nil {
		return err
	}
	streams, ordered, err := rd.inventoryWithOrder()
	if err != nil {
		return err
	}
	if err := cmp.Or(c.copyAll(ctx, streams), ctx.Err()); err != nil {
		return err
	}
	if err := bs.order.copyOrder(b, ordered, streams); err != nil {
		return err
	}
	var now clock
	bs.disk.betweenWrites(func() { now = *bs.clock })
	return b.setNumbers(numbers{clock: uint64(now.last), floor: now.floor, copy: 1})
}
