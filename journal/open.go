package journal

import (
	"container/list"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the store's name inside its folder.
const FileName = "journal.db"

// Errors of [Open], beside [ErrDamaged]. Each message says what to do next.
var (
	ErrLocked      = errors.New("the store is in use by another process")
	ErrForeignFile = errors.New("the file is not a Turnlog store")
	ErrNewerFormat = errors.New("the store was written by a newer Turnlog")
)

const lockWait = 500 * time.Millisecond

// Open opens the store in dir, and creates both if they are missing, unless it is to be read-only.
func Open(dir string, opts Options) (*Journal, error) { return open(dir, opts, defaultTuning) }

func open(dir string, opts Options, tuning tuning) (*Journal, error) {
	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !opts.ReadOnly {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("creating the store: %w", err)
		}
	}
	db, err := openBolt(path, opts.ReadOnly)
	if err != nil {
		return nil, err
	}
	j := &Journal{
		db: db, opts: opts, tuning: tuning,
		requests:   make(chan *request, tuning.queueLength),
		tails:      map[Stream]*tail{},
		recent:     map[Kind]*list.List{},
		keys:       map[recordKey]place{},
		unfinished: map[Stream]struct{}{},
		hidden:     map[Stream]hiding{},
		watchers:   watchers{byStream: map[Stream]map[*func(Stream)]struct{}{}},
		filer:      filer{due: make(chan struct{}, 1), stop: make(chan struct{})},
	}
	if err := j.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return j, nil
}

// create makes an empty store under another name first, since a power cut while bbolt sets up a file can ruin it.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, FileName+".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bbolt.Open(temp.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(createBuckets), db.Close()); err != nil {
		return err
	}
	// A link, unlike a rename, cannot replace the store of a server that was quicker.
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return setMetaNumber(tx, formatName, formatVersion)
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func openBolt(path string, readOnly bool) (db *bbolt.DB, err error) {
	opts := &bbolt.Options{
		Timeout:  lockWait,
		ReadOnly: readOnly,
		// A stored freelist is written whole by every commit. Close stores it once.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	}
	if runtime.GOOS != "windows" { // where this would size the file
		opts.InitialMmapSize = 1 << 30 // Growing the map waits for every reader.
	}
	err = guard(func() (err error) { db, err = bbolt.Open(path, 0o600, opts); return err })
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s: %w; stop that one, or use another folder", path, ErrLocked)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return db, nil
}

func checkFormat(tx *bbolt.Tx) error {
	if tx.Bucket(metaBucket) == nil || metaNumber(tx, formatName) == 0 {
		return fmt.Errorf("%w; use another folder", ErrForeignFile)
	}
	if format := metaNumber(tx, formatName); format > formatVersion {
		return fmt.Errorf("%w: it has format %d, and this build reads up to %d; upgrade Turnlog", ErrNewerFormat, format, formatVersion)
	}
	return nil
}

// start loads the store into memory and, unless it is read-only, starts its writers.
func (j *Journal) start() error {
	var isCopy bool
	err := j.view(func(tx *bbolt.Tx) error {
		if err := checkFormat(tx); err != nil {
			return err
		}
		isCopy = metaNumber(tx, copyName) != 0
		return j.load(tx)
	})
	if err != nil {
		return err
	}
	if j.opts.ReadOnly {
		j.failure = ErrReadOnly
		return nil
	}
	if isCopy {
		if err := j.raiseFloor(); err != nil {
			return err
		}
	}
	if j.backlog >= j.tuning.fileAt || len(j.hidden) > 0 {
		j.filer.wake()
	}
	j.workers.Go(j.commitLoop)
	j.workers.Go(j.fileLoop)
	return nil
}

func (j *Journal) load(tx *bbolt.Tx) error {
	j.clock, j.floor = int64(metaNumber(tx, clockName)), metaNumber(tx, floorName)
	err := errors.Join(
		tx.Bucket(purgeBucket).ForEach(func(key, _ []byte) error { j.hidden[streamOf(key)] = beingDeleted; return nil }),
		tx.Bucket(unfinishedBucket).ForEach(func(key, _ []byte) error { j.markUnfinished(streamOf(key), true); return nil }),
	)
	if err != nil {
		return err
	}
	return j.replayLog(tx)
}

// raiseFloor turns a backup into a store of its own; see nextSeq.
func (j *Journal) raiseFloor() error {
	j.floor = uint64(j.tick().UnixMicro()) + 1
	j.clock = int64(j.floor) * int64(time.Microsecond)
	return j.exclusive(func(tx *bbolt.Tx) error {
		return errors.Join(
			setMetaNumber(tx, floorName, j.floor),
			setMetaNumber(tx, clockName, uint64(j.clock)),
			tx.Bucket(metaBucket).Delete(copyName),
		)
	})
}

// Close commits the appends that are queued, files the log and stores the
// freelist, so that the next Open has nothing to rebuild. Nothing is lost without it.
func (j *Journal) Close() error {
	j.admitMu.Lock()
	defer j.admitMu.Unlock()
	if j.closed {
		return nil
	}
	j.closed = true
	close(j.requests)
	close(j.filer.stop)
	j.workers.Wait()

	var err error
	if j.Err() == nil {
		err = j.tidy()
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if j.failure == nil && err == nil {
		j.db.NoFreelistSync = false
		err = j.update(func(*bbolt.Tx) error { return nil })
	}
	if errors.Is(err, ErrFull) { // The log still holds everything.
		err = nil
	}
	j.mu.Lock()
	j.failure = ErrClosed
	j.mu.Unlock()
	return errors.Join(err, j.db.Close())
}
