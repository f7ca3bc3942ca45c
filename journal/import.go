package journal

import (
	"errors"
	"fmt"
	"iter"

	"go.etcd.io/bbolt"
)

// maxImportSeq leaves room below 2^53, up to which every client reads numbers exactly.
const maxImportSeq = 1 << 52

// Import creates a stream from records that bring their own rising Seq, all or
// none, whatever their number. It keeps none of their bytes past a turn of the
// loop, and holds no lock while it waits for the next. An error that records
// yields is returned as it is. A stream that exists gives [ErrExists].
func (j *Journal) Import(s Stream, records iter.Seq2[Record, error]) (Head, error) {
	if err := j.reserve(s); err != nil {
		return Head{}, err
	}
	h, err := j.importRows(s, records)
	if err == nil {
		h, err = j.reveal(h)
	}
	if err != nil {
		j.writeMu.Lock()
		j.mu.Lock()
		j.hidden[s] = hiding{}
		j.mu.Unlock()
		j.writeMu.Unlock()
		j.filer.wake()
		return Head{}, err
	}
	j.watchers.notify(s)
	return h, nil
}

// reserve hides a stream that does not exist, so that rows can be stored for it.
func (j *Journal) reserve(s Stream) error {
	j.mu.RLock()
	why, hidden := j.hidden[s]
	j.mu.RUnlock()
	if hidden && !why.importing {
		if err := j.tidy(); err != nil {
			return err
		}
	}

	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	err := j.update(func(tx *bbolt.Tx) error {
		why, hidden := j.hidden[s]
		if hidden && !why.importing {
			return fmt.Errorf("%w: %s is still being deleted", ErrBusy, s)
		}
		if hidden || j.tails[s] != nil || !isGone(tx, s) {
			return fmt.Errorf("%w: %s", ErrExists, s)
		}
		return mark(tx, s)
	})
	if err == nil {
		j.mu.Lock()
		j.hidden[s] = hiding{importing: true}
		j.mu.Unlock()
	}
	return err
}

func (j *Journal) importRows(s Stream, records iter.Seq2[Record, error]) (Head, error) {
	h, err := j.emptyHead(s)
	if err != nil {
		return Head{}, err
	}
	j.writeMu.Lock()
	now := j.tick()
	j.writeMu.Unlock()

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
		if len(run) >= j.tuning.txBytes {
			if err := j.importRun(run); err != nil {
				return Head{}, err
			}
			run = nil
		}
	}
	if h.Tip == 0 {
		return Head{}, fmt.Errorf("%w: there is none", ErrInvalid)
	}
	return h, j.importRun(run)
}

func (j *Journal) importRun(run []byte) error {
	if err := j.Room(); err != nil {
		return err
	}
	return j.exclusive(func(tx *bbolt.Tx) error { return putRun(tx, run) })
}

// reveal gives an imported stream its head, which is the moment it starts to exist.
func (j *Journal) reveal(h Head) (Head, error) {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	err := j.update(func(tx *bbolt.Tx) error {
		return errors.Join(putHead(tx, h), tx.Bucket(purgeBucket).Delete(h.Stream.key()), setMetaNumber(tx, clockName, uint64(j.clock)))
	})
	if err != nil {
		return Head{}, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.hidden, h.Stream)
	j.markUnfinished(h.Stream, h.unfinished)
	return h, nil
}
