package journal

import (
	"bytes"
	"fmt"

	"go.etcd.io/bbolt"
)

// hiding is why a stream has rows and no head. On disk both look the same, so
// an import that a crash cut off is purged like a deleted stream.
type hiding int

const (
	beingDeleted hiding = iota
	beingImported
)

// Delete removes a stream for good. It is gone when Delete returns; its rows are
// cleared in the background, a few at a time, and after a crash at the next open.
// The caller must not append to the stream again, as that would start it anew.
func (j *Journal) Delete(s Stream) error {
	if err := j.hide(s); err != nil {
		return err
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
		if t == nil && tx.Bucket(headsBucket).Get(s.key()) == nil {
			return fmt.Errorf("%w: %s", ErrNotFound, s)
		}
		if err := dropHead(tx, s); err != nil {
			return err
		}
		return tx.Bucket(purgeBucket).Put(s.key(), nil)
	})
	if err != nil {
		return err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.hidden[s] = beingDeleted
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
		if why == beingDeleted {
			streams = append(streams, s)
		}
	}
	return streams
}

// purge removes a deleted stream's rows, then its mark. The log must hold none
// of its records any more, or replay would bring them back.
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
	if why, hidden := j.hidden[s]; !hidden || why != beingDeleted {
		return true, nil
	}
	err = j.update(func(tx *bbolt.Tx) (err error) {
		if done, err = dropRows(tx, s, j.tuning.txBytes); done && err == nil {
			err = tx.Bucket(purgeBucket).Delete(s.key())
		}
		return err
	})
	if done && err == nil {
		j.mu.Lock()
		delete(j.hidden, s)
		j.mu.Unlock()
	}
	return done, err
}

// dropRows deletes about budget bytes of a stream's rows and their keys, and reports whether none are left.
func dropRows(tx *bbolt.Tx, s Stream, budget int) (done bool, err error) {
	rows, keys, prefix := tx.Bucket(rowsBucket), tx.Bucket(keysBucket), s.key()
	var doomed [][]byte // Deleting under a cursor can make it skip keys.
	c := rows.Cursor()
	key, row := c.Seek(prefix)
	for ; bytes.HasPrefix(key, prefix) && budget > 0; key, row = c.Next() {
		doomed, budget = append(doomed, key), budget-len(key)-len(row)
		if r, err := decodeRow(key, row); err == nil && r.Key != "" {
			if name := (recordKey{s.Kind, r.Key}).bytes(); bytes.Equal(keys.Get(name), key) {
				if err := keys.Delete(name); err != nil {
					return false, err
				}
			}
		}
	}
	for _, key := range doomed {
		if err := rows.Delete(key); err != nil {
			return false, err
		}
	}
	return !bytes.HasPrefix(key, prefix), nil
}
