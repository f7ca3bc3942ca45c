package pages

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

const (
	elementSize      = 16
	bucketHeaderSize = 16 // root page, sequence
	bucketFlag       = 1
	maxDepth         = 64 // A real tree has a handful of levels.
)

// page is a page with its overflow, at least a header long.
type page []byte

func (p page) kind() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int   { return int(native.Uint16(p[10:])) }

// element is an entry of a page: a key with a child page, or with a value.
type element struct {
	key, value []byte
	child      uint64
	flags      uint32
}

func (p page) element(i int) (e element, ok bool) {
	start := pageHeaderSize + i*elementSize
	if start+elementSize > len(p) {
		return element{}, false
	}
	fields := p[start:]
	var valueSize uint64
	if p.kind() == leafPage {
		e.flags, valueSize = native.Uint32(fields), uint64(native.Uint32(fields[12:]))
		fields = fields[4:]
	} else {
		e.child = native.Uint64(fields[8:])
	}
	keyStart := uint64(start) + uint64(native.Uint32(fields))
	keyEnd := keyStart + uint64(native.Uint32(fields[4:]))
	if keyEnd == keyStart || keyEnd+valueSize > uint64(len(p)) {
		return element{}, false
	}
	e.key, e.value = p[keyStart:keyEnd], p[keyEnd:keyEnd+valueSize]
	return e, true
}

// span is what a parent says about a page.
type span struct {
	first, limit []byte // its first key, and a key above its last; nil is any
	holdsBuckets bool   // It is in the root's tree. A store nests no buckets deeper.
	depth        int
}

// walk visits each page once.
type walk struct {
	*File
	claimed []bool // nil in a walk over one page alone
}

func (f *File) newWalk() *walk {
	w := &walk{File: f, claimed: make([]bool, max(f.count, 2))}
	w.claimed[0], w.claimed[1] = true, true
	return w
}

func (w *walk) claim(id uint64) error {
	if id < 2 || id >= w.count || (w.claimed != nil && w.claimed[id]) {
		return fmt.Errorf("page %d is past the end of the file, or is used twice", id)
	}
	if w.claimed != nil {
		w.claimed[id] = true
	}
	return nil
}

// read claims a page and its overflow.
func (w *walk) read(id uint64) (page, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	p := w.content[int64(id)*w.pageSize:]
	if native.Uint64(p) != id {
		return nil, fmt.Errorf("page %d does not carry its own number", id)
	}
	overflow := uint64(native.Uint32(p[12:]))
	for n := range overflow {
		if err := w.claim(id + 1 + n); err != nil {
			return nil, err
		}
	}
	return p[:int64(1+overflow)*w.pageSize], nil
}

func (w *walk) tree(id uint64, s span) error {
	if w.claimed == nil {
		return w.claim(id)
	}
	if s.depth >= maxDepth {
		return fmt.Errorf("page %d lies too deep", id)
	}
	p, err := w.read(id)
	if err != nil {
		return err
	}
	return w.elements(id, p, s)
}

func (w *walk) elements(id uint64, p page, s span) error {
	if p.kind() != leafPage && (p.kind() != branchPage || p.count() == 0) {
		return fmt.Errorf("page %d is neither a leaf nor a branch", id)
	}
	e, ok := p.element(0)
	if s.first != nil && (p.count() == 0 || !bytes.Equal(e.key, s.first)) {
		return fmt.Errorf("page %d does not start where its parent says", id)
	}
	for i := range p.count() {
		next, nextOK := element{key: s.limit}, true
		if i+1 < p.count() {
			next, nextOK = p.element(i + 1)
		}
		if !ok || !nextOK {
			return fmt.Errorf("page %d has an entry that reaches outside it", id)
		}
		if next.key != nil && bytes.Compare(e.key, next.key) >= 0 {
			return fmt.Errorf("page %d has keys out of order", id)
		}
		var err error
		if p.kind() == branchPage {
			err = w.tree(e.child, span{e.key, next.key, s.holdsBuckets, s.depth + 1})
		} else {
			err = w.value(id, e, s)
		}
		if err != nil {
			return err
		}
		e = next
	}
	return nil
}

func (w *walk) value(id uint64, e element, s span) error {
	if !s.holdsBuckets && e.flags == 0 {
		return nil
	}
	if s.holdsBuckets && e.flags == bucketFlag && len(e.value) >= bucketHeaderSize {
		if root := native.Uint64(e.value); root != 0 {
			return w.tree(root, span{depth: s.depth + 1})
		}
		inline := page(e.value[bucketHeaderSize:]) // A commit would free the page whose number it carries.
		if len(inline) >= pageHeaderSize && inline.kind() == leafPage && native.Uint64(inline) == 0 {
			return w.elements(id, inline, span{})
		}
	}
	return fmt.Errorf("page %d has a malformed entry", id)
}

// freelistPages claims the stored freelist and the pages in it.
func (w *walk) freelistPages() error {
	p, err := w.read(w.freelist)
	if err != nil {
		return err
	}
	count, ids := uint64(p.count()), p[pageHeaderSize:]
	if count == math.MaxUint16 {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if p.kind() != freelistPage || count > uint64(len(ids)/8) {
		return fmt.Errorf("page %d is not the list of free pages that it should be", w.freelist)
	}
	var last uint64
	for field := range slices.Chunk(ids[:count*8], 8) {
		id := native.Uint64(field)
		if id <= last {
			return fmt.Errorf("page %d lists the free pages out of order", w.freelist)
		}
		if err := w.claim(id); err != nil {
			return err
		}
		last = id
	}
	return nil
}
