package journal

import (
	"bytes"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
)

// hiding is why a stream has rows and no head. On disk both look the same, so
// an import that a crash cut off is purged like a deleted stream.
type hiding struct {
	importing bool   // or else deleted
	logEnd    uint64 // no later piece of the log holds a record of the stream
}

func mark(tx *bbolt.Tx, s Stream) error {
	return tx.Bucket(purgeBucket).Put(s.key(), seal(nil, 0, s.key()))
}

func isMarked(tx *bbolt.Tx, s Stream) bool { return tx.Bucket(purgeBucket).Get(s.key()) != nil }

// Delete removes a stream for good. It is gone when Delete returns; its rows are
// cleared in the background, a few at a time, and after a crash at the next open.
// The caller must not append to the stream again, as that would start it anew.
func (j *Journal) Delete(s Stream) error {
	if err := j.hide(s); err != nil {
		return advise(err)
	}
	j.watchers.notify(s)
	j.filer.wake()
	return nil
}

func (j *Journal) hide(s Stream) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	t := j.tails[s]
	err := j.update(func(tx *bbolt.Tx) error {
		if t == nil && isGone(tx, s) {
			return fmt.Errorf("%w: %s", ErrNotFound, s)
		}
		if err := dropHead(tx, s); err != nil {
			return err
		}
		return mark(tx, s)
	})
	if err != nil {
		return err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.hidden[s] = hiding{logEnd: j.logEnd}
	delete(j.unfinished, s)
	if t != nil {
		j.release(t, len(t.entries))
	}
	return nil
}

func (j *Journal) deletedStreams() []Stream {
	j.mu.RLock()
	defer j.mu.RUnlock()
	var streams []Stream
	for s, why := range j.hidden {
		if !why.importing {
			streams = append(streams, s)
		}
	}
	return streams
}

// purge removes a deleted stream's rows. It removes its mark too once the log
// holds none of its records, which replay would otherwise bring back.
func (j *Journal) purge(s Stream) error {
	for {
		select {
		case <-j.filer.stop:
			return nil
		default:
		}
		if done, err := j.purgeSome(s); done || err != nil {
			return err
		}
	}
}

func (j *Journal) purgeSome(s Stream) (done bool, err error) {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	why, hidden := j.hidden[s]
	if !hidden || why.importing || j.keepRows {
		return true, nil
	}
	var logIsClear bool
	err = j.update(func(tx *bbolt.Tx) error {
		trimmed, err := metaNumber(tx, trimmedName)
		if err != nil {
			return err
		}
		logIsClear = trimmed >= why.logEnd
		if done, err = dropRows(tx, s, j.tuning.txBytes); done && logIsClear && err == nil {
			err = tx.Bucket(purgeBucket).Delete(s.key())
		}
		return err
	})
	if done && logIsClear && err == nil {
		j.mu.Lock()
		delete(j.hidden, s)
		j.mu.Unlock()
	}
	return done, err
}

// dropRows deletes about budget bytes of a stream's rows and their keys, and reports whether none are left.
func dropRows(tx *bbolt.Tx, s Stream, budget int) (done bool, err error) {
	rows, keys, prefix := tx.Bucket(rowsBucket), tx.Bucket(keysBucket), s.key()
	var doomedRows, doomedKeys [][]byte // Deleting under a cursor can make it skip keys.
	var sawDamage bool
	c := rows.Cursor()
	key, value := c.Seek(prefix)
	for ; bytes.HasPrefix(key, prefix) && budget > 0; key, value = c.Next() {
		doomedRows, budget = append(doomedRows, key), budget-len(key)-len(value)
		if r, err := decodeRow(key, value); err != nil {
			sawDamage = true
		} else if r.Key != "" {
			doomedKeys = append(doomedKeys, recordKey{s.Kind, r.Key}.at(r.Time.UnixNano()))
			budget -= streamCost
		}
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
			return false, damaged("the rows of %s are out of order", s)
		}
	}
	return done, errors.Join(deleteAll(rows, doomedRows), deleteAll(keys, doomedKeys))
}

func deleteAll(b *bbolt.Bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
