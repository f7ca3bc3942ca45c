package journal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"go.etcd.io/bbolt"
)

// Head returns where a stream stands, or [ErrNotFound].
func (j *Journal) Head(s Stream) (Head, error) {
	t, err := j.snapshot(s)
	return t.head, err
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
	if err != nil {
		return Head{}, err
	}
	more := true
	if from = max(from, 1); from <= t.filed {
		err = j.viewRows(s, func(tx *bbolt.Tx) (err error) { more, err = scanRows(tx, s, from, t.filed, visit); return err })
	}
	for _, e := range t.entries[t.search(from):] {
		if !more || err != nil {
			break
		}
		more, err = visitRow(e.key(), e.row(), visit)
	}
	return t.head, err
}

// ScanBack is [Journal.Scan] from the last record below before, downwards.
func (j *Journal) ScanBack(s Stream, before uint64, visit func(Record) bool) (Head, error) {
	t, err := j.snapshot(s)
	if err != nil {
		return Head{}, err
	}
	for _, e := range slices.Backward(t.entries[:t.search(before)]) {
		if more, err := visitRow(e.key(), e.row(), visit); !more {
			return t.head, err
		}
	}
	if t.filed > 0 && before > 1 {
		err = j.viewRows(s, func(tx *bbolt.Tx) error { return scanRowsBack(tx, s, min(before, t.filed+1), visit) })
	}
	return t.head, err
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

// Find returns the latest record with the given Key among the streams of a kind,
// or [ErrNotFound]. Once that record's stream is deleted, an earlier one may or may not be found.
func (j *Journal) Find(kind Kind, key string) (Stream, Record, error) {
	name := recordKey{kind, key}
	j.mu.RLock()
	at, found := j.keys[name]
	j.mu.RUnlock()
	if !found {
		err := j.view(func(tx *bbolt.Tx) error {
			rowKey := tx.Bucket(keysBucket).Get(name.bytes())
			if len(rowKey) != rowKeySize {
				return ErrNotFound
			}
			at = place{streamOf(rowKey), seqOf(rowKey)}
			return nil
		})
		if err != nil {
			return Stream{}, Record{}, err
		}
	}
	r, err := j.Get(at.stream, at.seq)
	if err == nil && r.Key != key {
		return Stream{}, Record{}, ErrNotFound
	}
	return at.stream, r, err
}

// search is the index of the first entry at or after seq.
func (t *tail) search(seq uint64) int {
	return sort.Search(len(t.entries), func(i int) bool { return seqOf(t.entries[i].key()) >= seq })
}

// viewRows is view for a stream whose head was read earlier: if it was deleted since, missing rows are no damage.
func (j *Journal) viewRows(s Stream, fn func(*bbolt.Tx) error) error {
	return j.view(func(tx *bbolt.Tx) error {
		err := fn(tx)
		if errors.Is(err, ErrDamaged) && tx.Bucket(headsBucket).Get(s.key()) == nil {
			return fmt.Errorf("%w: %s", ErrNotFound, s)
		}
		return err
	})
}

func visitRow(key, row []byte, visit func(Record) bool) (more bool, err error) {
	r, err := decodeRow(key, row)
	return err == nil && visit(r), err
}

// scanRows visits the filed rows from from to tip, and reports whether visit wants more.
func scanRows(tx *bbolt.Tx, s Stream, from, tip uint64, visit func(Record) bool) (more bool, err error) {
	c, start := tx.Bucket(rowsBucket).Cursor(), s.rowKey(from)
	key, row := c.Seek(start)
	if !bytes.Equal(key, start) { // A hole in the numbers, unless a damaged key misled the search.
		key, row = seekBefore(c, start)
		if err := checkNeighbour(s, key, row); err != nil {
			return false, err
		}
		key, row = c.Seek(start)
	}
	for ; bytes.HasPrefix(key, start[:streamSize]); key, row = c.Next() {
		if more, err := visitRow(key, row, visit); !more || seqOf(key) == tip {
			return more, err
		}
	}
	return false, fmt.Errorf("%w: the rows of %s end before record %d", ErrDamaged, s, tip)
}

// scanRowsBack visits the filed rows below before, downwards.
func scanRowsBack(tx *bbolt.Tx, s Stream, before uint64, visit func(Record) bool) error {
	c, prefix := tx.Bucket(rowsBucket).Cursor(), s.key()
	key, row := seekBefore(c, s.rowKey(before))
	for ; bytes.HasPrefix(key, prefix); key, row = c.Prev() {
		if more, err := visitRow(key, row, visit); !more || seqOf(key) == 1 {
			return err
		}
	}
	if tx.Bucket(headsBucket).Get(prefix) == nil {
		return fmt.Errorf("%w: %s", ErrNotFound, s)
	}
	return checkNeighbour(s, key, row)
}

// checkNeighbour fails if the row where a stream's numbers skip is damaged: it may be the missing one, under a changed key.
func checkNeighbour(s Stream, key, row []byte) error {
	if key == nil {
		return nil
	}
	if _, err := decodeRow(key, row); err != nil {
		return fmt.Errorf("reading %s: %w", s, err)
	}
	return nil
}
