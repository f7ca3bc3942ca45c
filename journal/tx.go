package journal

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// advise adds the next step to damage that is met in an open store.
func advise(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w; stop the server and run `turnlog verify` to see what is affected", err)
	}
	return err
}

// guard runs fn, and turns the panic or fault with which bbolt meets a damaged page into an error.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = damaged("a page lies past the end of the file, or the disk cannot read it")
		default:
			err = damaged("a page cannot be read (%v)", cause)
		}
	}()
	return fn()
}

// view runs a read transaction. An open one can hold up the writer, so fn must
// not wait for the network or for a lock.
func (j *Journal) view(fn func(*bbolt.Tx) error) error {
	err := guard(func() error { return j.db.View(fn) })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return ErrClosed
	}
	return err
}

// update runs a write transaction. The caller holds writeMu. An error from fn
// just rolls back. A failed commit stops all writing, since its data may be on
// disk or not, unless the disk was full and bbolt is back where it started.
func (j *Journal) update(fn func(*bbolt.Tx) error) error {
	if j.failure != nil {
		return j.failure
	}
	// Not db.Update: after a panic it walks every page on a goroutine that no guard covers.
	tx, err := j.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // which does nothing once Commit has returned
	if err := guard(func() error { return fn(tx) }); err != nil {
		return err
	}
	committing := tx.ID()
	err = guard(tx.Commit)
	switch {
	case err == nil:
		return nil
	case isDiskFull(err) && !j.isVisible(committing):
		return orFull(err)
	}
	return j.fail(err)
}

// exclusive is update for callers with nothing to change in memory.
func (j *Journal) exclusive(fn func(*bbolt.Tx) error) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	return j.update(fn)
}

// fail stops all writing. The caller holds writeMu.
func (j *Journal) fail(cause error) error {
	j.opts.Log.Error().Err(cause).Msg("the journal stopped writing; reads go on; check the disk, then restart")
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = fmt.Errorf("%w: %w", ErrFailed, cause)
	return j.failure
}

func (j *Journal) isVisible(txID int) bool {
	current := txID
	_ = j.view(func(tx *bbolt.Tx) error { current = tx.ID(); return nil })
	return current >= txID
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
