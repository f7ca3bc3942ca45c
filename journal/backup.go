package journal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// Backup returns a copy of the store and its size. The caller closes it.
func (j *Journal) Backup(_ context.Context) (io.ReadCloser, int64, error) {
	f, err := os.CreateTemp(filepath.Dir(j.db.Path()), FileName+".backup-*")
	if err != nil {
		return nil, 0, err
	}
	defer os.Remove(f.Name())
	j.writeMu.Lock()
	err = j.view(func(tx *bbolt.Tx) error { return tx.CopyFile(f.Name(), 0o600) })
	j.writeMu.Unlock()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	db, err := openBolt(f.Name(), false)
	if err == nil {
		err = errors.Join(db.Update(func(tx *bbolt.Tx) error { return setMetaNumber(tx, copyName, 1) }), db.Close())
	}
	info, statErr := f.Stat()
	if err = errors.Join(err, statErr); err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}
