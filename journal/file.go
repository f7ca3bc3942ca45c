package journal

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// streamCost is what touching one more stream adds to a transaction: about a page.
	streamCost = 4 << 10
	// filingRetry is the pause after a round that failed, as it does on a full disk.
	filingRetry = time.Second
)

// filer runs the rounds of filing.
type filer struct {
	roundMu sync.Mutex    // held for a round
	due     chan struct{} // holds a token while a round is wanted
	stop    chan struct{}
}

func (f *filer) wake() {
	select {
	case f.due <- struct{}{}:
	default:
	}
}

func (j *Journal) fileLoop() {
	var retry <-chan time.Time
	for {
		select {
		case <-j.filer.stop:
			return
		case <-j.filer.due:
		case <-retry:
		}
		retry = nil
		if err := j.tidy(); err != nil && j.Err() == nil {
			j.opts.Log.Warn().Err(err).Msg("filing the journal failed, and will be tried again")
			retry = time.After(filingRetry)
		}
	}
}

// awaitFiling holds the committer while the backlog is over its bound.
func (j *Journal) awaitFiling() error {
	stalled := func() bool {
		j.mu.RLock()
		defer j.mu.RUnlock()
		return j.backlog >= j.tuning.stallAt
	}
	if !stalled() {
		return nil
	}
	j.filer.roundMu.Lock()
	defer j.filer.roundMu.Unlock()
	if !stalled() {
		return nil
	}
	return j.fileRound()
}

// tidy files the whole log, then removes the rows of the streams that were deleted before it began.
func (j *Journal) tidy() error {
	deleted := j.deletedStreams()
	j.filer.roundMu.Lock()
	err := j.fileRound()
	j.filer.roundMu.Unlock()
	if err != nil {
		return err
	}
	for _, s := range deleted {
		err = errors.Join(err, j.purge(s))
	}
	return err
}

// parcel is a tail as it stood when a round began.
type parcel struct {
	tail    *tail
	head    Head
	entries []entry
	stored  int // entries that are in the rows bucket
}

// fileRound moves what the log holds now into rows and heads, in transactions
// small enough for commits to slip in between. A stream's head is stored with its
// last row, so a crash in mid-round only leaves rows that replay will store again.
// The caller holds roundMu.
func (j *Journal) fileRound() error {
	j.writeMu.Lock()
	logEnd, clock := j.logEnd, j.clock
	parcels := make([]parcel, 0, len(j.tails))
	for _, t := range j.tails {
		parcels = append(parcels, parcel{tail: t, head: t.head, entries: t.entries})
	}
	j.writeMu.Unlock()
	slices.SortFunc(parcels, func(a, b parcel) int { return bytes.Compare(a.entries[0].key(), b.entries[0].key()) })

	for len(parcels) > 0 {
		done, err := j.fileSome(parcels)
		if err != nil {
			return err
		}
		parcels = parcels[done:]
	}
	return j.exclusive(func(tx *bbolt.Tx) error {
		return errors.Join(trimLog(tx, logEnd), setMetaNumber(tx, clockName, max(uint64(clock), metaNumber(tx, clockName))))
	})
}

// fileSome files one transaction's worth, and returns how many parcels that finished.
func (j *Journal) fileSome(parcels []parcel) (done int, err error) {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	current := func(p *parcel) bool { return j.tails[p.head.Stream] == p.tail } // not deleted since

	err = j.update(func(tx *bbolt.Tx) error {
		rows := packed(tx, rowsBucket)
		for budget := j.tuning.txBytes; budget > 0 && done < len(parcels); done++ {
			p := &parcels[done]
			if !current(p) {
				continue
			}
			for _, e := range p.entries[p.stored:] {
				if budget <= 0 {
					return nil
				}
				if err := putRow(tx, rows, e); err != nil {
					return err
				}
				p.stored++
				budget -= len(e)
			}
			if err := putHead(tx, p.head); err != nil {
				return err
			}
			budget -= streamCost
		}
		return nil
	})
	if err != nil {
		return 0, err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range parcels[:done] {
		if p := &parcels[i]; current(p) {
			j.release(p.tail, len(p.entries))
		}
	}
	return done, nil
}

// putRow stores a row, and indexes it if it has a key that no later record has.
func putRow(tx *bbolt.Tx, rows *bbolt.Bucket, e entry) error {
	if key := keyOfRow(e.row()); len(key) > 0 {
		keys, name := tx.Bucket(keysBucket), recordKey{Kind(e[0]), string(key)}.bytes()
		if holder := keys.Get(name); holder == nil || !isLater(holder, rows.Get(holder), e) {
			if err := keys.Put(name, e.key()); err != nil {
				return err
			}
		}
	}
	return rows.Put(e.key(), e.row())
}

// isLater reports whether a row is whole and was appended after e. Rounds go by stream, not by time.
func isLater(key, row []byte, e entry) bool {
	held, heldErr := decodeRow(key, row)
	next, nextErr := decodeRow(e.key(), e.row())
	return heldErr == nil && nextErr == nil && held.Time.After(next.Time)
}
