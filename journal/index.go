package journal

import (
	"bytes"
	"cmp"
	"iter"
	"strings"

	"github.com/google/btree"
	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// Place is a position in a list of streams. It stays good when its stream moves or is deleted.
type Place struct {
	Nanos int64     // the time by which the stream is listed, in Unix nanoseconds; 0 in a list by id
	ID    uuid.UUID // the stream's
	Seq   uint64    // the [Label]'s
}

func (p Place) compare(other Place) int {
	if p.Nanos != other.Nanos {
		return cmp.Compare(p.Nanos, other.Nanos)
	}
	return cmp.Or(bytes.Compare(p.ID[:], other.ID[:]), cmp.Compare(p.Seq, other.Seq))
}

// listName names the streams of a kind that have a label.
type listName struct {
	kind  Kind
	label string
}

// indexEntry is a stream's place in the list of one label.
type indexEntry struct {
	listName
	Place
}

const placeSize = 8 + len(uuid.UUID{}) + 8

func (n listName) prefix() []byte {
	return append(append(make([]byte, 0, 2+len(n.label)+placeSize), byte(n.kind), byte(len(n.label))), n.label...)
}

// key is the entry's in the labels bucket.
func (e indexEntry) key() []byte {
	return bigEndian.AppendUint64(append(bigEndian.AppendUint64(e.prefix(), uint64(e.Nanos)), e.ID[:]...), e.Seq)
}

// placeOfKey reads the end of a key of the labels bucket.
func placeOfKey(key []byte) Place {
	end := key[len(key)-placeSize:]
	return Place{int64(bigEndian.Uint64(end)), uuid.UUID(end[8:]), bigEndian.Uint64(end[placeSize-8:])}
}

func streamOfLabel(key []byte) Stream { return Stream{Kind(key[0]), placeOfKey(key).ID} }

// indexEntries gives an entry for each of h's labels.
func (h Head) indexEntries() iter.Seq[indexEntry] {
	return func(yield func(indexEntry) bool) {
		for l := range h.labels.all() {
			if l.Seq == 0 {
				l.nanos = unixNano(h.Active)
			}
			if !yield(indexEntry{listName{h.Stream.Kind, l.Name}, Place{l.nanos, h.Stream.ID, l.Seq}}) {
				return
			}
		}
	}
}

func (h Head) labelKeys() (keys [][]byte) {
	for e := range h.indexEntries() {
		keys = append(keys, e.key())
	}
	return keys
}

// searchLabelKeys finds the index entries of a stream whose head is lost.
func searchLabelKeys(tx *bbolt.Tx, s Stream) (keys [][]byte) {
	c := tx.Bucket(labelsBucket).Cursor()
	for key, _ := c.First(); key != nil; key, _ = c.Next() {
		if len(key) > placeSize && streamOfLabel(key) == s {
			keys = append(keys, key)
		}
	}
	return keys
}

// unfiledIndex holds the index entries that the disk may lack. Under the
// empty label it has the streams that may have no head on disk, by id.
type unfiledIndex struct{ *btree.BTreeG[indexEntry] }

func newUnfiledIndex() unfiledIndex {
	const degree = 16
	return unfiledIndex{btree.NewG(degree, func(a, b indexEntry) bool {
		if order := cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.label, b.label)); order != 0 {
			return order < 0
		}
		return a.compare(b.Place) < 0
	})}
}

func idEntry(s Stream) indexEntry { return indexEntry{listName{kind: s.Kind}, Place{ID: s.ID}} }

// replace follows a stream from one head to another. Either may be blank.
func (x unfiledIndex) replace(before, after Head) {
	if before.labels == "" && after.labels == "" {
		return
	}
	for e := range before.indexEntries() {
		x.Delete(e)
	}
	for e := range after.indexEntries() {
		x.ReplaceOrInsert(e)
	}
}
