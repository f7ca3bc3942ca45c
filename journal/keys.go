package journal

import (
	"bytes"
	"math"

	"go.etcd.io/bbolt"
)

// recordKey is a Record.Key among the streams of one kind.
type recordKey struct {
	kind Kind
	key  string
}

// at is the key, in the keys bucket, of k's use at a time.
func (k recordKey) at(nanos int64) []byte {
	return bigEndian.AppendUint64(append([]byte{byte(k.kind), byte(len(k.key))}, k.key...), uint64(nanos))
}

// place is where a record is, and its time.
type place struct {
	stream Stream
	seq    uint64
	nanos  int64
}

// keyOf returns the Record.Key of a row, which is empty if it has none, and its place.
func keyOf(rowKey, value []byte) (recordKey, place) {
	key, nanos := keyOfRow(value)
	if len(key) == 0 {
		return recordKey{}, place{}
	}
	return recordKey{Kind(rowKey[0]), string(key)}, place{streamOf(rowKey), seqOf(rowKey), nanos}
}

// Find returns the latest record with the given Key among the streams of a kind,
// or [ErrNotFound]. Once that record's stream is deleted, an earlier one may or may not be found.
func (j *Journal) Find(kind Kind, key string) (Stream, Record, error) {
	name := recordKey{kind, key}
	at := j.store.memory.findKey(name)
	// Filing goes by stream, so a later use of the key can be on disk before an earlier one.
	err := j.store.disk.view(func(tx *bbolt.Tx) error {
		filed, err := findFiled(tx, name)
		if filed.nanos > at.nanos {
			at = filed
		}
		return err
	})
	if err != nil {
		return Stream{}, Record{}, advise(err)
	}
	if at.seq == 0 {
		return Stream{}, Record{}, ErrNotFound
	}
	r, err := j.Get(at.stream, at.seq)
	if err == nil && r.Key != key {
		return Stream{}, Record{}, advise(damaged("the index of keys is wrong about record %d of %s", at.seq, at.stream))
	}
	return at.stream, r, err
}

// findFiled returns the latest filed use of a key in a stream that exists, or the zero place.
func findFiled(tx *bbolt.Tx, name recordKey) (place, error) {
	if len(name.key) > MaxKeyBytes {
		return place{}, nil
	}
	end := name.at(math.MaxInt64)
	c, prefix := tx.Bucket(keysBucket).Cursor(), end[:len(end)-8]
	for key, rowKey := seekBefore(c, end); bytes.HasPrefix(key, prefix); key, rowKey = c.Prev() {
		if len(key) != len(end) || len(rowKey) != rowKeySize {
			return place{}, damaged("the index of keys has a malformed entry")
		}
		if s := streamOf(rowKey); !isMarked(tx, s) {
			return place{s, seqOf(rowKey), int64(bigEndian.Uint64(key[len(prefix):]))}, nil
		}
	}
	return place{}, nil
}
