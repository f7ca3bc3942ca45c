package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// How long the order remembers deletions.
const (
	deletionsLast   = 30 * 24 * time.Hour
	fewestDeletions = 1 << 10 // are remembered, whatever their age
	mostDeletions   = 1 << 20
)

const (
	// leastDeadWeight keeps a small store from being swept after every delete.
	leastDeadWeight = 1 << 12
	// tidyEvery is how often old deletions are looked for, and a sweep that failed or met a backup is tried again.
	tidyEvery = time.Minute
)

// needsSweep holds once a quarter of the order is of deleted streams, so that sweeping costs each delete a constant.
func (v orderView) needsSweep() bool { return v.DeadWeight >= max(v.Weight/4, leastDeadWeight) }

// run keeps the order from growing as streams are deleted.
func (o *order) run() {
	for {
		select {
		case <-o.closing:
			return
		case <-o.sweepDue:
		case <-time.After(tidyEvery):
		}
		err := o.forgetDeletions(context.Background(), time.Now().Add(-deletionsLast))
		if err == nil && o.view().needsSweep() {
			err = o.sweep()
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, errUnchanged) && !errors.Is(err, ErrClosed) && o.disk.err() == nil {
			o.log.Warn().Err(advise(err)).Msg("tidying the order of commits failed, and will be tried again")
		}
		o.rest(tidyEvery) // The sweep is still due, so each write to the order asks for it again, its own too.
	}
}

// errUnchanged rolls back a transaction that has found nothing to do.
var errUnchanged = errors.New("nothing changed")

// tidy is [order.write] for removing what a backup may still have to copy, so it does nothing while one is built.
func (o *order) tidy(fn func(*bbolt.Tx, *orderView) error) error {
	if o.isClosing() {
		return ErrClosed
	}
	return o.write(func(tx *bbolt.Tx, v *orderView) error {
		if o.backingUp {
			return errUnchanged
		}
		return fn(tx, v)
	}, nil)
}

func (o *order) forgetDeletions(ctx context.Context, before time.Time) (err error) {
	for err == nil && ctx.Err() == nil && o.view().Deletions > uint64(o.keptDeletions) {
		err = o.tidy(func(tx *bbolt.Tx, v *orderView) error {
			var doomed [][]byte
			c := tx.Bucket(deletionsBucket).Cursor()
			for key, value := c.First(); key != nil && len(doomed) < stretchLength && v.Deletions > uint64(o.keptDeletions); key, value = c.Next() {
				d, err := decodeDeletion(key, value)
				if err != nil {
					return err
				}
				if d.at >= before.UnixNano() && v.Deletions <= mostDeletions {
					break
				}
				doomed, v.Deletions, v.Forgotten = append(doomed, key), v.Deletions-1, d.at
			}
			if len(doomed) == 0 {
				return errUnchanged
			}
			return deleteAll(tx.Bucket(deletionsBucket), doomed)
		})
	}
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// sweep removes the spans of deleted streams, a few chunks at a time. It goes
// backwards, so that an import tells it that the stream's earlier spans are dead.
// A backup ends it with errUnchanged.
func (o *order) sweep() error {
	if err := o.file(); err != nil {
		return err
	}
	o.sweepMu.Lock()
	defer o.sweepMu.Unlock()
	began := o.view()
	s := sweeping{memory: o.memory, to: began.FiledTo, imported: map[Stream]bool{}}
	for more := true; more; more = s.to > 0 {
		start := time.Now()
		err := o.tidy(func(tx *bbolt.Tx, v *orderView) error {
			removed, err := s.step(tx)
			if v.Weight -= min(removed, v.Weight); s.to == 0 {
				v.DeadWeight -= min(began.DeadWeight, v.DeadWeight)
			}
			return err
		})
		if err != nil {
			return err
		}
		o.makeWay(pauseFactor * time.Since(start))
	}
	return nil
}

// sweeping is where a sweep stands.
type sweeping struct {
	memory   *memory
	to       int64 // where the next chunk ends; 0 after the first
	imported map[Stream]bool
}

// step writes the next few chunks again, as one if they fit, and returns the weight that it left out.
func (s *sweeping) step(tx *bbolt.Tx) (removed uint64, err error) {
	var keys [][]byte
	chunks, merged, exists := tx.Bucket(commitsBucket), chunk{to: s.to}, map[Stream]bool{}
	for size := 0; s.to > 0 && size < 2*chunkBytes; {
		key := numberKey(uint64(s.to))
		value := chunks.Get(key)
		c, err := decodeChunk(key, value)
		if err != nil {
			return 0, err
		}
		for _, one := range slices.Backward(c.spans) {
			if _, known := exists[one.stream]; !known {
				exists[one.stream] = s.memory.tails[one.stream] != nil || !isGone(tx, one.stream)
			}
			if !exists[one.stream] || s.imported[one.stream] {
				removed += one.weight()
				continue
			}
			if merged.spans = append(merged.spans, one); one.imported {
				s.imported[one.stream] = true
			}
		}
		keys, size, s.to = append(keys, key), size+len(value), c.after
	}
	merged.after = s.to
	slices.Reverse(merged.spans)
	return removed, errors.Join(deleteAll(chunks, keys), merged.put(tx))
}
