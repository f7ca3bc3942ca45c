package journal

import (
	"sort"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

// stretch is a short run of the order with nothing left out, up to a time.
type stretch struct {
	spans     []span
	deletions []deletion
	to        int64
}

// stretchLength is about the most spans, and the most deletions, in a stretch.
const stretchLength = 512

// stretchFrom returns the stretch that starts at a time, of what a view has. The recent end needs no transaction.
// It fails with [commits.ErrExpired] if a deletion that is later than needed has been forgotten.
func (o *order) stretchFrom(v orderView, from, needed int64) (st stretch, err error) {
	st.to = v.end()
	if from > v.FiledTo {
		later := v.unfiled[sort.Search(len(v.unfiled), func(i int) bool { return v.unfiled[i].at >= from }):]
		if st.spans = later[:min(len(later), stretchLength)]; len(later) > stretchLength {
			st.to = later[stretchLength].at - 1
		}
		if from > v.LastDeletion {
			return st, nil
		}
	}
	err = o.disk.view(func(tx *bbolt.Tx) error {
		state, err := storedOrderState(tx)
		if err == nil && state.Forgotten > needed {
			return commits.ErrExpired
		}
		if err == nil && from <= v.FiledTo {
			err = st.readSpans(tx, from, v.FiledTo)
		}
		if err != nil {
			return err
		}
		return st.readDeletions(tx, from, state)
	})
	return st, err
}

// readSpans reads the chunk that has the time from.
func (st *stretch) readSpans(tx *bbolt.Tx, from, filedTo int64) error {
	c, err := decodeChunk(tx.Bucket(commitsBucket).Cursor().Seek(numberKey(uint64(from))))
	if err != nil || c.after >= from || c.to < from {
		return errDamagedOrder
	}
	st.to = min(filedTo, c.to)
	st.spans = c.spans[sort.Search(len(c.spans), func(i int) bool { return c.spans[i].at >= from }):]
	st.cutSpans()
	return nil
}

func (st *stretch) readDeletions(tx *bbolt.Tx, from int64, state orderState) error {
	c := tx.Bucket(deletionsBucket).Cursor()
	key, value := c.Seek(numberKey(uint64(from)))
	for passed := max(from-1, state.Forgotten); passed < state.LastDeletion; key, value = c.Next() {
		d, err := decodeDeletion(key, value)
		switch {
		case err != nil || d.after > passed || d.at < from:
			return errDamagedOrder
		case d.at > st.to:
			return nil
		case len(st.deletions) == stretchLength:
			st.to = d.at - 1
			st.cutSpans()
			return nil
		}
		st.deletions, passed = append(st.deletions, d), d.at
	}
	return nil
}

func (st *stretch) cutSpans() {
	st.spans = st.spans[:sort.Search(len(st.spans), func(i int) bool { return st.spans[i].at > st.to })]
}

// eachStretch visits the whole order that a view has.
func (o *order) eachStretch(v orderView, visit func(stretch) error) error {
	for from := int64(1); from <= v.end(); {
		st, err := o.stretchFrom(v, from, v.Forgotten)
		if err == nil {
			err = visit(st)
		}
		if err != nil {
			return err
		}
		from = st.to + 1
	}
	return nil
}
