package journal

import (
	"bytes"
	"math"

	"go.etcd.io/bbolt"
)

// visitor is given records until it wants no more, or fails.
type visitor func(Record) (more bool, err error)

func missing(s Stream, seq uint64) error { return damaged("record %d of %s is missing", seq, s) }

// lastRow stands for the tip of a stream whose head is lost.
const lastRow = math.MaxUint64

// scanRows visits the filed rows from from to tip, and reports whether visit wants more.
func scanRows(tx *bbolt.Tx, s Stream, from, tip uint64, visit visitor) (more bool, err error) {
	c, start := tx.Bucket(rowsBucket).Cursor(), s.rowKey(from)
	for key, value := c.Seek(start); bytes.HasPrefix(key, start[:streamSize]); key, value = c.Next() {
		r, err := decodeRow(key, value)
		if err != nil {
			return false, err
		}
		if r.prev >= from || r.Seq < from || r.Seq > tip {
			return false, missing(s, max(from, r.prev))
		}
		if more, err := visit(r.Record); !more || err != nil || r.Seq == tip {
			return more, err
		}
		from = r.Seq + 1
	}
	if tip == lastRow {
		return true, nil
	}
	return false, missing(s, tip)
}

// scanRowsBack visits the filed rows below before and up to tip, downwards.
func scanRowsBack(tx *bbolt.Tx, s Stream, before, tip uint64, visit visitor) error {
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
		if r.Seq < before {
			if more, err := visit(r.Record); !more || err != nil {
				return err
			}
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
