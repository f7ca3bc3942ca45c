package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
		return nil, errors.Join(err, j.store.disk.close())
	}
	return j, nil
}

func newJournal(db *bbolt.DB, folder *os.File, opts Options, tuning tuning) *Journal {
	st := &store{
		disk:     &disk{db: db, folder: folder, maxBytes: opts.MaxBytes, log: opts.Log},
		memory:   newMemory(),
		clock:    &clock{},
		folds:    &folds{byKind: opts.Folds, stale: newSignal()},
		watchers: &watchers{byStream: watcherSet[Stream]{}, byLabel: watcherSet[listName]{}, log: opts.Log},
		closing:  make(chan struct{}),
		tuning:   tuning,
		log:      opts.Log,
		walkStep: 128,

		keptDeletions: fewestDeletions,
	}
	st.order = newOrder(st)
	st.watchers.labelsOf = reader{st}.labelsOf
	if opts.ReadOnly {
		st.disk.refuseWrites(ErrReadOnly)
	}
	j := &Journal{store: st, reader: reader{st}, purger: &purger{store: st, due: newSignal(), turn: make(chan struct{}, 1)}}
	j.scrubber = &scrubber{store: st, findings: map[finding]bool{}}
	j.filer = &filer{store: st, purger: j.purger, due: newSignal()}
	j.committer = &committer{
		store: st, filer: j.filer, afterSync: opts.AfterSync, readOnly: opts.ReadOnly,
		requests: make(chan *request, tuning.queueLength),
	}
	j.backups = backups{store: st, filer: j.filer, turn: make(chan struct{}, 1)}
	return j
}

// prepare makes sure that dir has a store which bbolt can safely open for writing.
func prepare(dir string) error {
	if err := removeNewFile(dir); err != nil {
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
	if passesQuickly(filepath.Join(dir, FileName)) {
		return checkOpens(filepath.Join(dir, FileName))
	}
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

// checkOpens checks a store's format without opening it for writing.
func checkOpens(path string) error {
	db, err := survey{path: path}.open()
	if err != nil {
		return err
	}
	return db.Close()
}

// start loads the store into memory, and starts the scrub and, unless it is read-only, its writers.
func (j *Journal) start() (err error) {
	st := j.store
	stored, problems := loader{st}.load()
	if len(problems) > 0 {
		return problems[0]
	}
	if errors.Is(j.Err(), ErrReadOnly) {
		if st.disk.file, err = os.Open(st.disk.db.Path()); err == nil {
			j.workers.Go(j.scrubber.run)
		}
		return err
	}
	if st.disk.file, err = os.OpenFile(st.disk.db.Path(), os.O_RDWR, 0); err != nil {
		return err
	}
	_ = revoke(st.disk.file) // A full disk may refuse it, and the first commit does the same.
	if err := st.order.start(); err != nil {
		return err
	}
	st.disk.betweenWrites(func() { st.disk.mustRaise = true })
	if stored.copy != 0 {
		if err := st.disk.write(st.clock.raiseFloor, nil); err != nil {
			return err
		}
	}
	if st.memory.backlog >= st.tuning.fileAt || len(st.memory.hidden) > 0 {
		j.filer.due.raise()
	}
	j.workers.Go(j.committer.run)
	j.workers.Go(j.filer.run)
	j.workers.Go(func() { j.purger.run(j.filer) })
	j.workers.Go(st.order.run)
	j.workers.Go(j.scrubber.run)
	j.workers.Go(rebuilder{st}.run)
	return nil
}

// Close commits the appends that are queued, files the log and stores the
// freelist, so that the next Open has nothing to rebuild or check. Nothing is lost without it.
func (j *Journal) Close() error {
	j.closeMu.Lock()
	defer j.closeMu.Unlock()
	if j.store.isClosing() {
		return nil
	}
	j.committer.close()
	close(j.store.closing)
	j.workers.Wait()

	var err error
	if j.Err() == nil {
		if err = j.filer.fileAndPurge(); err == nil {
			err = j.store.disk.finish(j.store.markClosed)
		}
	}
	if errors.Is(err, ErrFull) { // The log still holds everything.
		err = nil
	}
	return errors.Join(advise(err), j.store.disk.close())
}
