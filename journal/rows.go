package journal

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sort"

	"go.etcd.io/bbolt"
)

// visitor is the callback of one scan. It knows while it runs, so that a scan
// needs one recover and not one for each record, and can leave bbolt's panics alone.
type visitor struct {
	stream  Stream
	visit   func(Record) (more bool)
	running bool
	plain   [1]row      // spares a plain row an allocation
	cache   *blockCache // nil for a reader of everything, which has to see the disk and would push out what others need
}

func (v *visitor) call(r *Record) (more bool) {
	v.running = true
	more = v.visit(*r)
	v.running = false
	return more
}

// catchPanic is deferred by whatever calls the visitor.
func (v *visitor) catchPanic(err *error) {
	if v.running {
		v.running, *err = false, panicError(recover(), "a visitor", v.stream)
	}
}

func missing(s Stream, seq uint64) error { return damaged("record %d of %s is missing", seq, s) }

// lastRow stands for the tip of a stream whose head is lost.
const lastRow = math.MaxUint64

// decodeValue checks and decodes a value of the rows bucket, which has at least one row.
func decodeValue(key, value []byte) ([]row, error) { return new(visitor).rowsOf(key, value) }

// rowsOf is [decodeValue] through v's cache. The rows last until the next call.
func (v *visitor) rowsOf(key, value []byte) (_ []row, err error) {
	if isBlock(value) {
		return v.cache.read(key, value)
	}
	if v.plain[0], err = decodeRow(key, value); err != nil {
		return nil, err
	}
	return v.plain[:], nil
}

// searchRows is the index of the first row at or after seq.
func searchRows(rows []row, seq uint64) int {
	return sort.Search(len(rows), func(i int) bool { return rows[i].Seq >= seq })
}

// seekRow moves c to the value that has the first row at or after from. bbolt's way to a block at the start
// of a page leads over the page before. If that is damaged, which should not cost this stream, it comes from the tip.
func seekRow(c *bbolt.Cursor, s Stream, from, tip uint64) (key, value []byte) {
	if tip == lastRow {
		return c.Seek(s.rowKey(from))
	}
	if guard(func() error { key, value = c.Seek(s.rowKey(from)); return nil }) == nil {
		return key, value
	}
	for key, value = c.Seek(s.rowKey(tip)); ; key, value = c.Prev() {
		if rows, err := decodeValue(key, value); err != nil || rows[0].prev < from || streamOf(key) != s {
			return key, value
		}
	}
}

// scanRows visits the filed rows from from to tip, and reports whether v wants more.
func scanRows(tx *bbolt.Tx, from, tip uint64, v *visitor) (more bool, err error) {
	defer v.catchPanic(&err)
	s := v.stream
	c, prefix := tx.Bucket(rowsBucket).Cursor(), s.key()
	for key, value := seekRow(c, s, from, tip); bytes.HasPrefix(key, prefix); key, value = c.Next() {
		rows, err := v.rowsOf(key, value)
		if err != nil {
			return false, err
		}
		for i := min(searchRows(rows, from), len(rows)-1); i < len(rows); i++ {
			r := &rows[i]
			if r.prev >= from || r.Seq < from || r.Seq > tip {
				return false, missing(s, max(from, r.prev))
			}
			if more := v.call(&r.Record); !more || r.Seq == tip {
				return more, nil
			}
			from = r.Seq + 1
		}
	}
	if tip == lastRow {
		return true, nil
	}
	return false, missing(s, tip)
}

// scanRowsBack visits the filed rows below before and up to tip, downwards.
func scanRowsBack(tx *bbolt.Tx, before, tip uint64, v *visitor) (err error) {
	defer v.catchPanic(&err)
	s, top := v.stream, min(before, tip)
	c, prefix := tx.Bucket(rowsBucket).Cursor(), s.key()
	// The numbers may have a hole at before. The first row past it knows where it starts.
	key, value := c.Seek(s.rowKey(top))
	for wanted := uint64(lastRow); wanted != 0; key, value = c.Prev() {
		if !bytes.HasPrefix(key, prefix) {
			return missing(s, min(wanted, tip))
		}
		rows, err := v.rowsOf(key, value)
		if err != nil {
			return err
		}
		for _, r := range slices.Backward(rows[:min(searchRows(rows, top)+1, len(rows))]) {
			if isFirst := wanted == lastRow; r.Seq != wanted && (!isFirst || r.Seq < top || r.Seq > tip) {
				return missing(s, min(wanted, tip))
			}
			if r.prev >= before {
				return missing(s, r.prev)
			}
			if r.Seq < before && !v.call(&r.Record) {
				return nil
			}
			wanted = r.prev
		}
	}
	return nil
}

// filedRecord returns the zero record if the one asked for is missing or damaged.
func filedRecord(tx *bbolt.Tx, s Stream, seq uint64) (found Record) {
	_ = guard(func() error {
		_, err := scanRows(tx, seq, seq, &visitor{stream: s, visit: func(r Record) bool { found = r; return false }})
		return err
	})
	return found
}

// keyedRows returns the rows of a value that have a Key. It decompresses no block that has none.
func keyedRows(key, value []byte) ([]row, error) {
	if isBlock(value) && value[1]&blockKeyed == 0 {
		_, err := openBlock(key, value)
		return nil, err
	}
	rows, err := decodeValue(key, value)
	return slices.DeleteFunc(rows, func(r row) bool { return r.Key == "" }), err
}

// indexKeysOf returns what the keys bucket has for a value of the rows bucket.
func indexKeysOf(key, value []byte) (keys [][]byte, err error) {
	rows, err := keyedRows(key, value)
	for _, r := range rows {
		keys = append(keys, r.indexKey(streamOf(key).Kind))
	}
	return keys, err
}

// indexKey is the record's key in the keys bucket.
func (r Record) indexKey(kind Kind) []byte { return recordKey{kind, r.Key}.at(r.Time.UnixNano()) }

// dropRows deletes about budget bytes of a stream's rows and their keys, and reports what that cost and whether none are left.
func dropRows(tx *bbolt.Tx, s Stream, budget int) (spent int, done bool, err error) {
	rows, keys, prefix := tx.Bucket(rowsBucket), tx.Bucket(keysBucket), s.key()
	var doomedRows, doomedKeys [][]byte // Deleting under a cursor can make it skip keys.
	var sawDamage bool
	c := rows.Cursor()
	key, value := c.Seek(prefix)
	for ; bytes.HasPrefix(key, prefix) && spent < budget; key, value = c.Next() {
		doomedRows, spent = append(doomedRows, key), spent+len(key)+len(value)
		indexed, err := indexKeysOf(key, value)
		doomedKeys, spent = append(doomedKeys, indexed...), spent+streamCost*len(indexed)
		sawDamage = sawDamage || err != nil
	}
	done = !bytes.HasPrefix(key, prefix)
	if sawDamage { // A damaged row cannot tell its key.
		c := keys.Cursor()
		for name, rowKey := c.First(); name != nil; name, rowKey = c.Next() {
			if bytes.HasPrefix(rowKey, prefix) {
				doomedKeys = append(doomedKeys, name)
			}
		}
	}
	for _, key := range doomedRows {
		if rows.Get(key) == nil { // or this would never end
			return spent, false, damaged("the rows of %s are out of order", s)
		}
	}
	return spent, done, errors.Join(deleteAll(rows, doomedRows), deleteAll(keys, doomedKeys))
}
