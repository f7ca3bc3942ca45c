package journal

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// maxImportSeq leaves room below 2^53, up to which every client reads numbers exactly.
const maxImportSeq = 1 << 52

const (
	// runsPerTx keeps an import's transaction, which an append may have to wait for, to about the time of a commit.
	runsPerTx = 16
	// pauseFactor is how many times its own time an import rests after a transaction that an append has waited for.
	pauseFactor = 4
)

// Import creates a stream from records that bring their own rising Seq, all or
// none, whatever their number. It keeps none of their bytes past a turn of the
// loop, and holds no lock while it waits for the next. An error that records
// yields is returned as it is. A stream that exists gives [ErrExists].
//
// Imports take turns to write, in small transactions, and make way for appends.
func (j *Journal) Import(s Stream, records iter.Seq2[Record, error]) (Head, error) {
	im := importer{j.store, j.filer, &j.largeAppends, s}
	if err := im.reserve(); err != nil {
		return Head{}, err
	}
	h, err := im.putRows(records)
	if err == nil {
		err = im.finish(h)
	}
	if err != nil {
		im.abandon()
		return Head{}, err
	}
	j.store.watchers.notify(s)
	return h, nil
}

// importer makes one stream. Its rows go past the log, and stay hidden until it has a head.
type importer struct {
	*store
	filer  *filer
	large  *largeAppends
	stream Stream
}

// reserve hides a stream that does not exist, so that rows can be stored for it.
func (im importer) reserve() error {
	s := im.stream
	if slices.Contains(im.memory.deletedStreams(), s) {
		if err := im.filer.fileAndPurge(); err != nil {
			return err
		}
	}
	return im.disk.write(func(tx *bbolt.Tx) error {
		hidden, isHidden := im.memory.hidden[s]
		if isHidden && !hidden.importing {
			return fmt.Errorf("%w: %s is still being deleted", ErrBusy, s)
		}
		if isHidden || im.memory.tails[s] != nil || !isGone(tx, s) {
			return fmt.Errorf("%w: %s", ErrExists, s)
		}
		return mark(tx, s)
	}, func() { im.memory.hide(s, hiddenStream{importing: true}) })
}

func (im importer) putRows(records iter.Seq2[Record, error]) (_ Head, err error) {
	s := im.stream
	defer catchPanic(&err, "the source of the import", s)
	h, err := im.folds.emptyHead(s)
	if err != nil {
		return Head{}, err
	}
	var now time.Time
	im.disk.betweenWrites(func() { now = im.clock.tick() })

	var run []byte
	for r, err := range records {
		if err != nil {
			return Head{}, err
		}
		if r.Seq <= h.Tip || r.Seq > maxImportSeq {
			return Head{}, fmt.Errorf("%w: its number %d must be above %d and at most %d", ErrInvalid, r.Seq, h.Tip, maxImportSeq)
		}
		r.Time = now
		if _, err := sizeOf([]Record{r}); err != nil {
			return Head{}, err
		}
		run = appendEntry(run, s, h.Tip, r)
		if h, err = h.after([]Record{r}); err != nil {
			return Head{}, err
		}
		if len(run) >= im.tuning.txBytes/runsPerTx {
			if err := im.putRun(run); err != nil {
				return Head{}, err
			}
			run = run[:0]
		}
	}
	if h.Tip == 0 {
		return Head{}, fmt.Errorf("%w: there is none", ErrInvalid)
	}
	return h, im.putRun(run)
}

func (im importer) putRun(run []byte) error {
	if err := im.disk.room(); err != nil {
		return err
	}
	parcels := packRun(run)
	im.large.mu.Lock()
	defer im.large.mu.Unlock()
	time.Sleep(time.Until(im.large.notBefore))
	var start time.Time
	return im.disk.write(func(tx *bbolt.Tx) error { start = time.Now(); return putParcels(tx, parcels) }, func() {
		if im.filer.heldUpSmall.Swap(false) {
			im.large.notBefore = time.Now().Add(min(pauseFactor*time.Since(start), longestPause))
		}
	})
}

// finish gives the stream its head, which is the moment it starts to exist.
func (im importer) finish(h Head) error {
	snapshot, err := h.snapshot()
	if err != nil {
		return err
	}
	return im.order.writeImport(h, func(tx *bbolt.Tx) error {
		return errors.Join(putHead(tx, h, snapshot), tx.Bucket(purgeBucket).Delete(h.Stream.key()), im.clock.save(tx))
	}, func() { im.memory.followDisk(h) })
}

// abandon leaves the rows to be purged like those of a deleted stream.
func (im importer) abandon() {
	im.disk.betweenWrites(func() { im.memory.hide(im.stream, hiddenStream{}) })
	im.filer.due.raise()
}
