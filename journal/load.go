package journal

import (
	"cmp"
	"errors"

	"go.etcd.io/bbolt"
)

// numbers are those of the meta bucket that a copy of a store inherits.
type numbers struct{ clock, floor, copy uint64 }

// loader fills memory and sets the clock, before anything else has the store.
type loader struct{ *store }

// load goes on past damage, and returns any problem that is not just damage to one stream.
func (l loader) load() (stored numbers, problems []error) {
	number := func(name []byte, n *uint64) func(*bbolt.Tx) error {
		return func(tx *bbolt.Tx) (err error) { *n, err = metaNumber(tx, name); return err }
	}
	for _, step := range []func(*bbolt.Tx) error{
		checkBuckets, number(clockName, &stored.clock), number(floorName, &stored.floor), number(copyName, &stored.copy),
		l.loadClosed, l.loadMarks, l.loadUnfinished, l.order.load, l.replayLog,
	} {
		if err := l.disk.view(step); err != nil {
			problems = append(problems, err)
		}
	}
	l.clock.last, l.clock.floor = max(l.clock.last, int64(stored.clock)), stored.floor
	l.memory.written = l.clock.last
	return stored, problems
}

// markClosed spares the next start from reading the heads of unfinished streams, unless only memory has the labels of some.
func (st *store) markClosed(tx *bbolt.Tx) error {
	if st.memory.index.Len() > 0 {
		return nil
	}
	return setMetaNumber(tx, closedName, uint64(tx.ID()))
}

func (l loader) loadClosed(tx *bbolt.Tx) error {
	last, err := metaNumber(tx, closedName)
	l.closedCleanly = err == nil && last == uint64(tx.ID())
	return nil
}

func (l loader) loadMarks(tx *bbolt.Tx) (err error) {
	var deleted hiddenStream
	err = guard(func() error { deleted.logEnd = tx.Bucket(logBucket).Sequence(); return nil }) // Salvage needs the marks even so.
	c := tx.Bucket(purgeBucket).Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		if _, ok := unseal(key, value); ok && len(key) == streamSize {
			l.memory.hidden[streamOf(key)] = deleted
		} else {
			err = damaged("the mark of a deleted stream fails its checksum")
		}
	}
	return err
}

func (l loader) loadUnfinished(tx *bbolt.Tx) error {
	return tx.Bucket(unfinishedBucket).ForEach(func(key, _ []byte) error {
		if len(key) != streamSize {
			return damaged("the index of unfinished streams has a malformed entry")
		}
		l.memory.markUnfinished(streamOf(key), true)
		if !l.closedCleanly {
			l.loadMissingLabels(tx, streamOf(key))
		}
		return nil
	})
}

// loadMissingLabels indexes in memory a stream that was filed before there were labels. If its fold fails, its reads say so.
func (l loader) loadMissingLabels(tx *bbolt.Tx, s Stream) {
	if h, snapshot, ok := storedHead(tx, s); ok && h.mayLackLabels() && l.folds.has(s.Kind) {
		if h, err := l.folds.restoreHead(tx, h, snapshot); err == nil {
			l.memory.index.replace(Head{}, h)
		}
	}
}

// replayLog rebuilds the tails. A damaged row costs only its stream. Damage that could
// be any stream's is an error, which comes after all that is whole has been replayed.
func (l loader) replayLog(tx *bbolt.Tx) error {
	run, end, err := readLog(tx)
	l.memory.logEnd = end
	unreadable := 0
	for len(run) > 0 {
		e, rest, ok := cutEntry(run)
		if !ok {
			unreadable, run = unreadable+1, run[1:]
			continue
		}
		if err := l.replayEntry(tx, e); err != nil {
			return err
		}
		run = rest
	}
	l.memory.indexTails()
	if unreadable > 0 && err == nil {
		return damaged("%d bytes of the log are unreadable, so any stream may have lost its latest records", unreadable)
	}
	return err
}

// replayEntry skips what was filed or deleted before the log could be trimmed.
// It fails only if a fold panics, for which no stream should be marked as damaged.
func (l loader) replayEntry(tx *bbolt.Tx, e entry) error {
	s := streamOf(e.key())
	r, rowErr := decodeRow(e.key(), e.row())
	l.clock.last = max(l.clock.last, unixNano(r.Time))
	if rowErr == nil {
		l.order.replay(s, r.Seq, r.Time.UnixNano())
	}
	if _, deleted := l.memory.hidden[s]; deleted {
		return nil
	}
	before, err := l.headForWrite(tx, s)
	if err == nil && seqOf(e.key()) <= before.Tip {
		return nil
	}
	var after Head
	if err = cmp.Or(err, rowErr); err == nil {
		after, err = before.with(r)
	}
	switch {
	case err == nil:
		l.memory.add(before, after, e)
		return nil
	case errors.Is(err, errPanicked):
		return err
	}
	if rowErr != nil {
		l.order.replay(s, seqOf(e.key()), 0)
	}
	// The entry is filed like any other, so that the damage stays in sight.
	l.memory.add(Head{Stream: s}, Head{Stream: s}, e)
	if t := l.memory.tails[s]; t.damage == nil {
		t.damage = err
		l.log.Error().Err(advise(err)).Stringer("stream", s).Msg("a stream is damaged; the others are not affected")
	}
	return nil
}
