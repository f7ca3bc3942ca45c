package journal

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// streamCost is what touching one more stream adds to a transaction: about a page.
	streamCost = 4 << 10
	// keyCost is what indexing a record's key adds. The keys of a transaction share some of their pages.
	keyCost = streamCost / 4
	// earlyRoundPause is the least time between a round and one that starts below tuning.fileAt.
	earlyRoundPause = 250 * time.Millisecond
	// filingRetry is the pause after a round that failed, as it does on a full disk.
	filingRetry = time.Second
)

// filer moves records from the log to their streams, in rounds.
type filer struct {
	*store
	purger *purger

	roundMu     sync.Mutex // held for a round
	lastRound   time.Time  // when it ended; guarded by roundMu
	smallBytes  int        // of small appends since it began; guarded by disk.writeMu
	due         signal
	heldUpSmall atomic.Bool // set by the committer when it has to wait with small appends
}

func (f *filer) run() {
	var retry <-chan time.Time
	for {
		select {
		case <-f.closing:
			return
		case <-f.due:
		case <-retry:
		}
		retry = nil
		if err := f.fileAndPurge(); err != nil && f.disk.err() == nil {
			f.log.Warn().Err(advise(err)).Msg("filing the journal failed, and will be tried again")
			retry = time.After(filingRetry)
		}
	}
}

// askIfDue asks for a round, unless one is running. The file keeps the room that its log has once taken, so a small
// store files sooner, as long as that does not make the rounds too many. Large records do not count towards
// that, since filing one holds up small appends. The caller holds disk.writeMu.
func (f *filer) askIfDue(storeBytes int64) {
	full := f.memory.backlog >= f.tuning.fileAt
	early := f.smallBytes >= max(int(storeBytes/8), f.tuning.fileAt/16)
	if (!full && !early) || !f.roundMu.TryLock() {
		return
	}
	defer f.roundMu.Unlock()
	if full || time.Since(f.lastRound) >= earlyRoundPause {
		f.due.raise()
	}
}

// awaitBacklogBelow holds a writer while the backlog is at a bound, and has it file the log if nobody else does.
func (f *filer) awaitBacklogBelow(bound int) error {
	if f.memory.backlogBytes() < bound {
		return nil
	}
	f.roundMu.Lock()
	defer f.roundMu.Unlock()
	if f.memory.backlogBytes() < bound {
		return nil
	}
	return f.round()
}

// fileAndPurge files the whole log, then clears away the streams that were deleted before
// it began. Their rows go even if filing fails, since that makes room on a full disk.
func (f *filer) fileAndPurge() error {
	deleted := f.memory.deletedStreams()
	f.roundMu.Lock()
	filingErr := f.round()
	f.roundMu.Unlock()
	return cmp.Or(filingErr, f.purger.purge(deleted...))
}

// round moves what the log holds now into rows and heads, in transactions
// small enough for commits to slip in between. A stream's head is stored with its
// last row, so a crash in mid-round only leaves rows that replay will store again.
// The caller holds roundMu.
func (f *filer) round() error {
	defer func() { f.lastRound = time.Now() }()
	batches, logEnd := f.batches()
	for len(batches) > 0 {
		start := time.Now()
		done, large, err := f.fileSome(batches)
		if err != nil {
			return err
		}
		batches = batches[done:]
		if f.heldUpSmall.Swap(false) && large && f.memory.backlogBytes() < f.tuning.stallAt {
			time.Sleep(min(time.Since(start), longestPause))
		}
	}
	if err := f.order.file(); err != nil {
		return err
	}
	return f.disk.write(func(tx *bbolt.Tx) error { return errors.Join(trimLog(tx, logEnd), f.clock.save(tx)) }, nil)
}

// batches returns what the log holds now, in the order of its keys, and where it ends.
func (f *filer) batches() (batches []batch, logEnd uint64) {
	f.disk.betweenWrites(func() {
		f.smallBytes = 0
		batches, logEnd = make([]batch, 0, len(f.memory.tails)), f.memory.logEnd
		for _, t := range f.memory.tails {
			batches = append(batches, batch{tail: t, head: t.head, filed: t.filed, entries: t.entries})
		}
	})
	slices.SortFunc(batches, func(a, b batch) int { return bytes.Compare(a.entries[0].key(), b.entries[0].key()) })
	return batches, logEnd
}

// prepare does what needs no lock for about one transaction's worth of batches, and returns those.
func (f *filer) prepare(batches []batch) []batch {
	spent := 0
	for i := range batches {
		b := &batches[i]
		if b.parcels == nil {
			var err error
			if b.snapshot, err = b.head.snapshot(); err != nil { // To fail here would stop all filing, and in the end all writing.
				f.log.Error().Err(err).Msg("a stream is stored without its snapshot, and will be folded at each read")
			}
			b.pack(f.disk)
		}
		for _, p := range b.parcels[b.stored:] {
			spent += p.cost()
		}
		if spent += b.headCost(); spent >= f.tuning.txBytes {
			return batches[:i+1]
		}
	}
	return batches
}

// fileSome files one transaction's worth. It returns how many batches
// that finished, and whether it had to write a large row.
func (f *filer) fileSome(batches []batch) (done int, large bool, err error) {
	batches = f.prepare(batches)
	err = f.disk.write(func(tx *bbolt.Tx) error {
		rows, spent := packed(tx, rowsBucket), 0
		for ; done < len(batches); done++ {
			b := &batches[done]
			if !b.isCurrent(f.memory) {
				continue
			}
			rewritten := largeRowsBeside(rows, b.parcels[b.stored].key, f.tuning.largeBytes)
			for _, p := range b.parcels[b.stored:] {
				cost := p.cost() + rewritten
				if spent > 0 && spent+cost > f.tuning.txBytes {
					return nil
				}
				if err := b.put(tx, rows, &p); err != nil {
					return err
				}
				spent, rewritten, large = spent+cost, 0, large || cost >= f.tuning.largeBytes
			}
			if err := b.putHead(tx); err != nil {
				return err
			}
			spent += b.headCost()
		}
		return nil
	}, func() { f.memory.forgetFiled(batches[:done]) })
	return done, large, err
}

// largeRowsBeside returns the bytes of large rows that bbolt may write again to store key. It writes
// a leaf whole, and splits one only above four rows, so a large row stays with up to three others.
func largeRowsBeside(rows *bbolt.Bucket, key []byte, largeBytes int) (size int) {
	const reach = 4
	count := func(_, value []byte) {
		if len(value) >= largeBytes {
			size += len(value)
		}
	}
	c := rows.Cursor()
	next, value := c.Seek(key)
	for n := 1; n < reach && next != nil; n++ {
		count(next, value)
		next, value = c.Next()
	}
	previous, value := seekBefore(c, key)
	for n := 0; n < reach && previous != nil; n++ {
		count(previous, value)
		previous, value = c.Prev()
	}
	return size
}
