package journal

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// deriveIfMissing gives an order to a store that has none: a new one, one of format 1, or one that was salvaged.
// Each append has a time of its own, so the records tell it. A read-only store keeps it in memory.
func (o *order) deriveIfMissing() error {
	old := o.view().orderState
	if old.isWhole() {
		return nil
	}
	start := time.Now()
	spans, err := reader{o.store}.spansOfRecords()
	if err != nil {
		return err
	}
	sum := fingerprint(spans, old.Salt)
	fresh := orderView{orderState{StoreID: cmp.Or(old.StoreID, uuid.UUID(sum))}, eras{{0, bigEndian.Uint64(sum[16:])}}, spans}
	if !errors.Is(o.disk.err(), ErrReadOnly) {
		if err := o.storeDerived(&fresh); err != nil {
			return err
		}
	}
	o.disk.betweenWrites(func() {
		o.clock.last = max(o.clock.last, fresh.end())
		o.publish(func(v *orderView) { *v = fresh })
	})
	if len(spans) > 0 {
		o.log.Info().Int("commits", len(spans)).Dur("took", time.Since(start)).Msg("put the store's commits in order")
	}
	return nil
}

// fingerprint is the same whenever the same records are put in order, so
// that the cursors of a read-only server stay good. For no records it is random.
func fingerprint(spans []span, salt uint64) []byte {
	sum := sha256.New()
	sum.Write(numberKey(salt))
	if len(spans) == 0 {
		sum.Write([]byte(rand.Text()))
	}
	for _, s := range spans {
		sum.Write(bigEndian.AppendUint64(s.stream.rowKey(s.last), uint64(s.at)))
	}
	return sum.Sum(nil)
}

// storeDerived writes the state last, so that after a kill the next start begins again. Only that commit raises
// the format: if the disk has no room for the order, the older release still opens the store, and ignores what is there of it.
func (o *order) storeDerived(v *orderView) error {
	const spanBytes = 16 // about
	spansPerTx := o.tuning.txBytes / spanBytes
	for first, done := true, false; !done; first = false {
		err := o.disk.write(func(tx *bbolt.Tx) error {
			if first {
				if err := clearOrder(tx); err != nil {
					return err
				}
			}
			if err := v.fileFirst(tx, min(spansPerTx, len(v.unfiled))); err != nil || len(v.unfiled) > 0 {
				return err
			}
			done = true
			return cmp.Or(replaceLineage(tx, *v), raiseFormat(tx))
		}, nil)
		if err != nil {
			return err
		}
	}
	return nil
}

// clearOrder leaves the followers' cursors, so that they are refused and not forgotten.
func clearOrder(tx *bbolt.Tx) error {
	return cmp.Or(dropBucket(tx, commitsBucket), dropBucket(tx, deletionsBucket), createOrderBuckets(tx))
}

func replaceLineage(tx *bbolt.Tx, v orderView) error {
	if err := cmp.Or(dropBucket(tx, lineageBucket), createOrderBuckets(tx)); err != nil {
		return err
	}
	for _, e := range v.eras {
		if err := e.put(tx); err != nil {
			return err
		}
	}
	return v.put(tx)
}

func dropBucket(tx *bbolt.Tx, name []byte) error {
	if err := tx.DeleteBucket(name); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	return nil
}

// spansOfRecords reads every record. What it cannot read of a stream gets one span, so that followers meet the damage.
func (rd reader) spansOfRecords() (spans []span, err error) {
	streams, err := rd.inventory()
	if err != nil {
		return nil, err
	}
	if len(streams) > 0 {
		rd.log.Info().Int("streams", len(streams)).Msg("the store has no feed yet, so every record is read once")
	}
	for i := range streams {
		t := &streams[i]
		latest := span{stream: t.head.Stream}
		err := t.damage
		if err == nil {
			err = rd.skim(t, 1, func(r Record) bool {
				if at := r.Time.UnixNano(); at != latest.at {
					latest.at, latest.first = at, r.Seq
					spans = append(spans, latest)
				}
				latest.last, spans[len(spans)-1].last = r.Seq, r.Seq
				return true
			})
		}
		if errors.Is(err, ErrDamaged) {
			spans = append(spans, span{at: max(latest.at+1, t.head.written), first: latest.last + 1, last: max(latest.last+1, t.head.Tip), stream: latest.stream})
		} else if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(spans, func(a, b span) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return a.stream.compare(b.stream)
	})
	for i := 1; i < len(spans); i++ { // Only damage gives two the same time.
		spans[i].at = max(spans[i].at, spans[i-1].at+1)
	}
	return spans, nil
}
