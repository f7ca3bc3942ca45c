package journal

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

// committer is the one goroutine that writes the log, and the queue in front of it.
type committer struct {
	*store
	filer     *filer
	afterSync func(Commit) error
	readOnly  bool

	queueMu  sync.RWMutex // held shared to send on requests, so that it can be closed
	closed   bool
	requests chan *request

	// spare has requests to use again, since garbage is a good part of what a small append costs.
	// It is the journal's own, as a channel cannot leave the synctest bubble that it was made in.
	spare  sync.Pool
	latest map[Stream]*request // of the group that is being staged; kept for its memory
}

func (c *committer) isLarge(req *request) bool { return req.size >= c.tuning.largeBytes }

// submit queues a request, and waits for its result.
func (c *committer) submit(ctx context.Context, req *request) error {
	if err := c.enqueue(ctx, req); err != nil {
		return err
	}
	<-req.done
	return req.err
}

func (c *committer) enqueue(ctx context.Context, req *request) error {
	c.queueMu.RLock()
	defer c.queueMu.RUnlock()
	switch {
	case c.closed:
		return ErrClosed
	case c.readOnly:
		return ErrReadOnly
	}
	select {
	case c.requests <- req:
		return nil
	default:
	}
	select {
	case c.requests <- req:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrBusy, ctx.Err())
	}
}

// close refuses further requests. run returns once it has committed those that are queued.
func (c *committer) close() {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	c.closed = true
	close(c.requests)
}

// run commits whatever is waiting, with no timer: a group is what came in while the
// last one was being synced. A large request goes after its group, in a commit of its own.
func (c *committer) run() {
	var group []*request
	for req := range c.requests {
		runtime.Gosched() // Writers that are ready to run join this group, not the next.
		var large *request
		for size := 0; ; req = <-c.requests {
			if c.isLarge(req) {
				large = req // There is only one at a time.
			} else {
				group, size = append(group, req), size+req.size
			}
			if size >= c.tuning.commitBytes || len(c.requests) == 0 {
				break
			}
		}
		if len(group) > 0 {
			c.finish(group)
			clear(group)
			group = group[:0]
		}
		if large != nil {
			c.finish([]*request{large})
		}
	}
}

// finish commits a group, and then tells its watchers and its callers.
func (c *committer) finish(group []*request) {
	err := c.filer.awaitBacklogBelow(c.tuning.stallAt)
	if err == nil {
		err = c.commit(group)
	}
	for _, req := range group {
		if req.err == nil {
			req.err = err
		}
		if req.err == nil {
			c.watchers.notify(req.stream)
		}
		req.done.raise()
	}
}

// commit syncs a group and then publishes it. A request that is refused by itself gets its own err.
func (c *committer) commit(group []*request) error {
	if !c.disk.writeMu.TryLock() {
		c.filer.heldUpSmall.Store(!c.isLarge(group[0]))
		c.disk.writeMu.Lock()
	}
	defer c.disk.writeMu.Unlock()

	var (
		stats  Commit
		logEnd uint64
		size   int64
		start  = time.Now()
	)
	err := c.disk.update(func(tx *bbolt.Tx) (err error) {
		run := c.stage(tx, group, &stats)
		size = tx.Size()
		logEnd, err = appendLog(tx, c.memory.logEnd, run)
		return err
	})
	if err != nil {
		return err
	}
	stats.Took = time.Since(start)
	if len(c.requests) > 0 {
		group[0].heldUp = stats.Took
	}
	if err := c.reportSync(stats); err != nil {
		return c.disk.fail(err)
	}
	c.memory.publish(group, logEnd)
	if !c.isLarge(group[0]) {
		c.filer.smallBytes += stats.Bytes
	}
	c.filer.askIfDue(size)
	c.order.addGroup(group)
	return nil
}

func (c *committer) reportSync(stats Commit) (err error) {
	if c.afterSync == nil {
		return nil
	}
	defer catchPanic(&err, "AfterSync", Stream{})
	return c.afterSync(stats)
}

// stage numbers, folds and encodes a group, and returns its log entries. It changes nothing that readers see.
func (c *committer) stage(tx *bbolt.Tx, group []*request, stats *Commit) (run []byte) {
	size := 0
	for _, req := range group {
		size += req.size - len(req.run)
	}
	run = make([]byte, 0, size)
	if c.latest == nil {
		c.latest = map[Stream]*request{}
	}
	defer clear(c.latest)
	for _, req := range group {
		if earlier := c.latest[req.stream]; earlier != nil {
			req.before = earlier.after
		} else if req.before, req.err = c.headForWrite(tx, req.stream); req.err != nil {
			continue
		}
		seq, now := c.clock.nextSeq(req.before), c.clock.tick()
		for i := range req.records {
			req.records[i].Seq, req.records[i].Time = seq+uint64(i), now
		}
		if req.after, req.err = req.before.after(req.records); req.err != nil {
			continue
		}
		c.latest[req.stream] = req
		stats.Records += len(req.records)
		if req.run != nil && seq == req.before.Tip+1 { // A large request, which is alone. A gap would move its bytes.
			run = req.run
			numberRun(run, seq, now)
			continue
		}
		start, prev := len(run), req.before.Tip
		for _, r := range req.records {
			run, prev = appendEntry(run, req.stream, prev, r), r.Seq
		}
		req.run = run[start:]
	}
	stats.Bytes = len(run)
	return run
}

// headForWrite is a stream's current head. The caller holds disk.writeMu.
func (st *store) headForWrite(tx *bbolt.Tx, s Stream) (Head, error) {
	if t := st.memory.tails[s]; t != nil {
		return t.head, t.damage
	}
	if _, hidden := st.memory.hidden[s]; hidden {
		return Head{}, fmt.Errorf("%w: %s", ErrNotFound, s)
	}
	return st.folds.filedHead(tx, s)
}
