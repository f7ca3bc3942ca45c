package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the store's name inside its folder.
const FileName = "journal.db"

// newFileName is where a store is built before it takes FileName.
const newFileName = FileName + ".new"

// lockWait covers a process that is just ending.
const lockWait = 500 * time.Millisecond

type lockMode int

const (
	besideReaders lockMode = syscall.LOCK_SH
	alone         lockMode = syscall.LOCK_EX
)

// lockFolder takes a lock that lasts until the file is closed.
// bbolt's own lock is on the store's file, and would not cover its replacement.
func lockFolder(dir string, mode lockMode) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		switch err := syscall.Flock(int(folder.Fd()), int(mode)|syscall.LOCK_NB); {
		case err == nil:
			return folder, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("locking the folder: %w", err), folder.Close())
		case time.Now().After(deadline):
			_ = folder.Close()
			return nil, ErrLocked
		}
	}
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// openBolt opens a store, and checks its format. For writing, it must have passed [checkFile].
func openBolt(path string, readOnly bool) (db *bbolt.DB, err error) {
	opts := &bbolt.Options{
		Timeout:  lockWait,
		ReadOnly: readOnly,
		// A stored freelist is written whole by every commit. Close stores it once.
		NoFreelistSync:  true,
		FreelistType:    bbolt.FreelistMapType,
		InitialMmapSize: 1 << 30, // Growing the map waits for every reader.
	}
	err = guard(func() (err error) {
		if db, err = bbolt.Open(path, 0o600, opts); err != nil {
			return err
		}
		return db.View(checkFormat)
	})
	if err == nil {
		return db, nil
	}
	if db != nil {
		_ = db.Close()
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	return nil, err
}

// explain adds the store's path and the next step to an error of opening or checking it.
func explain(dir string, err error) error {
	var step string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrLocked):
		step = "stop that one, or use another folder"
	case errors.Is(err, ErrForeignFile):
		step = "use another folder, or put a backup in its place"
	case errors.Is(err, ErrNewerFormat):
		step = "upgrade Turnlog"
	case errors.Is(err, errEmpty):
		step = "put a backup in its place, or remove it to start a new store"
	case errors.As(err, new(beyondSalvage)):
		step = "nothing can be salvaged, so put a backup in its place"
	case errors.Is(err, ErrDamaged):
		step = "put a backup in its place, or keep what is whole with `turnlog compact --salvage`"
	case errors.Is(err, ErrFull):
		step = "make room on the disk"
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no store in %s; check the folder's name (%w)", dir, err)
	default:
		return fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	return fmt.Errorf("%s: %w; %s", filepath.Join(dir, FileName), err, step)
}
