package journal

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// request is one append on its way through the committer.
type request struct {
	stream  Stream
	records []Record
	size    int // of its log entries, but for a gap

	before, after Head
	run           []byte        // its log entries
	heldUp        time.Duration // how long its commit kept others waiting, if it is large
	err           error
	done          signal // nil if nobody waits
}

// Append adds records to a stream, all or none, and returns the stream's new head
// once they are on disk. It sets each record's Seq and Time and keeps none of its bytes.
//
// ctx bounds only the wait for a place in the queue, and its end gives [ErrBusy].
// Once queued, an append runs to its result, so the caller always knows what happened.
// Large appends, of 512 KiB or more, first take turns with each other, and ctx does not bound that.
func (j *Journal) Append(ctx context.Context, s Stream, records ...Record) (Head, error) {
	size, err := sizeOf(records)
	if err != nil {
		return Head{}, err
	}
	req, ok := j.committer.spare.Get().(*request)
	if !ok {
		req = &request{done: newSignal()}
	}
	defer func() { *req = request{done: req.done}; j.committer.spare.Put(req) }()
	req.stream, req.records, req.size = s, records, size
	if j.committer.isLarge(req) {
		err = j.largeAppends.commit(ctx, j.committer, req)
	} else {
		err = j.committer.submit(ctx, req)
	}
	if err != nil {
		return Head{}, advise(err)
	}
	return req.after, nil
}

func sizeOf(records []Record) (size int, err error) {
	if len(records) == 0 {
		return 0, fmt.Errorf("%w: there is none", ErrInvalid)
	}
	for _, r := range records {
		if len(r.Data) > MaxDataBytes || len(r.Key) > MaxKeyBytes {
			return 0, fmt.Errorf("%w: its data is over %d bytes or its key over %d", ErrInvalid, MaxDataBytes, MaxKeyBytes)
		}
		size += entrySize(r)
	}
	return size, nil
}

// largeAppends keeps large appends from holding up small ones. Their callers do the
// waiting and the copying, and the committer gets them one at a time.
type largeAppends struct {
	mu        sync.Mutex // held while one is with the committer
	notBefore time.Time
}

func (l *largeAppends) commit(ctx context.Context, c *committer, req *request) error {
	req.run = unnumberedRun(req.stream, req.records, req.size)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := c.filer.awaitBacklogBelow(c.tuning.stallAt / 2); err != nil {
		return err
	}
	time.Sleep(time.Until(l.notBefore))
	err := c.submit(ctx, req)
	l.notBefore = time.Now().Add(min(req.heldUp, longestPause))
	return err
}

// A large write that has held up small commits leaves them as much time before the next, up to longestPause.
const longestPause = 100 * time.Millisecond
