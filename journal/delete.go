package journal

import (
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
)

func mark(tx *bbolt.Tx, s Stream) error {
	return tx.Bucket(purgeBucket).Put(s.key(), seal(nil, 0, s.key()))
}

func isMarked(tx *bbolt.Tx, s Stream) bool { return tx.Bucket(purgeBucket).Get(s.key()) != nil }

// Delete removes a stream for good. It is gone when Delete returns; its rows are
// cleared in the background, a few at a time, and after a crash at the next open.
// The caller must not append to the stream again, as that would start it anew.
func (j *Journal) Delete(s Stream) error {
	had, err := j.purger.markDeleted(s)
	if err != nil {
		return advise(err)
	}
	j.store.watchers.notifyLabelled(s, had)
	j.filer.due.raise()
	return nil
}

// purger marks streams as deleted, and later removes their rows. It has no goroutine: the filer calls it after a round.
type purger struct{ *store }

// markDeleted returns the labels that the stream had.
func (p *purger) markDeleted(s Stream) (had labels, err error) {
	err = p.order.write(func(tx *bbolt.Tx, v *orderView) error {
		t := p.memory.tails[s]
		if t == nil && isGone(tx, s) {
			return fmt.Errorf("%w: %s", ErrNotFound, s)
		}
		h, _, _ := storedHead(tx, s)
		if t != nil && t.damage == nil {
			h = t.head
		}
		had = h.labels
		return errors.Join(dropHead(tx, s), mark(tx, s), p.order.addDeletion(tx, v, s, h.Tip))
	}, func() { p.memory.hide(s, hiddenStream{logEnd: p.memory.logEnd}) })
	return had, err
}

// purge removes a deleted stream's rows. It removes its mark too once the log
// holds none of its records, which replay would otherwise bring back.
func (p *purger) purge(s Stream) error {
	for !p.isClosing() {
		if done, err := p.purgeSome(s); done || err != nil {
			return err
		}
	}
	return nil
}

func (p *purger) purgeSome(s Stream) (done bool, err error) {
	p.disk.writeMu.Lock()
	defer p.disk.writeMu.Unlock()
	hidden, isHidden := p.memory.hidden[s]
	if !isHidden || hidden.importing || p.backingUp {
		return true, nil
	}
	var logIsClear bool
	err = p.disk.update(func(tx *bbolt.Tx) error {
		trimmed, err := metaNumber(tx, trimmedName)
		if err != nil {
			return err
		}
		logIsClear = trimmed >= hidden.logEnd
		if _, done, err = dropRows(tx, s, p.tuning.txBytes); done && logIsClear && err == nil {
			err = tx.Bucket(purgeBucket).Delete(s.key())
		}
		return err
	})
	if done && logIsClear && err == nil {
		p.memory.followDisk(Head{Stream: s})
	}
	return done, err
}

func deleteAll(b *bbolt.Bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
