package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"
)

// Head returns where a stream stands, or [ErrNotFound].
func (j *Journal) Head(s Stream) (Head, error) {
	t, err := j.reader.lookup(s)
	return t.head, advise(err)
}

// Scan calls visit with a stream's records from the number from on, private ones
// too, until it returns false. It returns the head that the records belong to.
//
// A record's Data is read-only and lasts for the call. visit may run inside a read
// transaction, so it must be quick, and must not use the journal or the network.
func (j *Journal) Scan(s Stream, from uint64, visit func(Record) bool) (Head, error) {
	t, err := j.reader.lookup(s)
	if err == nil {
		err = j.reader.scan(&t, from, visit)
	}
	return t.head, advise(err)
}

// ScanBack is [Journal.Scan] from the last record below before, downwards.
func (j *Journal) ScanBack(s Stream, before uint64, visit func(Record) bool) (Head, error) {
	t, err := j.reader.lookup(s)
	if err == nil {
		err = j.reader.scanBack(&t, before, visit)
	}
	return t.head, advise(err)
}

// Get returns a copy of one record, or [ErrNotFound].
func (j *Journal) Get(s Stream, seq uint64) (found Record, err error) {
	_, err = j.Scan(s, seq, func(r Record) bool {
		if r.Seq == seq {
			found, found.Data = r, bytes.Clone(r.Data)
		}
		return false
	})
	if err == nil && found.Seq == 0 {
		err = fmt.Errorf("%w: record %d of %s", ErrNotFound, seq, s)
	}
	return found, err
}

// reader merges what is filed with what is in memory. It keeps nothing, and holds up no writer.
type reader struct{ *store }

// lookup returns a stream as it stands. Memory is asked first: a tail is
// dropped only after its rows and head are on disk, so a miss there is no loss.
func (rd reader) lookup(s Stream) (_ tail, err error) {
	t, hidden := rd.memory.lookup(s)
	if t.damage != nil {
		return tail{}, t.damage
	}
	if t.head.Tip == 0 && !hidden {
		err = rd.disk.view(func(tx *bbolt.Tx) (err error) { t.head, err = rd.folds.filedHead(tx, s); return err })
		t.filed = t.head.Tip
	}
	if err == nil && t.head.Tip == 0 {
		err = fmt.Errorf("%w: %s", ErrNotFound, s)
	}
	if err != nil {
		return tail{}, err
	}
	return t, nil
}

func (rd reader) scan(t *tail, from uint64, visit func(Record) bool) error {
	return rd.scanWith(t, from, &visitor{stream: t.head.Stream, visit: visit, cache: &rd.memory.blocks})
}

// skim is scan past the cache, for whoever reads everything once.
func (rd reader) skim(t *tail, from uint64, visit func(Record) bool) error {
	return rd.scanWith(t, from, &visitor{stream: t.head.Stream, visit: visit})
}

func (rd reader) scanWith(t *tail, from uint64, v *visitor) (err error) {
	more := true
	if from = max(from, 1); from <= t.filed {
		err = rd.viewRows(v.stream, func(tx *bbolt.Tx) (err error) { more, err = scanRows(tx, from, t.filed, v); return err })
	}
	defer v.catchPanic(&err)
	for _, e := range t.entries[t.search(from):] {
		if !more || err != nil {
			break
		}
		more, err = visitEntry(e, v)
	}
	return err
}

func (rd reader) scanBack(t *tail, before uint64, visit func(Record) bool) (err error) {
	v := &visitor{stream: t.head.Stream, visit: visit, cache: &rd.memory.blocks}
	defer v.catchPanic(&err)
	for _, e := range slices.Backward(t.entries[:t.search(before)]) {
		if more, err := visitEntry(e, v); !more || err != nil {
			return err
		}
	}
	if t.filed == 0 || before <= 1 {
		return nil
	}
	return rd.viewRows(v.stream, func(tx *bbolt.Tx) error { return scanRowsBack(tx, before, t.filed, v) })
}

// foldAgain checks and folds a stream from its first record, and returns the head that this
// gives. It passes the records to keep as runs of entries, outside any transaction.
func (rd reader) foldAgain(t *tail, keep func(run []byte) error) (Head, error) {
	s := t.head.Stream
	h, err := rd.folds.emptyHead(s)
	for err = cmp.Or(t.damage, err); err == nil && h.Tip < t.head.Tip; {
		var run []byte
		var foldErr error
		err = rd.skim(t, h.Tip+1, func(r Record) bool {
			run = appendEntry(run, s, h.Tip, r)
			h, foldErr = h.with(row{r, h.Tip})
			return foldErr == nil && len(run) < rd.tuning.txBytes
		})
		if err = cmp.Or(err, foldErr); err == nil {
			err = keep(run)
		}
	}
	return h, err
}

// viewRows is view for a stream whose head was read earlier: if it was deleted since, missing rows are no damage.
func (rd reader) viewRows(s Stream, fn func(*bbolt.Tx) error) error {
	return rd.disk.view(func(tx *bbolt.Tx) error {
		err := fn(tx)
		if errors.Is(err, ErrDamaged) && isGone(tx, s) {
			return fmt.Errorf("%w: %s", ErrNotFound, s)
		}
		return err
	})
}

func isGone(tx *bbolt.Tx, s Stream) bool {
	return tx.Bucket(headsBucket).Get(s.key()) == nil && !isFiled(tx, s)
}

func visitEntry(e entry, v *visitor) (more bool, err error) {
	r, err := decodeRow(e.key(), e.row())
	return err == nil && v.call(&r.Record), err
}
