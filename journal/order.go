package journal

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"go.etcd.io/bbolt"
)

// order keeps all commits in the order of their times, as spans and deletions. It holds no record.
// An append's span costs its commit nothing: it stays in memory until the next filing, and until then the log has it.
type order struct {
	*store
	derived  func() error // nil once the order is there, which for a read-only store may be at its first use
	sweepDue signal
	sweepMu  sync.Mutex // held for a sweep

	mu      sync.Mutex // The view changes under disk.writeMu too, so whoever holds that may read it.
	now     orderView
	changed chan struct{} // closed by the next commit; nil while nobody waits
}

// orderView is the order at one moment. Its slices are never changed in place.
type orderView struct {
	orderState
	eras    eras
	unfiled []span // later than FiledTo
}

// end is the time of the latest commit.
func (v orderView) end() int64 { return max(v.lastSpan(), v.LastDeletion) }

func (v orderView) lastSpan() int64 {
	if len(v.unfiled) == 0 {
		return v.FiledTo
	}
	return v.unfiled[len(v.unfiled)-1].at
}

func newOrder(st *store) *order {
	o := &order{store: st, sweepDue: newSignal()}
	o.derived = sync.OnceValue(o.deriveIfMissing)
	return o
}

func (o *order) view() orderView {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.now
}

// publish changes the view, and wakes those who wait. The caller holds disk.writeMu.
func (o *order) publish(change func(*orderView)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if change(&o.now); o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// addGroup orders the appends that memory has just published. The caller holds disk.writeMu.
func (o *order) addGroup(group []*request) {
	o.publish(func(v *orderView) {
		for _, req := range group {
			if req.err == nil {
				v.unfiled = append(v.unfiled, span{at: req.after.written, first: req.records[0].Seq, last: req.after.Tip, stream: req.stream})
			}
		}
	})
}

// load reads what is stored of the order, before the log is replayed.
func (o *order) load(tx *bbolt.Tx) error {
	state, err := storedOrderState(tx)
	if o.now.orderState = state; err != nil || !state.isWhole() {
		return err
	}
	if slices.ContainsFunc(orderBuckets, func(name []byte) bool { return tx.Bucket(name) == nil }) {
		return damaged("a bucket of the order of commits is missing")
	}
	o.clock.last = max(o.clock.last, o.now.end())
	o.now.eras, err = storedEras(tx)
	return err
}

// replay orders a record of the log, which is read from its start. A record that is
// too damaged to have a time comes with 0. It gets a place all the same, so that followers meet the damage.
func (o *order) replay(s Stream, seq uint64, at int64) {
	v := &o.now
	switch n := len(v.unfiled); {
	case at != 0 && at <= v.FiledTo:
	case n > 0 && v.unfiled[n-1].stream == s && (at == 0 || at == v.unfiled[n-1].at):
		v.unfiled[n-1].last = seq
	default:
		v.unfiled = append(v.unfiled, span{at: max(at, v.lastSpan()+1), first: seq, last: seq, stream: s})
		o.clock.last = max(o.clock.last, v.lastSpan())
	}
}

// write is [disk.write] for a transaction that changes the order. fn gets a copy of the view to change. publish may be nil.
func (o *order) write(fn func(*bbolt.Tx, *orderView) error, publish func()) error {
	var next orderView
	return o.disk.write(func(tx *bbolt.Tx) error {
		next = o.now
		if err := fn(tx, &next); err != nil {
			return err
		}
		return next.put(tx)
	}, func() {
		if publish != nil {
			publish()
		}
		o.publish(func(v *orderView) { *v = next })
		if next.needsSweep() {
			o.sweepDue.raise()
		}
	})
}

// file stores the spans that are in memory, so that the log can be trimmed.
func (o *order) file() error {
	if len(o.view().unfiled) == 0 {
		return nil
	}
	return o.write(func(tx *bbolt.Tx, v *orderView) error { return v.fileFirst(tx, len(v.unfiled)) }, nil)
}

func (v *orderView) fileFirst(tx *bbolt.Tx, n int) error {
	c := chunk{after: v.FiledTo, spans: v.unfiled[:n]}
	for _, s := range c.spans {
		v.FiledTo, v.Weight = s.at, v.Weight+s.weight()
	}
	if v.unfiled = v.unfiled[n:]; len(v.unfiled) == 0 {
		v.unfiled = nil
	}
	c.to = v.FiledTo
	return c.put(tx)
}

// writeImport is [disk.write] for the transaction that gives an imported stream its head.
// The import takes its place now, after whatever was committed while its rows were written.
func (o *order) writeImport(h Head, fn func(*bbolt.Tx) error, publish func()) error {
	return o.write(func(tx *bbolt.Tx, v *orderView) error {
		imported := span{at: o.clock.tick().UnixNano(), first: 1, last: h.Tip, stream: h.Stream, imported: true}
		v.unfiled = append(slices.Clip(v.unfiled), imported)
		return cmp.Or(v.fileFirst(tx, len(v.unfiled)), fn(tx))
	}, publish)
}

// addDeletion orders the deletion of a stream that had about tip records.
func (o *order) addDeletion(tx *bbolt.Tx, v *orderView, s Stream, tip uint64) error {
	const jumped = 1 << 40 // No stream counts that far by itself.
	if tip > jumped {
		tip = heaviestSpan
	}
	d := deletion{at: o.clock.tick().UnixNano(), after: v.LastDeletion, stream: s}
	v.LastDeletion, v.Deletions, v.DeadWeight = d.at, v.Deletions+1, v.DeadWeight+tip
	return errors.Join(d.put(tx), o.clock.save(tx))
}
