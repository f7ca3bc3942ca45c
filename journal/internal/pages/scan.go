package pages

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"
)

// ErrTrap is in the error for damage on which even a reading bbolt might descend for ever.
var ErrTrap = errors.New("which makes the file unsafe to read")

// Within returns a file that is being written, as a transaction has it. It serves for
// [File.Scan] and [File.Get], while the transaction is open.
func Within(tx *bbolt.Tx, content []byte) *File {
	pageSize := int64(tx.DB().Info().PageSize)
	root := uint64(tx.Cursor().Bucket().Root())
	return &File{meta{pageSize: pageSize, root: root, count: uint64(min(tx.Size(), int64(len(content))) / pageSize)}, content}
}

// checkAlone checks one page against what its parent says, and reads no other.
func (f *File) checkAlone(id uint64, s span) (page, error) {
	w := walk{File: f}
	p, err := w.read(id)
	if err == nil {
		err = w.elements(id, p, s)
	}
	if err != nil {
		return nil, err
	}
	// bbolt frees as many pages as one says that it has, so too many would give its neighbours away.
	if used := p.usedBytes(); int64(len(p)-used) >= f.pageSize {
		return nil, fmt.Errorf("page %d claims more pages than it fills", id)
	}
	return p, nil
}

// usedBytes is for a page whose elements are checked.
func (p page) usedBytes() int {
	if p.count() == 0 {
		return pageHeaderSize
	}
	last, _ := p.element(p.count() - 1)
	return cap(p) - cap(last.value) + len(last.value)
}

// child returns where an element of a checked branch leads, and what the branch says about that page.
func (p page) child(i int, s span) (uint64, span) {
	e, _ := p.element(i)
	below := span{e.key, s.limit, s.holdsBuckets, s.depth + 1}
	if i+1 < p.count() {
		next, _ := p.element(i + 1)
		below.limit = next.key
	}
	return e.child, below
}

// Scan is one step through a bucket. It checks each page before it uses it, so no damage can harm it.
type Scan struct {
	Bucket []byte
	From   []byte // the first key that counts
	Pages  int    // about how many to read
	// Visit gets the keys and values in order, until it returns false. If it is nil, only the branches are checked.
	Visit func(key, value []byte) bool
	// Damaged is told of each page that is passed over.
	Damaged func(error)
}

// Scan returns the key from which to go on, or nil at the end of the bucket. A bucket that is not there is empty.
func (f *File) Scan(s Scan) (next []byte) {
	var bucket []byte
	find := scanning{File: f, Scan: Scan{From: s.Bucket, Pages: maxDepth, Damaged: s.Damaged, Visit: exactly(s.Bucket, &bucket)}}
	if find.tree(f.root, span{holdsBuckets: true}); bucket == nil {
		return nil
	}
	run := scanning{File: f, Scan: s}
	if root := native.Uint64(bucket); root != 0 {
		run.tree(root, span{})
	} else {
		run.leaf(bucket[bucketHeaderSize:])
	}
	return bytes.Clone(run.next)
}

// Get returns nil for a key that is not there, or that damage hides.
func (f *File) Get(bucket, key []byte) (value []byte) {
	f.Scan(Scan{Bucket: bucket, From: key, Pages: maxDepth, Visit: exactly(key, &value), Damaged: func(error) {}})
	return value
}

func exactly(wanted []byte, found *[]byte) func(key, value []byte) bool {
	return func(key, value []byte) bool {
		if bytes.Equal(key, wanted) {
			*found = value
		}
		return false
	}
}

type scanning struct {
	*File
	Scan
	path    []uint64 // the branches above
	next    []byte
	stopped bool
}

// tree reports whether its root is a leaf.
func (r *scanning) tree(id uint64, s span) (isLeaf bool) {
	p, err := r.checkAlone(id, s)
	if err == nil && s.depth >= maxDepth {
		err = fmt.Errorf("page %d lies too deep", id)
	}
	if err != nil {
		if r.isNumbered(id) && page(r.content[int64(id)*r.pageSize:]).kind() != leafPage { // bbolt takes it for a branch.
			err = fmt.Errorf("%w, %w", err, ErrTrap)
		}
		r.Damaged(err)
		return false
	}
	if r.Pages -= len(p) / int(r.pageSize); p.kind() == leafPage {
		r.leaf(p)
		return true
	}
	r.path = append(r.path, id)
	r.branch(p, s)
	r.path = r.path[:len(r.path)-1]
	return false
}

func (r *scanning) branch(p page, s span) {
	for i, aboveLeaves := 0, false; i < p.count() && !r.stopped; i++ {
		switch id, below := p.child(i, s); {
		case below.limit != nil && bytes.Compare(below.limit, r.From) <= 0:
		case slices.Contains(r.path, id):
			r.Damaged(fmt.Errorf("page %d leads back to itself, %w", id, ErrTrap))
		case aboveLeaves && r.Visit == nil:
		case r.Pages <= 0 && i > 0 && bytes.Compare(below.first, r.From) > 0:
			r.next, r.stopped = below.first, true
		default:
			aboveLeaves = r.tree(id, below)
		}
	}
}

func (r *scanning) leaf(p page) {
	for i := 0; i < p.count() && r.Visit != nil && !r.stopped; i++ {
		if e, _ := p.element(i); bytes.Compare(e.key, r.From) >= 0 {
			r.stopped = !r.Visit(e.key, e.value)
		}
	}
}
