package journal

import (
	"bytes"
	"container/list"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// Order is the order of a [Listing].
type Order int

// The orders. OldestFirst needs a label, and ByID takes none.
const (
	LatestFirst Order = iota
	OldestFirst
	ByID
)

// Listing says which streams to walk over.
type Listing struct {
	Kind  Kind
	Label string // the name of a [Label] that they have; all streams if empty
	Order Order
	From  Place // the first place that counts; the list's start if zero
}

// largestWalkStep is the most places that a walk reads at a time. It starts with fewer, since most want only a page.
const largestWalkStep = 2048

// Walk calls visit with each stream of a list and its place there, until it returns false. visit may use the journal.
//
// A stream that is not written to comes exactly once, also over several walks that each go on from a place.
// One that moves meanwhile comes at most once in a walk, and is not missed if the oldest come first.
// One that is too damaged to have a head is left out.
func (j *Journal) Walk(l Listing, visit func(Head, Place) bool) error {
	if (l.Order == OldestFirst && l.Label == "") || (l.Order == ByID && l.Label != "") || len(l.Label) > MaxKeyBytes {
		return fmt.Errorf("there is no list with the label %q in the order %d", l.Label, l.Order)
	}
	if l.From == (Place{}) && l.Order == LatestFirst {
		l.From.Nanos = math.MaxInt64
	}
	w := walk{reader: j.reader, Listing: l, began: j.store.memory.lastWrite(), given: map[Stream]bool{}}
	for step := j.store.walkStep; ; step = min(2*step, largestWalkStep) {
		candidates, err := w.candidates(step + 1)
		if err != nil {
			return advise(err)
		}
		for _, c := range candidates[:min(step, len(candidates))] {
			switch h, listed, err := w.check(c); {
			case err != nil:
				return advise(err)
			case listed && !visit(h, c.Place):
				return nil
			}
		}
		if len(candidates) <= step {
			return nil
		}
		w.From = candidates[step].Place
	}
}

// walk merges a list's entries on disk with those in memory. Either may be out of date, so each is checked against its stream's head.
type walk struct {
	reader
	Listing
	began int64           // the time of the last append before the walk
	given map[Stream]bool // the streams that were visited, of those that may have a second entry
}

// candidate is a place that a stream has, or had.
type candidate struct {
	Place
	unfiled bool
}

// compare is negative if a comes before b.
func (l Listing) compare(a, b Place) int {
	if l.Order == LatestFirst {
		return b.compare(a)
	}
	return a.compare(b)
}

// candidates returns the next n places. Memory is asked first, as in reader.lookup.
func (w *walk) candidates(n int) ([]candidate, error) {
	found := w.memory.candidates(w.Listing, n)
	err := w.disk.view(func(tx *bbolt.Tx) error { found = w.appendFiled(found, tx, n); return nil })
	slices.SortStableFunc(found, func(a, b candidate) int { return w.compare(a.Place, b.Place) })
	found = slices.CompactFunc(found, func(a, b candidate) bool { return a.Place == b.Place })
	return found[:min(n, len(found))], err
}

// appendFiled appends the next n places that the disk has.
func (l Listing) appendFiled(found []candidate, tx *bbolt.Tx, n int) []candidate {
	from := indexEntry{listName{l.Kind, l.Label}, l.From}
	name, prefix, start, placeOf := labelsBucket, from.prefix(), from.key(), placeOfKey
	switch first := (Stream{l.Kind, l.From.ID}); {
	case l.Order == ByID:
		name, prefix, start = headsBucket, prefix[:1], first.key()
		placeOf = func(key []byte) Place { return Place{ID: streamOf(key).ID} }
	case l.Label == "":
		name, prefix = recentBucket, prefix[:1]
		start = append(bigEndian.AppendUint64([]byte{byte(l.Kind)}, uint64(l.From.Nanos)), first.ID[:]...)
		placeOf = func(key []byte) Place {
			return Place{Nanos: int64(bigEndian.Uint64(key[1:])), ID: uuid.UUID(key[1+8:])}
		}
	}
	bucket := tx.Bucket(name)
	if bucket == nil { // Format 1 has no labels.
		return found
	}
	c := bucket.Cursor()
	key, _ := c.Seek(start)
	next := c.Next
	if l.Order == LatestFirst {
		if next = c.Prev; !bytes.Equal(key, start) {
			key, _ = seekBefore(c, start)
		}
	}
	for ; n > 0 && bytes.HasPrefix(key, prefix); key, _ = next() {
		// Only damage gives a key of another length, or one out of order, which would keep the walk from ending.
		if len(key) == len(start) && l.compare(placeOf(key), l.From) >= 0 {
			found, n = append(found, candidate{Place: placeOf(key)}), n-1
		}
	}
	return found
}

// candidates returns the next n places that memory has.
func (m *memory) candidates(l Listing, n int) (found []candidate) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	from := indexEntry{listName{l.Kind, l.Label}, l.From}
	add := func(e indexEntry) bool {
		if e.listName != from.listName {
			return false
		}
		found = append(found, candidate{e.Place, true})
		return len(found) < n
	}
	switch {
	case l.Order != LatestFirst:
		m.index.AscendGreaterOrEqual(from, add)
	case l.Label != "":
		m.index.DescendLessOrEqual(from, add)
	default:
		descendRecent(m.recent[l.Kind], from, add)
	}
	return found
}

func descendRecent(recent *list.List, from indexEntry, add func(indexEntry) bool) {
	placeOf := func(e *list.Element) Place {
		h := &e.Value.(*tail).head
		return Place{Nanos: unixNano(h.Active), ID: h.Stream.ID}
	}
	if recent == nil || recent.Len() == 0 || placeOf(recent.Back()).compare(from.Place) > 0 {
		return
	}
	for e := recent.Front(); e != nil; e = e.Next() {
		if at := placeOf(e); at.compare(from.Place) <= 0 && !add(indexEntry{from.listName, at}) {
			return
		}
	}
}

// check looks up a candidate's stream, and reports whether it is to be visited at that place.
func (w *walk) check(c candidate) (h Head, listed bool, err error) {
	s := Stream{w.Kind, c.ID}
	t, err := w.lookup(s)
	switch {
	case errors.Is(err, ErrDamaged):
		w.log.Error().Err(advise(err)).Msg("a damaged stream is left out of a list")
		return h, false, nil
	case errors.Is(err, ErrNotFound):
		return h, false, nil
	case err != nil:
		return h, false, err
	case w.Order == ByID:
		return t.head, true, nil
	}
	nanos, labelled := t.head.labels.find(Label{w.Label, c.Seq})
	if c.Seq != 0 {
		return t.head, labelled && nanos == c.Nanos, nil
	}
	// A stream that has moved since the walk began counts where it was, or a busy one could be missing from a first page.
	active := unixNano(t.head.Active)
	moved := active > w.began
	if (!labelled && w.Label != "") || (active != c.Nanos && !moved) || w.given[s] {
		return h, false, nil
	}
	if c.unfiled || moved || w.Order == OldestFirst {
		w.given[s] = true
	}
	return t.head, true, nil
}
