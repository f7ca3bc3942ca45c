package journal

import (
	"cmp"
	"container/list"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
)

// Errors of [Open], beside [ErrDamaged]. They come in a message that says what to do next.
var (
	ErrLocked      = errors.New("the store is in use by another process")
	ErrForeignFile = errors.New("the file is not a Turnlog store")
	ErrNewerFormat = errors.New("the store was written by a newer Turnlog")

	errEmpty = damaged("the file is empty")
)

// Open opens the store in dir, and creates both if they are missing, unless it is to be read-only.
// A store can be open once for writing, or any number of times for reading.
func Open(dir string, opts Options) (*Journal, error) {
	j, err := open(dir, opts, defaultTuning)
	return j, explain(dir, err)
}

func open(dir string, opts Options, tuning tuning) (*Journal, error) {
	mode := besideReaders
	if !opts.ReadOnly {
		mode = alone
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	lock, err := lockFolder(dir, mode)
	if err != nil {
		return nil, err
	}
	if opts.ReadOnly {
		err = checkFile(dir)
	} else {
		err = prepare(dir)
	}
	var db *bbolt.DB
	if err == nil {
		db, err = openBolt(filepath.Join(dir, FileName), opts.ReadOnly)
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	j := newJournal(db, lock, opts, tuning)
	if err := j.start(); err != nil {
		return nil, errors.Join(err, db.Close(), lock.Close())
	}
	return j, nil
}

func newJournal(db *bbolt.DB, lock *os.File, opts Options, tuning tuning) *Journal {
	j := &Journal{
		db: db, lock: lock, opts: opts, tuning: tuning,
		requests:   make(chan *request, tuning.queueLength),
		tails:      map[Stream]*tail{},
		recent:     map[Kind]*list.List{},
		keys:       map[recordKey]place{},
		unfinished: map[Stream]struct{}{},
		hidden:     map[Stream]hiding{},
		backupTurn: make(chan struct{}, 1),
		watchers:   watchers{byStream: map[Stream]map[*func(Stream)]struct{}{}},
		filer:      filer{due: make(chan struct{}, 1), stop: make(chan struct{})},
	}
	if opts.ReadOnly {
		j.failure = ErrReadOnly
	}
	return j
}

// prepare makes sure that dir has a store which bbolt can safely open for writing.
func prepare(dir string) error {
	if err := removeDraft(dir); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, FileName)); errors.Is(err, fs.ErrNotExist) {
		// Under another name first, since a power cut while bbolt sets up a file can ruin it.
		if err := install(dir, func(b *builder) error { return b.setNumbers(numbers{}) }); err != nil {
			return err
		}
		_ = syncPath(filepath.Dir(dir)) // which need not be readable
		return nil
	}
	if err := checkFile(dir); err != nil {
		return err
	}
	// A commit that a kill cut off, or a backup that was just copied here, may be only in the kernel's cache.
	return errors.Join(syncPath(filepath.Join(dir, FileName)), syncPath(dir))
}

// checkFile checks a store before bbolt is trusted with it.
func checkFile(dir string) error {
	s, err := surveyStore(dir)
	if err != nil {
		return err
	}
	db, err := s.open()
	if err != nil {
		return err
	}
	return errors.Join(s.damage, db.Close())
}

// start loads the store into memory and, unless it is read-only, starts its writers.
func (j *Journal) start() error {
	stored, problems := j.load()
	if len(problems) > 0 || j.opts.ReadOnly {
		return cmp.Or(problems...)
	}
	if stored.copy != 0 {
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

// numbers are those of the meta bucket that a copy of a store inherits.
type numbers struct{ clock, floor, copy uint64 }

// load reads what is kept in memory. It goes on past damage, and returns any that is not just one stream's.
func (j *Journal) load() (stored numbers, problems []error) {
	number := func(name []byte, n *uint64) func(*bbolt.Tx) error {
		return func(tx *bbolt.Tx) (err error) { *n, err = metaNumber(tx, name); return err }
	}
	for _, step := range []func(*bbolt.Tx) error{
		checkBuckets, number(clockName, &stored.clock), number(floorName, &stored.floor), number(copyName, &stored.copy),
		j.loadMarks, j.loadUnfinished, j.replayLog,
	} {
		if err := j.view(step); err != nil {
			problems = append(problems, err)
		}
	}
	j.clock, j.floor = max(j.clock, int64(stored.clock)), stored.floor
	return stored, problems
}

func (j *Journal) loadMarks(tx *bbolt.Tx) (err error) {
	var deleted hiding
	err = guard(func() error { deleted.logEnd = tx.Bucket(logBucket).Sequence(); return nil }) // Salvage needs the marks even so.
	c := tx.Bucket(purgeBucket).Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		if _, ok := unseal(key, value); ok && len(key) == streamSize {
			j.hidden[streamOf(key)] = deleted
		} else {
			err = damaged("the mark of a deleted stream fails its checksum")
		}
	}
	return err
}

func (j *Journal) loadUnfinished(tx *bbolt.Tx) error {
	return tx.Bucket(unfinishedBucket).ForEach(func(key, _ []byte) error {
		if len(key) != streamSize {
			return damaged("the index of unfinished streams has a malformed entry")
		}
		j.markUnfinished(streamOf(key), true)
		return nil
	})
}

// raiseFloor turns a backup into a store of its own; see nextSeq.
func (j *Journal) raiseFloor() error {
	j.floor = uint64(j.tick().UnixMicro()) + 1
	j.clock = int64(j.floor) * int64(time.Microsecond)
	return j.exclusive(func(tx *bbolt.Tx) error {
		return errors.Join(
			setMetaNumber(tx, floorName, j.floor),
			setMetaNumber(tx, clockName, uint64(j.clock)),
			setMetaNumber(tx, copyName, 0),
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
	return errors.Join(advise(err), j.db.Close(), j.lock.Close())
}
