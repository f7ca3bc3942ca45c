package journal

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"

	"go.etcd.io/bbolt"
)

// orderCopy is the order of a store at the moment of its inventory.
type orderCopy struct {
	view      orderView
	followers map[string][]byte // as they are stored
}

// inventoryWithOrder is [reader.inventory], and the order at the same moment.
// Nothing may be removed from the order until that is copied.
func (rd reader) inventoryWithOrder() (streams []tail, oc orderCopy, err error) {
	oc.followers = map[string][]byte{}
	// The cursors are read first, so that none is ahead of the copy.
	followersErr := rd.disk.view(func(tx *bbolt.Tx) error {
		if tx.Bucket(followersBucket) == nil {
			return nil
		}
		return tx.Bucket(followersBucket).ForEach(func(name, value []byte) error {
			if _, ok := unseal(name, value); !ok {
				return errDamagedOrder
			}
			oc.followers[string(name)] = bytes.Clone(value)
			return nil
		})
	})
	streams, err = rd.inventoryAt(func() { oc.view = rd.order.now })
	return streams, oc, cmp.Or(err, followersErr)
}

// copyOrder gives a new store the order of its streams, which are sorted.
// If there is none yet, or it is marked as lost, the new store makes its own when it is opened.
func (o *order) copyOrder(b *builder, oc orderCopy, streams []tail) error {
	if oc.view.orderState == (orderState{}) {
		return nil
	}
	if err := createOrderBuckets(b.tx); err != nil {
		return err
	}
	for name, value := range oc.followers {
		if err := b.tx.Bucket(followersBucket).Put([]byte(name), value); err != nil {
			return err
		}
	}
	if !oc.view.isWhole() {
		return oc.view.put(b.tx)
	}
	copied := orderView{orderState: oc.view.orderState, eras: oc.view.eras}
	copied.FiledTo, copied.Weight, copied.DeadWeight = 0, 0, 0
	err := o.eachStretch(oc.view, func(st stretch) error {
		for _, s := range st.spans {
			if _, exists := findStream(streams, s.stream); exists {
				copied.unfiled = append(copied.unfiled, s)
			}
		}
		for _, d := range st.deletions {
			if err := d.put(b.tx); err != nil {
				return err
			}
		}
		if len(copied.unfiled) >= 16*stretchLength { // so that few chunks are short
			return cmp.Or(copied.fileFirst(b.tx, len(copied.unfiled)), b.spend(16*chunkBytes))
		}
		return nil
	})
	if err == nil {
		err = copied.fileFirst(b.tx, len(copied.unfiled))
	}
	if err == nil { // The latest spans may be left out, and cursors have passed them.
		err = chunk{after: copied.FiledTo, to: oc.view.lastSpan()}.put(b.tx)
	}
	if err != nil {
		return err
	}
	copied.FiledTo = oc.view.lastSpan()
	return replaceLineage(b.tx, copied)
}

func findStream(sorted []tail, s Stream) (int, bool) {
	return slices.BinarySearchFunc(sorted, s, func(t tail, s Stream) int { return t.head.Stream.compare(s) })
}

// lose is for a salvage. Followers may have seen records that it leaves out, so no cursor may fit any more.
func (oc *orderCopy) lose() {
	oc.view = orderView{orderState: orderState{StoreID: oc.view.StoreID, Salt: rand.Uint64() | 1}}
}

// verify checks that the order is whole, and that it ends with each stream's last record.
func (o *order) verify(v orderView, streams []tail) error {
	if !v.isWhole() {
		return nil
	}
	ends, deletions := make([]uint64, len(streams)), uint64(0)
	err := o.eachStretch(v, func(st stretch) error {
		deletions += uint64(len(st.deletions))
		for _, s := range st.spans {
			if i, exists := findStream(streams, s.stream); exists {
				ends[i] = s.last
			}
		}
		return nil
	})
	if err == nil && deletions != v.Deletions {
		err = damaged("the order of commits has %d deletions, and should have %d", deletions, v.Deletions)
	}
	for i, t := range streams {
		if err == nil && t.damage == nil && ends[i] != t.head.Tip {
			err = damaged("the order of commits has %s up to record %d, and not %d", t.head.Stream, ends[i], t.head.Tip)
		}
	}
	return err
}
