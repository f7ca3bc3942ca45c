package journal

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

// era is the commits of one run of a server. Each run draws an id, so two copies of a store agree
// on their eras only as far as they have the same commits, however the copy was made.
type era struct {
	from int64 // It has the commits from this time to the next era.
	id   uint64
}

// eras are in order of time, and the first is from 0.
type eras []era

// at returns the id of the era that a time is in.
func (es eras) at(nanos int64) uint64 {
	return es[sort.Search(len(es), func(i int) bool { return es[i].from > nanos })-1].id
}

func (e era) put(tx *bbolt.Tx) error {
	key := numberKey(uint64(e.from))
	return tx.Bucket(lineageBucket).Put(key, seal(numberKey(e.id), 0, key))
}

func storedEras(tx *bbolt.Tx) (es eras, err error) {
	err = tx.Bucket(lineageBucket).ForEach(func(key, value []byte) error {
		if bytes.Equal(key, orderStateName) {
			return nil
		}
		body, ok := unseal(key, value)
		if !ok || len(key) != 8 || len(body) != 8 {
			return errDamagedOrder
		}
		es = append(es, era{int64(bigEndian.Uint64(key)), bigEndian.Uint64(body)})
		return nil
	})
	if len(es) == 0 || es[0].from != 0 {
		return nil, cmp.Or(err, errDamagedOrder)
	}
	return es, err
}

// beginEra puts the commits from now on in an era. It takes the place of one that has none.
// The era is stored with the next write, so a start needs none of its own. The caller holds disk.writeMu.
func (o *order) beginEra(id uint64) {
	o.publish(func(v *orderView) {
		next := era{v.end() + 1, id}
		earlier := slices.DeleteFunc(slices.Clone(v.eras), func(e era) bool { return e.from >= next.from })
		v.eras, o.disk.withNextWrite = append(earlier, next), next.put
	})
}

// start readies the order of a store that takes writes.
func (o *order) start() error {
	if err := o.derived(); err != nil {
		return err
	}
	o.disk.betweenWrites(func() { o.beginEra(rand.Uint64()) })
	return nil
}

// adopt makes a new, empty store stand for another, whose commits are then replayed in it.
func (o *order) adopt(storeID uuid.UUID, forgotten int64) error {
	return o.write(func(_ *bbolt.Tx, v *orderView) error { v.StoreID, v.Forgotten = storeID, forgotten; return nil }, nil)
}

func (v orderView) storeMark() uint64 { return bigEndian.Uint64(v.StoreID[:]) }

// check refuses a cursor unless this store has every commit that its follower knows of, and remembers each deletion that it has yet to see.
func (v orderView) check(c commits.Cursor) error {
	switch {
	case c == commits.Cursor{}:
		return nil
	case c.Store != v.storeMark():
		return commits.ErrOtherStore
	case c.Known < 0 || c.Known > v.end() || c.Era != v.eras.at(c.Known):
		return commits.ErrDiverged
	case max(c.At, c.Began) < v.Forgotten:
		return commits.ErrExpired
	}
	return nil
}

// stamp notes in a cursor which history its follower has read.
func (v orderView) stamp(c commits.Cursor) commits.Cursor {
	c.Store, c.Known = v.storeMark(), max(c.At, c.Known, v.LastDeletion)
	c.Era = v.eras.at(c.Known)
	return c
}
