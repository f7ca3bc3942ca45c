package journal

import (
	"bytes"

	"go.etcd.io/bbolt"
)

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

// putHead stores h and its index entries, in place of the stream's earlier ones.
func putHead(tx *bbolt.Tx, h Head, snapshot []byte) error {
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
	for _, labelKey := range h.labelKeys() {
		if err := tx.Bucket(labelsBucket).Put(labelKey, nil); err != nil {
			return err
		}
	}
	return tx.Bucket(headsBucket).Put(key, encodeHead(h, snapshot))
}

// dropHead removes a stream's head and index entries, if it has any.
func dropHead(tx *bbolt.Tx, s Stream) error {
	key, heads, recent := s.key(), tx.Bucket(headsBucket), tx.Bucket(recentBucket)
	value := heads.Get(key)
	if value == nil {
		return nil
	}
	h, _, ok := decodeHead(key, value)
	recentKey, labelKeys := s.recentKey(h.Active), h.labelKeys()
	if !ok { // A damaged stream can be deleted too.
		labelKeys = searchLabelKeys(tx, s)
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
	if err := deleteAll(tx.Bucket(labelsBucket), labelKeys); err != nil {
		return err
	}
	if err := tx.Bucket(unfinishedBucket).Delete(key); err != nil {
		return err
	}
	return heads.Delete(key)
}
