package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// Backup returns a store file with every stream as it stood at one moment, and its
// size. The caller closes it. It holds each append that returned before the call, none
// that failed, and nothing deleted. Every record is checked, so damage fails the backup.
//
// The file is first built beside the store, with no name and in short read transactions,
// so writers never wait for whoever reads it. Backups are built one at a time.
func (j *Journal) Backup(ctx context.Context) (file io.ReadCloser, size int64, err error) {
	select {
	case j.backupTurn <- struct{}{}:
		defer func() { <-j.backupTurn }()
	case <-ctx.Done():
		return nil, 0, fmt.Errorf("%w: another backup is being built: %w", ErrBusy, ctx.Err())
	}
	j.setKeepRows(true)
	defer j.setKeepRows(false)

	f, err := os.CreateTemp(j.lock.Name(), FileName+".backup-*")
	if err != nil {
		return nil, 0, orFull(err)
	}
	size, err = build(f, func(b *builder) error {
		if err := os.Remove(f.Name()); err != nil { // so that a crash leaves nothing behind
			return err
		}
		return j.fillBackup(ctx, b)
	})
	if err != nil {
		_ = os.Remove(f.Name())
		return nil, 0, errors.Join(advise(err), f.Close())
	}
	return f, size, nil
}

func (j *Journal) setKeepRows(keep bool) {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.keepRows = keep; !keep && len(j.hidden) > 0 {
		j.filer.wake()
	}
}

func (j *Journal) fillBackup(ctx context.Context, b *builder) error {
	streams, err := j.inventory()
	if err != nil {
		return err
	}
	for i := range streams {
		if err := j.copyStream(ctx, b, &streams[i]); err != nil {
			return err
		}
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	return b.setNumbers(numbers{clock: uint64(j.clock), floor: j.floor, copy: 1})
}

// copyStream copies a stream's records, and makes its caches afresh.
func (j *Journal) copyStream(ctx context.Context, b *builder, t *tail) error {
	s := t.head.Stream
	if j.opts.Folds[s.Kind] == nil {
		var snapshot []byte
		err := j.view(func(tx *bbolt.Tx) error { _, snapshot, _ = storedHead(tx, s); return nil })
		if err != nil {
			return err
		}
		if len(snapshot) > 0 { // The copy would not know whether the stream is unfinished.
			return fmt.Errorf("%s cannot be copied without the fold of its kind", s)
		}
	}
	h, err := j.reread(t, func(run []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return b.putRun(run)
	})
	if err != nil {
		return err
	}
	return b.putHead(h)
}
