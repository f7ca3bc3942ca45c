package pages

import (
	"bytes"
	"errors"
)

var errNoRoot = errors.New("the root page is lost")

// Patch is bytes to write at an offset of a file.
type Patch struct {
	At    int64
	Bytes []byte
}

// Traps finds the damage on which even a reading bbolt would descend for ever or stray into Go's
// heap, and returns the patches that make a copy of the file safe to read. Other damage only makes it panic.
// The error is for a file whose root is lost, so that nothing in it can be read.
func (f *File) Traps() ([]Patch, error) {
	h := hunt{File: f, safe: map[visit]bool{}}
	if f.pageSize == 0 || !f.isNumbered(f.root) || !h.descend(visit{f.root, true}) {
		return nil, errNoRoot
	}
	return h.patches, nil
}

// isNumbered reports whether a page is in the file and carries its number. bbolt panics at any other.
func (f *File) isNumbered(id uint64) bool {
	return id < uint64(int64(len(f.content))/f.pageSize) && native.Uint64(f.content[int64(id)*f.pageSize:]) == id
}

type visit struct {
	id           uint64
	holdsBuckets bool
}

// hunt follows page numbers as trustingly as bbolt does.
type hunt struct {
	*File
	safe    map[visit]bool // false also while the hunt is below that page
	patches []Patch
}

// descend reports whether bbolt may enter a page, once the patches are written.
func (h *hunt) descend(v visit) bool {
	if safe, seen := h.safe[v]; seen {
		return safe
	}
	if !h.isNumbered(v.id) {
		return true
	}
	start := int64(v.id) * h.pageSize
	p := page(h.content[start:])
	if p.kind() == leafPage && !v.holdsBuckets {
		return true
	}
	h.safe[v] = false
	end := pageHeaderSize + int64(p.count())*elementSize
	if end > h.pageSize || (p.kind() != leafPage && (p.kind() != branchPage || p.count() == 0)) {
		return false
	}
	for at := start + pageHeaderSize; at < start+end; at += elementSize {
		if fields := h.content[at:]; p.kind() == branchPage {
			h.follow(at+8, v.holdsBuckets)
		} else if native.Uint32(fields)&bucketFlag != 0 {
			h.bucket(at+int64(native.Uint32(fields[4:]))+int64(native.Uint32(fields[8:])), native.Uint32(fields[12:]))
		}
	}
	h.safe[v] = true
	return true
}

// follow goes to the page whose number is at an offset.
func (h *hunt) follow(at int64, holdsBuckets bool) {
	if !h.descend(visit{native.Uint64(h.content[at:]), holdsBuckets}) {
		h.cut(at)
	}
}

// cut replaces a page number by one that no file has.
func (h *hunt) cut(at int64) {
	h.patches = append(h.patches, Patch{at, native.AppendUint64(nil, 1<<40)})
}

// bucket follows the value of a bucket: the number of its root, or else its one leaf.
func (h *hunt) bucket(at int64, size uint32) {
	const inlineSize = bucketHeaderSize + pageHeaderSize
	switch value := h.content[min(at, int64(len(h.content))):]; {
	case len(value) < 8:
	case native.Uint64(value) != 0:
		h.follow(at, false)
	case size < inlineSize || len(value) < inlineSize:
		h.cut(at)
	default:
		h.inlineLeaf(at+bucketHeaderSize, value[bucketHeaderSize:min(int64(size), int64(len(value)), h.pageSize)])
	}
}

// inlineLeaf keeps bbolt, which may copy such a leaf to the heap, to the entries that lie inside it.
func (h *hunt) inlineLeaf(at int64, stored page) {
	leaf := page(bytes.Clone(stored))
	native.PutUint16(leaf[8:], leafPage)
	for i := range leaf.count() {
		if _, inside := leaf.element(i); !inside {
			native.PutUint16(leaf[10:], uint16(i))
			break
		}
	}
	if !bytes.Equal(leaf, stored) {
		h.patches = append(h.patches, Patch{at, leaf[:pageHeaderSize]})
	}
}
