package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
)

// Verify checks the store in dir, which must not be open for writing: its pages, every
// record's checksum and order, and every cache against a fresh fold. It changes nothing.
//
// What it finds is [ErrDamaged], joined: a line for each damaged stream and for each other problem.
func Verify(dir string, opts Options) error {
	in, err := inspect(dir, opts, besideReaders, survey.open)
	if err != nil {
		return explain(dir, err)
	}
	streams, ordered, err := in.inventoryWithOrder()
	in.note(err)
	excused := map[Stream]bool{} // from the checks of the indexes
	for s := range in.memory.hidden {
		excused[s] = true
	}
	for i := range streams {
		t := &streams[i]
		if err := in.verifyStream(t); err != nil {
			in.problems = append(in.problems, blame(t.head.Stream, err))
			excused[t.head.Stream] = true
		}
	}
	for _, index := range indexes {
		in.note(in.disk.view(func(tx *bbolt.Tx) error { return index.verify(tx, excused) }))
	}
	if len(in.problems) == 0 { // or it would only repeat them
		in.note(in.order.verify(ordered.view, streams))
	}
	in.note(in.disk.close())
	return errors.Join(in.problems...)
}

// blame makes sure that an error names the stream that it is about.
func blame(s Stream, err error) error {
	if strings.Contains(err.Error(), s.String()) {
		return err
	}
	return fmt.Errorf("%w, in reading %s", err, s)
}

func staleCache(format string, args ...any) error {
	return damaged(format+" (a cache, which `turnlog compact` makes afresh)", args...)
}

// verifyStream checks a stream's records, and that the caches hold what follows from them.
func (rd reader) verifyStream(t *tail) error {
	s := t.head.Stream
	fresh, err := rd.foldAgain(t, func([]byte) error { return nil })
	if err != nil {
		return err
	}
	return rd.disk.view(func(tx *bbolt.Tx) error {
		if err := verifyRows(tx, s, fresh.Tip); err != nil {
			return err
		}
		stored, snapshot, ok := storedHead(tx, s)
		if !ok {
			if len(t.entries) > 0 && tx.Bucket(headsBucket).Get(s.key()) == nil {
				return nil // It has not been filed yet.
			}
			return staleCache("the head of %s is missing or fails its checksum", s)
		}
		if stored.Tip != fresh.Tip {
			if fresh, err = rd.folds.refold(tx, s, stored.Tip); err != nil {
				return err
			}
		}
		if agrees, err := rd.folds.agree(stored, snapshot, fresh); !agrees {
			return cmp.Or(err, staleCache("the head of %s differs from a fresh fold", s))
		}
		if !has(tx, recentBucket, s.recentKey(stored.Active)) || has(tx, unfinishedBucket, s.key()) != stored.unfinished ||
			slices.ContainsFunc(stored.labelKeys(), func(key []byte) bool { return !has(tx, labelsBucket, key) }) {
			return staleCache("an index is wrong about %s", s)
		}
		return nil
	})
}

// verifyRows checks that no row lies past the tip, and that each one with a key is indexed.
func verifyRows(tx *bbolt.Tx, s Stream, tip uint64) error {
	c, prefix := tx.Bucket(rowsBucket).Cursor(), s.key()
	for key, value := c.Seek(prefix); bytes.HasPrefix(key, prefix); key, value = c.Next() {
		if len(key) != rowKeySize || seqOf(key) > tip {
			return damaged("%s has a row past its last record", s)
		}
		keyed, err := keyedRows(key, value)
		if err != nil {
			return err
		}
		for _, r := range keyed {
			// Of one append's records with the same key, the last is indexed.
			if bytes.Compare(tx.Bucket(keysBucket).Get(r.indexKey(s.Kind)), s.rowKey(r.Seq)) < 0 {
				return staleCache("the key of record %d of %s is not in its index", r.Seq, s)
			}
		}
	}
	return nil
}

// agree compares a stored head with a fresh one. A snapshot that its fold refuses is never used, so it cannot be wrong.
func (f *folds) agree(stored Head, snapshot []byte, fresh Head) (bool, error) {
	if stored.LastPublic != fresh.LastPublic || !stored.Active.Equal(fresh.Active) || stored.written != fresh.written {
		return false, nil
	}
	if fresh.Summary == nil {
		return true, nil
	}
	if state, err := f.restore(fresh.Stream, snapshot); state == nil {
		return err == nil, err
	}
	freshSnapshot, err := fresh.snapshot()
	sameLabels := stored.labels == fresh.labels || stored.mayLackLabels()
	return stored.unfinished == fresh.unfinished && sameLabels && bytes.Equal(snapshot, freshSnapshot), err
}

func has(tx *bbolt.Tx, bucket, key []byte) bool {
	found, _ := tx.Bucket(bucket).Cursor().Seek(key)
	return bytes.Equal(found, key)
}

// index is a cache, seen from its entries.
type index struct {
	bucket []byte
	// follows returns the stream that an entry is about, and whether the entry follows from that stream.
	follows func(tx *bbolt.Tx, key, value []byte) (Stream, bool)
}

var indexes = []index{
	{headsBucket, func(_ *bbolt.Tx, key, value []byte) (Stream, bool) {
		_, _, ok := decodeHead(key, value)
		return streamOf(key), ok
	}},
	{recentBucket, func(tx *bbolt.Tx, key, _ []byte) (Stream, bool) {
		h, _, ok := storedHead(tx, streamOfRecent(key))
		return streamOfRecent(key), ok && bytes.Equal(key, h.Stream.recentKey(h.Active))
	}},
	{unfinishedBucket, func(tx *bbolt.Tx, key, _ []byte) (Stream, bool) {
		h, _, ok := storedHead(tx, streamOf(key))
		return streamOf(key), ok && h.unfinished
	}},
	{labelsBucket, func(tx *bbolt.Tx, key, _ []byte) (Stream, bool) {
		h, _, ok := storedHead(tx, streamOfLabel(key))
		return streamOfLabel(key), ok && slices.ContainsFunc(h.labelKeys(), func(own []byte) bool { return bytes.Equal(own, key) })
	}},
	{keysBucket, func(tx *bbolt.Tx, key, rowKey []byte) (Stream, bool) {
		s := streamOf(rowKey)
		return s, len(rowKey) == rowKeySize && bytes.Equal(key, filedRecord(tx, s, seqOf(rowKey)).indexKey(s.Kind))
	}},
}

// verify checks that the index holds nothing but what follows from the streams.
func (x index) verify(tx *bbolt.Tx, excused map[Stream]bool) error {
	if bytes.Equal(x.bucket, labelsBucket) && isFormat1(tx) {
		return nil
	}
	strays := 0
	err := tx.Bucket(x.bucket).ForEach(func(key, value []byte) error {
		var s Stream
		var ok bool
		_ = guard(func() error { s, ok = x.follows(tx, key, value); return nil }) // A malformed entry is a stray.
		if !ok && !excused[s] {
			strays++
		}
		return nil
	})
	if strays > 0 {
		return cmp.Or(err, staleCache("the bucket %q has entries that follow from no record: %d", x.bucket, strays))
	}
	return err
}
