package journal

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rs/zerolog"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

// disk is the open file: its transactions, its size, and whether it still takes writes.
type disk struct {
	db       *bbolt.DB
	file     *os.File // the same, to look at its pages; nil in a store that is only inspected
	folder   *os.File // locked
	maxBytes int64
	log      zerolog.Logger

	damagedPage atomic.Bool           // one was met, so the next start has to check the whole file
	trap        atomic.Pointer[error] // set when one was met that makes even reading unsafe

	// writeMu is held from the start of a write transaction until memory agrees with it.
	writeMu sync.Mutex
	failure atomic.Pointer[error] // set, under writeMu, when writing stops for good
	// mustRaise makes the next commit bring the store to this build's format. It is guarded by writeMu.
	mustRaise bool
	// withNextWrite, if set, is part of the next transaction that commits. It is guarded by writeMu.
	withNextWrite func(*bbolt.Tx) error
}

// view runs a read transaction. An open one can hold up the writer, so fn must
// not wait for the network or for a lock.
func (d *disk) view(fn func(*bbolt.Tx) error) error {
	if trap := d.trap.Load(); trap != nil {
		return *trap
	}
	err := guard(func() error { return d.db.View(fn) })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return ErrClosed
	}
	return err
}

// write runs a write transaction. If that commits, it calls publish, which
// may be nil, to make memory agree before any other write can start.
func (d *disk) write(fn func(*bbolt.Tx) error, publish func()) error {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	err := d.update(fn)
	if err == nil && publish != nil {
		publish()
	}
	return err
}

// betweenWrites runs fn while the disk and memory agree, and stay as they are.
func (d *disk) betweenWrites(fn func()) {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	fn()
}

// update is write for a caller that holds writeMu. An error from fn just rolls
// back. A failed commit stops all writing, since its data may be on disk or
// not, unless the disk was full and bbolt is back where it started.
func (d *disk) update(fn func(*bbolt.Tx) error) error {
	if err := d.err(); err != nil {
		return err
	}
	// Not db.Update: after a panic it walks every page on a goroutine that no guard covers.
	tx, err := d.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // which does nothing once Commit has returned
	if d.mustRaise {                     // In the same commit, so that an older release never meets what this one wrote.
		if err := guard(func() error { return raiseFormat(tx) }); err != nil {
			return err
		}
	}
	if d.withNextWrite != nil {
		if err := guard(func() error { return d.withNextWrite(tx) }); err != nil {
			return err
		}
	}
	if err := guard(func() error { return fn(tx) }); err != nil {
		return err
	}
	if err := guard(func() error { return pageError(pages.CheckWrite(tx)) }); err != nil {
		d.damagedPage.Store(true)
		return err
	}
	committing := tx.ID()
	d.db.AllocSize = int(min(max(tx.Size()/32, 256<<10), 16<<20)) // The file grows by a share of its size.
	err = guard(tx.Commit)
	switch {
	case err == nil:
		d.mustRaise, d.withNextWrite = false, nil
		return nil
	case isDiskFull(err) && !d.isVisible(committing):
		return orFull(err)
	}
	return d.fail(err)
}

func (d *disk) isVisible(txID int) bool {
	current := txID
	_ = d.view(func(tx *bbolt.Tx) error { current = tx.ID(); return nil })
	return current >= txID
}

// fail stops all writing. The caller holds writeMu.
func (d *disk) fail(cause error) error {
	step := "check the disk"
	if errors.Is(cause, errPanicked) {
		step = "fix the program"
	}
	d.log.Error().Err(cause).Msg("the journal stopped writing; reads go on; " + step + ", then restart")
	d.refuseWrites(fmt.Errorf("%w: %w", ErrFailed, cause))
	return d.err()
}

// shutOut fails every later transaction.
func (d *disk) shutOut(damage error) { d.trap.CompareAndSwap(nil, &damage) }

func (d *disk) refuseWrites(why error) { d.failure.Store(&why) }

// err is nil while the disk takes writes.
func (d *disk) err() error {
	if why := d.failure.Load(); why != nil {
		return *why
	}
	if trap := d.trap.Load(); trap != nil {
		return fmt.Errorf("%w: %w", ErrFailed, *trap)
	}
	return nil
}

// size returns the bytes of the pages in use, and of all pages.
func (d *disk) size() (used, all int64, err error) {
	err = d.view(func(tx *bbolt.Tx) error {
		pages := d.db.Stats() // Its FreeAlloc is not set before the first commit.
		all = tx.Size()
		used = all - int64(pages.FreePageN+pages.PendingPageN)*int64(d.db.Info().PageSize)
		return nil
	})
	return used, all, err
}

func (d *disk) room() error {
	if d.maxBytes == 0 {
		return nil
	}
	used, _, err := d.size()
	if err == nil && used >= d.maxBytes {
		return ErrFull
	}
	return err
}

// finish is the last write. It spares the next open from rebuilding the freelist and, unless a page is damaged, from checking the file.
func (d *disk) finish(last func(*bbolt.Tx) error) (err error) {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	if err = d.update(func(tx *bbolt.Tx) error { d.db.NoFreelistSync = false; return last(tx) }); err == nil && !d.damagedPage.Load() {
		err = orFull(vouch(d.file))
	}
	return err
}

func (d *disk) close() error {
	d.betweenWrites(func() { d.refuseWrites(ErrClosed) })
	if d.file != nil {
		defer d.file.Close() // Nothing depends on what was written through it.
	}
	return errors.Join(d.db.Close(), d.folder.Close())
}

// orFull marks the error of a full disk as [ErrFull].
func orFull(err error) error {
	if err != nil && isDiskFull(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// isDiskFull goes by the message, because bbolt does not wrap the errors of growing its file.
func isDiskFull(err error) bool {
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(err.Error(), errno.Error()) {
			return true
		}
	}
	return false
}

// packed returns a bucket whose pages are filled before they split, which suits keys that only rise.
func packed(tx *bbolt.Tx, name []byte) *bbolt.Bucket {
	b := tx.Bucket(name)
	b.FillPercent = 1
	return b
}

// seekBefore moves c to the last key below key.
func seekBefore(c *bbolt.Cursor, key []byte) (k, v []byte) {
	if k, _ := c.Seek(key); k == nil {
		return c.Last()
	}
	return c.Prev()
}
