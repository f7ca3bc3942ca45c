package journal

import (
	"bytes"
	"cmp"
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
			j.opts.Log.Warn().Err(advise(err)).Msg("filing the journal failed, and will be tried again")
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

// tidy files the whole log, then clears away the streams that were deleted before
// it began. Their rows go even if filing fails, since that makes room on a full disk.
func (j *Journal) tidy() error {
	deleted := j.deletedStreams()
	j.filer.roundMu.Lock()
	filingErr := j.fileRound()
	j.filer.roundMu.Unlock()
	var purgeErr error
	for _, s := range deleted {
		purgeErr = cmp.Or(purgeErr, j.purge(s))
	}
	return cmp.Or(filingErr, purgeErr)
}

// parcel is a tail as it stood when a round began.
type parcel struct {
	tail    *tail
	head    Head
	entries []entry
	stored  int // entries that are in the rows bucket
}

// fileHead leaves a damaged stream without a head, so that reads go to its rows and meet the damage.
func (p *parcel) fileHead(tx *bbolt.Tx) error {
	if p.tail.damage != nil {
		return dropHead(tx, p.head.Stream)
	}
	return putHead(tx, p.head)
}

// fileRound moves what the log holds now into rows and heads, in transactions
// small enough for commits to slip in between. A stream's head is stored with its
// last row, so a crash in mid-round only leaves rows that replay will store again.
// The caller holds roundMu.
func (j *Journal) fileRound() error {
	parcels, logEnd := j.parcels()
	for len(parcels) > 0 {
		done, err := j.fileSome(parcels)
		if err != nil {
			return err
		}
		parcels = parcels[done:]
	}
	return j.exclusive(func(tx *bbolt.Tx) error {
		return errors.Join(trimLog(tx, logEnd), setMetaNumber(tx, clockName, uint64(j.clock)))
	})
}

// parcels returns what the log holds now, in the order of its keys, and where it ends.
func (j *Journal) parcels() ([]parcel, uint64) {
	j.writeMu.Lock()
	logEnd := j.logEnd
	parcels := make([]parcel, 0, len(j.tails))
	for _, t := range j.tails {
		parcels = append(parcels, parcel{tail: t, head: t.head, entries: t.entries})
	}
	j.writeMu.Unlock()
	slices.SortFunc(parcels, func(a, b parcel) int { return bytes.Compare(a.entries[0].key(), b.entries[0].key()) })
	return parcels, logEnd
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
			if err := p.fileHead(tx); err != nil {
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
