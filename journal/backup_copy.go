package journal

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// backupStep is how many bytes a backup reads in one transaction, and between two rests.
	backupStep = 256 << 10
	// backupRest is how many times its own time a backup rests after a step, while others write.
	backupRest = 2
	// A copy of a store of syncedFrom bytes is synced as it grows. The kernel would otherwise write it in bursts, and commits would wait for those.
	syncedFrom = 256 << 20
	syncedStep = 1 << 20
	// indexBytes is how much of the indexes is gathered, to be written in order.
	indexBytes = 16 << 20
)

// backupCopy copies streams as they are stored. It checks every checksum and link, but neither decompresses nor folds.
type backupCopy struct {
	reader
	to     *builder
	synced bool

	index     map[string][]pair // by bucket
	indexSize int

	stepStart          time.Time
	unrested, unsynced int // bytes
}

type pair struct{ key, value []byte }

// readAhead reads the file in order. From a cold disk that is many times faster than bbolt's jumps, a page at a time.
func (c *backupCopy) readAhead(ctx context.Context, size int64) (err error) {
	step := make([]byte, backupStep)
	for at := int64(0); at < size && err == nil; at += backupStep {
		_, _ = c.disk.file.ReadAt(step, at) // If a page that is needed cannot be read, the copy fails there.
		err = c.pause(ctx)
	}
	return err
}

func (c *backupCopy) copyAll(ctx context.Context, streams []tail) error {
	for i := range streams {
		if err := c.copyOne(ctx, &streams[i]); err != nil {
			return err
		}
	}
	return c.writeIndexes(ctx)
}

func (c *backupCopy) copyOne(ctx context.Context, t *tail) error {
	h, snapshot, ok, err := c.headOf(t)
	if err != nil {
		return err
	} else if !ok {
		return c.copyStream(ctx, c.to, t)
	}
	for last := uint64(0); last < t.filed; {
		size := 0
		err := c.viewRows(h.Stream, func(tx *bbolt.Tx) (err error) { last, size, err = c.copyRows(tx, t, last); return err })
		if err == nil {
			err = c.spend(ctx, size)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range pack(t.entries) {
		if err := cmp.Or(p.put(c.to.tx, packed(c.to.tx, rowsBucket)), c.spend(ctx, len(p.value))); err != nil {
			return err
		}
	}
	c.addIndex(recentBucket, h.Stream.recentKey(h.Active), nil)
	for _, key := range h.labelKeys() {
		c.addIndex(labelsBucket, key, nil)
	}
	if h.unfinished {
		c.addIndex(unfinishedBucket, h.Stream.key(), nil)
	}
	value := encodeHead(h, snapshot)
	if err := packed(c.to.tx, headsBucket).Put(h.Stream.key(), value); err != nil {
		return err
	}
	if c.indexSize >= indexBytes {
		return c.writeIndexes(ctx)
	}
	return c.spend(ctx, len(value))
}

// headOf returns a stream's head and snapshot, unless they have to be made from its records.
func (c *backupCopy) headOf(t *tail) (h Head, snapshot []byte, ok bool, err error) {
	if t.damage != nil {
		return h, nil, false, t.damage
	}
	if t.head.Summary != nil {
		snapshot, err = t.head.snapshot()
		return t.head, snapshot, true, err
	}
	err = c.disk.view(func(tx *bbolt.Tx) error {
		h, snapshot, ok = storedHead(tx, t.head.Stream)
		snapshot = bytes.Clone(snapshot)
		return nil
	})
	return h, snapshot, ok && h.Tip == t.head.Tip, err
}

// copyRows copies a step of the filed values after the record last. It returns the last that it has reached.
func (c *backupCopy) copyRows(tx *bbolt.Tx, t *tail, last uint64) (_ uint64, size int, err error) {
	s, rows := t.head.Stream, packed(c.to.tx, rowsBucket)
	cursor := tx.Bucket(rowsBucket).Cursor()
	for key, value := cursor.Seek(s.rowKey(last + 1)); ; key, value = cursor.Next() {
		if !bytes.HasPrefix(key, s.key()) {
			return 0, 0, missing(s, t.filed)
		}
		prev, err := linkOf(key, value)
		if err != nil {
			return 0, 0, err
		} else if prev != last || seqOf(key) > t.filed {
			upTo := min(seqOf(key), t.filed)
			return upTo, size + len(value), c.copyPart(tx, s, last, upTo)
		}
		keyed, err := keyedRows(key, value)
		if err != nil {
			return 0, 0, err
		}
		for _, r := range keyed {
			c.addIndex(keysBucket, r.indexKey(s.Kind), s.rowKey(r.Seq))
		}
		if err := rows.Put(key, bytes.Clone(value)); err != nil {
			return 0, 0, err
		}
		if last, size = seqOf(key), size+len(value); last == t.filed || size >= backupStep {
			return last, size, nil
		}
	}
}

// copyPart copies the records after last, of a block that has taken in others since the backup began. If one is missing, it says so.
func (c *backupCopy) copyPart(tx *bbolt.Tx, s Stream, last, upTo uint64) error {
	var run []byte
	_, err := scanRows(tx, last+1, lastRow, &visitor{stream: s, visit: func(r Record) bool {
		run, last = appendEntry(run, s, last, r), r.Seq
		return last < upTo
	}})
	if err != nil || last != upTo {
		return cmp.Or(err, missing(s, upTo))
	}
	return putParcels(c.to.tx, packRun(run))
}

// linkOf checks a value of the rows bucket, and returns the number of the record before it.
func linkOf(key, value []byte) (prev uint64, err error) {
	if !isBlock(value) {
		r, err := decodeRow(key, value)
		return r.prev, err
	}
	_, err = openBlock(key, value)
	return bigEndian.Uint64(value[blockPrevAt:]), err
}

func (c *backupCopy) addIndex(bucket, key, value []byte) {
	c.index[string(bucket)] = append(c.index[string(bucket)], pair{key, value})
	c.indexSize += len(key) + len(value)
}

// writeIndexes writes in the order of the keys, since each transaction would otherwise write most pages of an index again.
func (c *backupCopy) writeIndexes(ctx context.Context) error {
	for bucket, pairs := range c.index {
		// Of one append's records with the same key, the last is indexed.
		slices.SortFunc(pairs, func(a, b pair) int {
			if order := bytes.Compare(a.key, b.key); order != 0 {
				return order
			}
			return bytes.Compare(a.value, b.value)
		})
		for _, p := range pairs {
			if err := packed(c.to.tx, []byte(bucket)).Put(p.key, p.value); err != nil {
				return err
			}
			if err := c.spend(ctx, len(p.key)+len(p.value)); err != nil {
				return err
			}
		}
	}
	c.index, c.indexSize = map[string][]pair{}, 0
	return nil
}

// spend counts an item that was copied, and makes way for the server's own work.
func (c *backupCopy) spend(ctx context.Context, size int) error {
	const itemCost = 256 // bytes that take as long to copy as it takes to find and add a key
	size += itemCost
	if err := c.to.spend(size); err != nil {
		return err
	}
	if c.unsynced += size; c.synced && c.unsynced >= syncedStep {
		if err := c.to.commit(); err != nil {
			return err
		}
		if err := c.to.file.Sync(); err != nil {
			return err
		}
		c.unsynced = 0
	}
	if c.unrested += size; c.unrested < backupStep {
		return nil
	}
	return c.pause(ctx)
}

// pause ends a step.
func (c *backupCopy) pause(ctx context.Context) error {
	c.makeWay(min(backupRest*time.Since(c.stepStart), longestPause))
	c.unrested, c.stepStart = 0, time.Now()
	return ctx.Err()
}
