package journal

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

// request is one append on its way through the committer.
type request struct {
	stream  Stream
	records []Record
	size    int // of its log entries, but for a gap

	before, after Head
	run           []byte // its log entries
	err           error
	done          sync.WaitGroup
}

// Append adds records to a stream, all or none, and returns the stream's new head
// once they are on disk. It sets each record's Seq and Time and keeps none of its bytes.
//
// ctx bounds only the wait for a place in the queue, and its end gives [ErrBusy].
// Once queued, an append runs to its result, so the caller always knows what happened.
func (j *Journal) Append(ctx context.Context, s Stream, records ...Record) (Head, error) {
	size, err := sizeOf(records)
	if err != nil {
		return Head{}, err
	}
	req := &request{stream: s, records: records, size: size}
	req.done.Add(1)
	if err := j.enqueue(ctx, req); err != nil {
		return Head{}, err
	}
	req.done.Wait()
	if req.err != nil {
		return Head{}, advise(req.err)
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

func (j *Journal) enqueue(ctx context.Context, req *request) error {
	j.admitMu.RLock()
	defer j.admitMu.RUnlock()
	switch {
	case j.closed:
		return ErrClosed
	case j.opts.ReadOnly:
		return ErrReadOnly
	}
	select {
	case j.requests <- req:
		return nil
	default:
	}
	select {
	case j.requests <- req:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrBusy, ctx.Err())
	}
}

// commitLoop commits whatever is waiting, with no timer: a group is what came
// in while the last one was being synced.
func (j *Journal) commitLoop() {
	var group []*request
	for first := range j.requests {
		runtime.Gosched() // Writers that are ready to run join this group, not the next.
		group = append(group[:0], first)
		for size := first.size; size < j.tuning.commitBytes && len(j.requests) > 0; {
			req := <-j.requests
			group, size = append(group, req), size+req.size
		}
		err := j.awaitFiling()
		if err == nil {
			err = j.commit(group)
		}
		for _, req := range group {
			if req.err == nil {
				req.err = err
			}
			if req.err == nil {
				j.watchers.notify(req.stream)
			}
			req.done.Done()
		}
		clear(group)
	}
}

// commit syncs a group and then publishes it. A request that is refused by itself gets its own err.
func (j *Journal) commit(group []*request) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()

	var (
		stats  Commit
		logEnd uint64
		start  = time.Now()
	)
	err := j.update(func(tx *bbolt.Tx) (err error) {
		run := j.stage(tx, group, &stats)
		logEnd, err = appendLog(tx, j.logEnd, run)
		return err
	})
	if err != nil {
		return err
	}
	if stats.Took = time.Since(start); j.opts.AfterSync != nil {
		if err := j.opts.AfterSync(stats); err != nil {
			return j.fail(err)
		}
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.logEnd = logEnd
	for _, req := range group {
		if req.err == nil {
			j.publish(req.before, req.after, req.run)
		}
	}
	if j.backlog >= j.tuning.fileAt {
		j.filer.wake()
	}
	return nil
}

// stage numbers, folds and encodes a group, and returns its log entries. It changes nothing that readers see.
func (j *Journal) stage(tx *bbolt.Tx, group []*request, stats *Commit) []byte {
	size := 0
	for _, req := range group {
		size += req.size
	}
	run := make([]byte, 0, size)
	latest := make(map[Stream]*request, len(group))
	for _, req := range group {
		if earlier := latest[req.stream]; earlier != nil {
			req.before = earlier.after
		} else if req.before, req.err = j.headForWrite(tx, req.stream); req.err != nil {
			continue
		}
		seq, now := j.nextSeq(req.before), j.tick()
		for i := range req.records {
			req.records[i].Seq, req.records[i].Time = seq+uint64(i), now
		}
		if req.after, req.err = req.before.after(req.records); req.err != nil {
			continue
		}
		latest[req.stream] = req
		start, prev := len(run), req.before.Tip
		for _, r := range req.records {
			run, prev = appendEntry(run, req.stream, prev, r), r.Seq
		}
		req.run = run[start:]
		stats.Records += len(req.records)
	}
	stats.Bytes = len(run)
	return run
}

// headForWrite is a stream's current head. The caller holds writeMu.
func (j *Journal) headForWrite(tx *bbolt.Tx, s Stream) (Head, error) {
	if t := j.tails[s]; t != nil {
		return t.head, t.damage
	}
	if _, hidden := j.hidden[s]; hidden {
		return Head{}, fmt.Errorf("%w: %s", ErrNotFound, s)
	}
	return j.filedHead(tx, s)
}
