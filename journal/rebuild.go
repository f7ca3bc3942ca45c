package journal

import (
	"errors"
	"time"

	"go.etcd.io/bbolt"
)

// rebuildStep is how many heads are looked at, and at most stored, between two commits.
const rebuildStep = 128

// rebuilder makes snapshots again once their fold refuses them, as it does after an upgrade.
// Until it reaches a stream, each read of that stream folds it from its records.
type rebuilder struct{ *store }

// run goes over the store at most once. What it cannot finish, the next open finds.
func (rb rebuilder) run() {
	if !rb.oldestIsStale() {
		select {
		case <-rb.folds.stale:
		case <-rb.closing:
			return
		}
	}
	start, rebuilt := time.Now(), 0
	for kind := range rb.folds.byKind {
		n, err := rb.rebuild(kind)
		if rebuilt += n; errors.Is(err, ErrClosed) {
			return
		} else if err != nil {
			rb.log.Warn().Err(advise(err)).Msg("the caches were not rebuilt, so reads are slower until the next start")
			return
		}
	}
	if rebuilt > 0 {
		rb.log.Info().Int("streams", rebuilt).Dur("took", time.Since(start)).Msg("rebuilt the caches")
	}
}

// oldestIsStale looks at the stream of each kind that a rebuild comes to last, so that a usual start reads no others.
func (rb rebuilder) oldestIsStale() (stale bool) {
	_ = rb.disk.view(func(tx *bbolt.Tx) error { // Damage is for reads to report.
		for kind := range rb.folds.byKind {
			if key, _ := tx.Bucket(recentBucket).Cursor().Seek([]byte{byte(kind)}); isRecentKey(key, kind) {
				_, isStale := rb.staleHead(tx, streamOfRecent(key))
				stale = stale || isStale
			}
		}
		return nil
	})
	return stale
}

// staleHead returns a stream's stored head if that is whole, and its fold has no use for its snapshot.
func (rb rebuilder) staleHead(tx *bbolt.Tx, s Stream) (h Head, stale bool) {
	h, snapshot, ok := storedHead(tx, s)
	if !ok || !rb.folds.has(s.Kind) {
		return h, false
	}
	state, err := rb.folds.restore(s, snapshot)
	return h, state == nil && err == nil
}

// rebuild takes a kind's streams the latest active first, since those are the ones that lists show.
func (rb rebuilder) rebuild(kind Kind) (rebuilt int, err error) {
	for below := []byte{byte(kind), 0xff}; below != nil; {
		var stale []Head
		if stale, below, err = rb.findStale(kind, below); err != nil {
			return rebuilt, err
		}
		fresh, err := rb.foldAll(stale)
		if err == nil && len(fresh) > 0 {
			err = rb.storeAll(fresh)
		}
		if err != nil {
			return rebuilt, err
		}
		rebuilt += len(fresh)
	}
	return rebuilt, nil
}

// findStale looks at one step of the recent index, below a key. next is nil at the end.
func (rb rebuilder) findStale(kind Kind, below []byte) (stale []Head, next []byte, err error) {
	if rb.isClosing() {
		return nil, nil, ErrClosed
	}
	err = rb.disk.view(func(tx *bbolt.Tx) error {
		c := tx.Bucket(recentBucket).Cursor()
		key, _ := seekBefore(c, below)
		for n := 0; n < rebuildStep && isRecentKey(key, kind); n++ {
			if h, isStale := rb.staleHead(tx, streamOfRecent(key)); isStale {
				stale = append(stale, h)
			}
			next = append(next[:0], key...)
			key, _ = c.Prev()
		}
		return nil
	})
	return stale, next, err
}

// rebuiltHead is a head that was folded again, and its snapshot.
type rebuiltHead struct {
	Head
	snapshot []byte
}

// foldAll holds up no writer. It leaves out the streams that cannot be folded, whose reads say why.
func (rb rebuilder) foldAll(stale []Head) (fresh []rebuiltHead, err error) {
	for _, old := range stale {
		h, err := reader(rb).foldAgain(&tail{head: old, filed: old.Tip}, func([]byte) error {
			if rb.isClosing() {
				return ErrClosed
			}
			return nil
		})
		if errors.Is(err, ErrClosed) {
			return nil, err
		} else if err != nil {
			continue
		}
		if snapshot, _ := h.snapshot(); len(snapshot) > 0 {
			fresh = append(fresh, rebuiltHead{h, snapshot})
		}
	}
	return fresh, nil
}

// storeAll passes over the streams that were deleted or written to since they were read. Filing stores the heads of those.
func (rb rebuilder) storeAll(fresh []rebuiltHead) error {
	var stored []Head
	return rb.disk.write(func(tx *bbolt.Tx) error {
		for _, h := range fresh {
			current, _, ok := storedHead(tx, h.Stream)
			if !ok || current.Tip != h.Tip || current.written != h.written || rb.memory.tails[h.Stream] != nil {
				continue
			}
			if err := putHead(tx, h.Head, h.snapshot); err != nil {
				return err
			}
			stored = append(stored, h.Head)
		}
		return nil
	}, func() { rb.memory.followDisk(stored...) })
}
