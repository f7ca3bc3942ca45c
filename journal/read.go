package journal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"go.etcd.io/bbolt"
)

// Head returns where a stream stands, or [ErrNotFound].
func (j *Journal) Head(s Stream) (Head, error) {
	t, err := j.snapshot(s)
	return t.head, advise(err)
}

// snapshot returns a stream as it stands. Memory is asked first: a tail is
// dropped only after its rows and head are on disk, so a miss there is no loss.
func (j *Journal) snapshot(s Stream) (t tail, err error) {
	j.mu.RLock()
	_, hidden := j.hidden[s]
	if live := j.tails[s]; live != nil {
		t = *live
	}
	j.mu.RUnlock()
	if t.damage != nil {
		return tail{}, t.damage
	}
	if t.head.Tip == 0 && !hidden {
		err = j.view(func(tx *bbolt.Tx) (err error) { t.head, err = j.filedHead(tx, s); return err })
		t.filed = t.head.Tip
	}
	if err == nil && t.head.Tip == 0 {
		return tail{}, fmt.Errorf("%w: %s", ErrNotFound, s)
	}
	return t, err
}

// Scan calls visit with a stream's records from the number from on, private ones
// too, until it returns false. It returns the head that the records belong to.
//
// A record's Data is read-only and lasts for the call. visit may run inside a read
// transaction, so it must be quick, and must not use the journal or the network.
func (j *Journal) Scan(s Stream, from uint64, visit func(Record) bool) (Head, error) {
	t, err := j.snapshot(s)
	if err == nil {
		err = j.scan(&t, from, visit)
	}
	return t.head, advise(err)
}

func (j *Journal) scan(t *tail, from uint64, visit func(Record) bool) (err error) {
	s, more := t.head.Stream, true
	if from = max(from, 1); from <= t.filed {
		err = j.viewRows(s, func(tx *bbolt.Tx) (err error) { more, err = scanRows(tx, s, from, t.filed, visit); return err })
	}
	for _, e := range t.entries[t.search(from):] {
		if !more || err != nil {
			break
		}
		more, err = visitEntry(e, visit)
	}
	return err
}

// ScanBack is [Journal.Scan] from the last record below before, downwards.
func (j *Journal) ScanBack(s Stream, before uint64, visit func(Record) bool) (Head, error) {
	t, err := j.snapshot(s)
	if err != nil {
		return Head{}, advise(err)
	}
	for _, e := range slices.Backward(t.entries[:t.search(before)]) {
		if more, err := visitEntry(e, visit); !more {
			return t.head, advise(err)
		}
	}
	if t.filed > 0 && before > 1 {
		err = j.viewRows(s, func(tx *bbolt.Tx) error { return scanRowsBack(tx, s, before, t.filed, visit) })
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

// search is the index of the first entry at or after seq.
func (t *tail) search(seq uint64) int {
	return sort.Search(len(t.entries), func(i int) bool { return seqOf(t.entries[i].key()) >= seq })
}

// viewRows is view for a stream whose head was read earlier: if it was deleted since, missing rows are no damage.
func (j *Journal) viewRows(s Stream, fn func(*bbolt.Tx) error) error {
	return j.view(func(tx *bbolt.Tx) error {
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

func visitEntry(e entry, visit func(Record) bool) (more bool, err error) {
	r, err := decodeRow(e.key(), e.row())
	return err == nil && visit(r.Record), err
}

func missing(s Stream, seq uint64) error { return damaged("record %d of %s is missing", seq, s) }

// lastRow stands for the tip of a stream whose head is lost.
const lastRow = math.MaxUint64

// scanRows visits the filed rows from from to tip, and reports whether visit wants more.
func scanRows(tx *bbolt.Tx, s Stream, from, tip uint64, visit func(Record) bool) (more bool, err error) {
	c, start := tx.Bucket(rowsBucket).Cursor(), s.rowKey(from)
	for key, value := c.Seek(start); bytes.HasPrefix(key, start[:streamSize]); key, value = c.Next() {
		r, err := decodeRow(key, value)
		if err != nil {
			return false, err
		}
		if r.prev >= from || r.Seq < from || r.Seq > tip {
			return false, missing(s, max(from, r.prev))
		}
		if more := visit(r.Record); !more || r.Seq == tip {
			return more, nil
		}
		from = r.Seq + 1
	}
	if tip == lastRow {
		return true, nil
	}
	return false, missing(s, tip)
}

// scanRowsBack visits the filed rows below before and up to tip, downwards.
func scanRowsBack(tx *bbolt.Tx, s Stream, before, tip uint64, visit func(Record) bool) error {
	c, prefix := tx.Bucket(rowsBucket).Cursor(), s.key()
	// The numbers may have a hole at before. The first row past it knows where it starts.
	key, value := c.Seek(s.rowKey(min(before, tip)))
	for wanted := uint64(lastRow); wanted != 0; key, value = c.Prev() {
		if !bytes.HasPrefix(key, prefix) {
			return missing(s, min(wanted, tip))
		}
		r, err := decodeRow(key, value)
		if err != nil {
			return err
		}
		if isFirst := wanted == lastRow; r.Seq != wanted && (!isFirst || r.Seq < min(before, tip) || r.Seq > tip) {
			return missing(s, min(wanted, tip))
		}
		if r.prev >= before {
			return missing(s, r.prev)
		}
		if r.Seq < before && !visit(r.Record) {
			return nil
		}
		wanted = r.prev
	}
	return nil
}
