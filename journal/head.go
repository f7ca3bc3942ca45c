package journal

import (
	"bytes"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
)

// after returns h with records, which are numbered and timed, added.
func (h Head) after(records []Record) (Head, error) {
	for _, r := range records {
		if h.Tip == 0 || (!r.Private && !r.Quiet) {
			h.Active = r.Time
		}
		if !r.Private {
			h.LastPublic = r.Seq
		}
		h.Tip, h.written = r.Seq, r.Time.UnixNano()
	}
	if h.Summary == nil {
		return h, nil
	}
	summary, err := h.Summary.Next(records)
	if err != nil {
		return Head{}, fmt.Errorf("%w: folding %s: %w", ErrInvalid, h.Stream, err)
	}
	h.Summary, h.unfinished = summary, summary.Unfinished()
	return h, nil
}

// with is after for a stored row, which has to link to h's tip and was folded once before.
func (h Head) with(r row) (Head, error) {
	if r.prev != h.Tip {
		return Head{}, missing(h.Stream, r.prev)
	}
	next, err := h.after([]Record{r.Record})
	if err != nil {
		return Head{}, damaged("record %d of %s cannot be folded again (%v)", r.Seq, h.Stream, err)
	}
	return next, nil
}

// nextSeq is the number of the stream's next record. The floor is the time, in
// Unix microseconds, at which a server first wrote to this copy of a store. The
// original cannot have counted that far, so streams from before then go on from there.
func (j *Journal) nextSeq(h Head) uint64 {
	if h.Tip > 0 && uint64(h.written/int64(time.Microsecond)) < j.floor {
		return max(h.Tip+1, j.floor)
	}
	return h.Tip + 1
}

// tick returns the time of an append. It rises even if the wall clock falls,
// which keeps the order of activity total. The caller holds writeMu.
func (j *Journal) tick() time.Time {
	j.clock = max(j.clock+1, time.Now().UnixNano())
	return time.Unix(0, j.clock).UTC()
}

// emptyHead is the head of a stream with no records.
func (j *Journal) emptyHead(s Stream) (h Head, err error) {
	h.Stream = s
	if fold := j.opts.Folds[s.Kind]; fold != nil {
		h.Summary, err = fold(nil)
	}
	return h, err
}

// storedHead reads a stream's head from its cache, if that is whole. It leaves the Summary to the caller.
func storedHead(tx *bbolt.Tx, s Stream) (h Head, snapshot []byte, ok bool) {
	_ = guard(func() error {
		key := s.key()
		h, snapshot, ok = decodeHead(key, tx.Bucket(headsBucket).Get(key))
		return nil
	})
	return h, snapshot, ok
}

// isFiled reports whether a stream exists on disk. Its rows decide: its head is only a cache.
func isFiled(tx *bbolt.Tx, s Stream) bool {
	prefix := s.key()
	key, _ := tx.Bucket(rowsBucket).Cursor().Seek(prefix)
	return bytes.HasPrefix(key, prefix) && !isMarked(tx, s)
}

// filedHead is a stream's head as the disk has it. Its Tip is 0 if there is none.
func (j *Journal) filedHead(tx *bbolt.Tx, s Stream) (Head, error) {
	h, snapshot, ok := storedHead(tx, s)
	fold := j.opts.Folds[s.Kind]
	if ok && fold == nil {
		return h, nil
	}
	if len(snapshot) > 0 {
		if summary, err := fold(snapshot); err == nil {
			h.Summary = summary
			return h, nil
		}
	}
	err := guard(func() (err error) {
		switch {
		case ok:
			h, err = j.refold(tx, s, h.Tip)
		case isFiled(tx, s):
			h, err = j.refold(tx, s, lastRow)
		default:
			h, err = j.emptyHead(s)
		}
		return err
	})
	return h, err
}

// refold computes a stream's head from its rows up to tip.
func (j *Journal) refold(tx *bbolt.Tx, s Stream, tip uint64) (Head, error) {
	h, foldErr := j.emptyHead(s)
	if foldErr != nil {
		return Head{}, foldErr
	}
	_, err := scanRows(tx, s, 1, tip, func(r Record) bool {
		h, foldErr = h.with(row{r, h.Tip})
		return foldErr == nil
	})
	if err != nil {
		return Head{}, err
	}
	return h, foldErr
}

// putHead stores h and its index entries, in place of the stream's earlier ones.
func putHead(tx *bbolt.Tx, h Head) error {
	if err := dropHead(tx, h.Stream); err != nil {
		return err
	}
	key := h.Stream.key()
	if h.unfinished {
		if err := tx.Bucket(unfinishedBucket).Put(key, nil); err != nil {
			return err
		}
	}
	if err := packed(tx, recentBucket).Put(h.Stream.recentKey(h.Active), nil); err != nil {
		return err
	}
	return tx.Bucket(headsBucket).Put(key, encodeHead(h))
}

// dropHead removes a stream's head and index entries, if it has any.
func dropHead(tx *bbolt.Tx, s Stream) error {
	key, heads, recent := s.key(), tx.Bucket(headsBucket), tx.Bucket(recentBucket)
	value := heads.Get(key)
	if value == nil {
		return nil
	}
	h, _, ok := decodeHead(key, value)
	recentKey := s.recentKey(h.Active)
	if !ok { // A damaged stream can be deleted too.
		c := recent.Cursor()
		for k, _ := c.First(); k != nil; k, _ = c.Next() {
			if k[0] == byte(s.Kind) && bytes.HasSuffix(k, s.ID[:]) {
				recentKey = k
			}
		}
	}
	if err := recent.Delete(recentKey); err != nil {
		return err
	}
	if err := tx.Bucket(unfinishedBucket).Delete(key); err != nil {
		return err
	}
	return heads.Delete(key)
}
