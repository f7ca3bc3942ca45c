package journal

import (
	"bytes"
	"math"

	"go.etcd.io/bbolt"
)

// visitor is the callback of one scan. It knows while it runs, so that a scan
// needs one recover and not one for each record, and can leave bbolt's panics alone.
type visitor struct {
	stream  Stream
	visit   func(Record) (more bool)
	running bool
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

// scanRows visits the filed rows from from to tip, and reports whether v wants more.
func scanRows(tx *bbolt.Tx, from, tip uint64, v *visitor) (more bool, err error) {
	defer v.catchPanic(&err)
	s := v.stream
	c, start := tx.Bucket(rowsBucket).Cursor(), s.rowKey(from)
	for key, value := c.Seek(start); bytes.HasPrefix(key, start[:streamSize]); key, value = c.Next() {
		r, err := decodeRow(key, value)
		if err != nil {
			return false, err
		}
		if r.prev >= from || r.Seq < from || r.Seq > tip {
			return false, missing(s, max(from, r.prev))
		}
		if more := v.call(&r.Record); !more || r.Seq == tip {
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
func scanRowsBack(tx *bbolt.Tx, before, tip uint64, v *visitor) (err error) {
	defer v.catchPanic(&err)
	s := v.stream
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
		if r.Seq < before && !v.call(&r.Record) {
			return nil
		}
		wanted = r.prev
	}
	return nil
}

// putRow stores a row, and indexes it if it has a key.
func putRow(tx *bbolt.Tx, rows *bbolt.Bucket, e entry) error {
	if name, at := keyOf(e.key(), e.row()); name.key != "" {
		if err := tx.Bucket(keysBucket).Put(name.at(at.nanos), e.key()); err != nil {
			return err
		}
	}
	return rows.Put(e.key(), e.row())
}

// putRun stores the rows of a run of entries.
func putRun(tx *bbolt.Tx, run []byte) error {
	rows := packed(tx, rowsBucket)
	for len(run) > 0 {
		var e entry
		e, run = splitEntry(run)
		if err := putRow(tx, rows, e); err != nil {
			return err
		}
	}
	return nil
}
