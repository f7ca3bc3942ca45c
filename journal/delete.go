package journal

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

func mark(tx *bbolt.Tx, s Stream) error {
	return tx.Bucket(purgeBucket).Put(s.key(), seal(nil, 0, s.key()))
}

func isMarked(tx *bbolt.Tx, s Stream) bool { return tx.Bucket(purgeBucket).Get(s.key()) != nil }

// Delete removes a stream for good. It is gone when Delete returns; its rows are
// cleared in the background, a few at a time, and after a crash at the next open.
// The caller must not append to the stream again, as that would start it anew.
// Deletes that come at the same time share a commit.
func (j *Journal) Delete(s Stream) error {
	had, err := j.purger.markDeleted(s)
	if err != nil {
		return advise(err)
	}
	j.store.watchers.notifyLabelled(s, had)
	j.scrubber.forget(s)
	j.purger.due.raise()
	return nil
}

// A pause follows each purge, so that many deletes share the next one. It is longer
// if appends have come meanwhile, because the next purge then needs a round of filing too.
const purgePause, filingPause = 50 * time.Millisecond, 200 * time.Millisecond

// purger marks streams as deleted, and later removes their rows.
type purger struct {
	*store
	due signal

	turn    chan struct{} // holds a token while one caller commits for all that wait
	queueMu sync.Mutex
	queue   []*deleteRequest
}

type deleteRequest struct {
	stream Stream
	had    labels
	err    error
	done   chan struct{}
}

func (p *purger) run(f *filer) {
	for {
		select {
		case <-p.closing:
			return
		case <-p.due:
		}
		if f.fileAndPurge() != nil {
			f.due.raise() // The filer says why, and tries again.
		}
		p.rest(purgePause)
		if p.memory.backlogBytes() > 0 {
			p.rest(filingPause)
		}
	}
}

// markDeleted returns the labels that the stream had.
func (p *purger) markDeleted(s Stream) (had labels, err error) {
	req := &deleteRequest{stream: s, done: make(chan struct{})}
	p.queueMu.Lock()
	p.queue = append(p.queue, req)
	p.queueMu.Unlock()

	for {
		select {
		case <-req.done:
			return req.had, req.err
		case p.turn <- struct{}{}:
			runtime.Gosched() // Callers that are ready to run join this group, not the next.
			if group := p.nextGroup(); len(group) > 0 {
				p.markGroup(group)
				for _, req := range group {
					close(req.done)
				}
			}
			<-p.turn
		}
	}
}

// nextGroup takes one transaction's worth of requests. Each changes a page in a few buckets.
func (p *purger) nextGroup() []*deleteRequest {
	p.queueMu.Lock()
	defer p.queueMu.Unlock()
	n := min(len(p.queue), max(1, p.tuning.txBytes/(4*streamCost)))
	group := p.queue[:n:n]
	p.queue = p.queue[n:]
	return group
}

func (p *purger) markGroup(group []*deleteRequest) {
	err := p.order.write(func(tx *bbolt.Tx, v *orderView) error {
		outcome := errUnchanged
		for _, req := range group {
			if err := p.markOne(tx, v, req); err != nil {
				return err
			} else if req.err == nil {
				outcome = nil
			}
		}
		return outcome
	}, func() {
		for _, req := range group {
			if req.err == nil {
				p.memory.hide(req.stream, hiddenStream{logEnd: p.memory.logEnd})
			}
		}
	})
	for _, req := range group {
		if errors.Is(err, ErrDamaged) && len(group) > 1 { // Damage costs only the stream that it is in.
			p.markGroup([]*deleteRequest{req})
		} else if err != nil && !errors.Is(err, errUnchanged) {
			req.err = err
		}
	}
}

// markOne gives the request an err of its own if there is no such stream.
func (p *purger) markOne(tx *bbolt.Tx, v *orderView, req *deleteRequest) error {
	s := req.stream
	t := p.memory.tails[s]
	if req.err = nil; isMarked(tx, s) || (t == nil && isGone(tx, s)) {
		req.err = fmt.Errorf("%w: %s", ErrNotFound, s)
		return nil
	}
	h, _, _ := storedHead(tx, s)
	if t != nil && t.damage == nil {
		h = t.head
	}
	req.had = h.labels
	return errors.Join(dropHead(tx, s), mark(tx, s), p.order.addDeletion(tx, v, s, h.Tip))
}

// purge removes the rows of deleted streams. It removes a stream's mark too once
// the log holds none of its records, which replay would otherwise bring back.
func (p *purger) purge(streams ...Stream) (firstErr error) {
	slices.SortFunc(streams, Stream.compare) // so that neighbours share their pages
	for len(streams) > 0 && !p.isClosing() {
		done, err := p.purgeSome(streams)
		if errors.Is(err, ErrDamaged) { // One stream must not keep the others.
			if done, err = p.purgeSome(streams[:1]); err != nil {
				done, firstErr = 1, cmp.Or(firstErr, err)
			}
		} else if err != nil {
			return err
		}
		streams = streams[done:]
	}
	return firstErr
}

// purgeSome does one transaction's worth, and returns how many streams that has finished.
func (p *purger) purgeSome(streams []Stream) (done int, err error) {
	var unmarked []Head
	err = p.disk.write(func(tx *bbolt.Tx) error {
		trimmed, err := metaNumber(tx, trimmedName)
		if err != nil {
			return err
		}
		budget := p.tuning.txBytes
		for ; done < len(streams) && budget > 0; done++ {
			s := streams[done]
			hidden, isHidden := p.memory.hidden[s]
			if !isHidden || hidden.importing || p.backingUp {
				continue
			}
			spent, emptied, err := dropRows(tx, s, budget)
			if !emptied || err != nil {
				return err
			}
			if budget -= spent + streamCost; trimmed >= hidden.logEnd {
				unmarked = append(unmarked, Head{Stream: s})
				if err := tx.Bucket(purgeBucket).Delete(s.key()); err != nil {
					return err
				}
			}
		}
		if budget == p.tuning.txBytes {
			return errUnchanged
		}
		return nil
	}, func() { p.memory.followDisk(unmarked...) })
	if errors.Is(err, errUnchanged) {
		err = nil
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
