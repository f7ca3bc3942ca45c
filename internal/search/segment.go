package search

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	index "github.com/blevesearch/bleve_index_api"
	segmentapi "github.com/blevesearch/scorch_segment_api/v2"
	zap "github.com/blevesearch/zapx/v17"
)

// The library sizes a new segment's buffer for a hundred more documents like the last, which after one long message is 100 MB.
func init() { zap.NewSegmentBufferNumResultsBump, zap.NewSegmentBufferNumResultsFactor = 0, 0 }

var library zap.ZapPlugin

// segment is the index of passages that were committed one after another, and numbers them in that order. It never changes: a deletion makes a copy.
type segment struct {
	data segmentapi.Segment
	size int64
	file *file // nil while it is only in memory

	dead      *roaring.Bitmap // the passages of deleted sessions
	deadSince time.Time
}

func newSegment(documents []index.Document) (segment, error) {
	data, size, err := library.New(documents)
	return segment{data: data, size: int64(size), dead: roaring.New()}, err
}

func (s segment) isAllDead() bool { return s.dead.GetCardinality() == s.data.Count() }

// without returns s with more of its passages dead.
func (s segment) without(passages *roaring.Bitmap) segment {
	if passages.IsEmpty() {
		return s
	}
	if s.dead.IsEmpty() {
		s.deadSince = time.Now()
	}
	s.dead = roaring.Or(s.dead, passages)
	return s
}

// dictionary looks terms up in a segment. It is for one goroutine, and keeps its first error.
type dictionary struct {
	terms segmentapi.TermDictionary
	err   error
}

func (s segment) dictionary() *dictionary {
	terms, err := s.data.Dictionary(termsField)
	return &dictionary{terms, err}
}

// postings is nil after an error.
func (d *dictionary) postings(term string) (list segmentapi.PostingsList) {
	if d.err == nil {
		list, d.err = d.terms.PostingsList([]byte(term), nil, nil)
	}
	if d.err != nil {
		return nil
	}
	return list
}

// having returns the passages with a term, dead ones too, in a bitmap of the caller's own.
func (d *dictionary) having(term string) *roaring.Bitmap {
	list := d.postings(term)
	if list == nil || list.Count() == 0 {
		return roaring.New()
	}
	found := list.Iterator(false, false, false, nil).(segmentapi.OptimizablePostingsIterator)
	if only, isOne := found.DocNum1Hit(); isOne {
		return roaring.BitmapOf(uint32(only))
	}
	own := found.ActualBitmap().Clone()
	own.CloneCopyOnWriteContainers() // They point into the segment's file.
	return own
}

// meeting returns the passages that meet every need, dead ones too.
func (d *dictionary) meeting(needs []need) (all *roaring.Bitmap) {
	for _, n := range needs {
		some := d.having(n.term)
		if n.orAll != nil {
			others := make([]need, len(n.orAll))
			for i, term := range n.orAll {
				others[i].term = term
			}
			some.Or(d.meeting(others))
		}
		if all != nil {
			some.And(all)
		}
		if all = some; all.IsEmpty() {
			break
		}
	}
	return all
}

// errDamaged says that the index must be built again.
var errDamaged = errors.New("the search index is damaged")

func damaged(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errDamaged, cause)
}

// guarded runs work on segments. The library trusts its files, which are mapped into memory, so it panics or faults on one that changes under it.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("%v", cause))
		}
	}()
	return work()
}
