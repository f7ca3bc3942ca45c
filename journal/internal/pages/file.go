// Package pages checks the structure of a bbolt file by reading its bytes.
//
// bbolt trusts its pages. A damaged one can make it allocate without bound, or panic
// on a goroutine of its own, where nothing can recover; its Check has both faults.
// It also passes over a damaged header in silence, and so over the last commit.
//
// [File.Check] reads a whole file. One that was closed in good order needs only [File.CheckTop]
// before it is opened, with [CheckWrite] before each commit and [File.Scan] in the background.
package pages

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"runtime"
	"slices"
)

// ErrForeign is the error for a file that shows no sign of being bbolt's.
var ErrForeign = errors.New("not a bbolt file")

// Version 2 of bbolt's format, which is in the byte order of the machine.
const (
	magic      = 0xED0CDAED
	version    = 2
	noFreelist = math.MaxUint64

	pageHeaderSize = 16 // id, type, count of elements, count of overflow pages
	metaSize       = 64
	minPageSize    = 1 << 10
	maxPageSize    = 64 << 10

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
)

// readStride is less than a kernel reads ahead.
const readStride = 32 << 10

var native = binary.NativeEndian

// meta is one of the two headers, which commits overwrite in turn.
type meta struct {
	pageSize int64
	root     uint64
	freelist uint64
	count    uint64 // of pages
	commit   uint64
}

// File is a bbolt file. Nobody may write to it meanwhile.
type File struct {
	meta
	content []byte
}

// Open checks a file's headers and length. With any error but [ErrForeign] comes a File that serves only for [File.Traps].
func Open(content []byte) (*File, error) {
	size := int64(len(content))
	first, firstErr := readMeta(content, 0)
	second, secondErr := meta{}, ErrForeign
	for offset := int64(minPageSize); offset <= maxPageSize && errors.Is(secondErr, ErrForeign); offset *= 2 {
		if firstErr != nil || offset == first.pageSize {
			second, secondErr = readMeta(content, offset)
		}
	}
	f := &File{first, content}
	if second.commit > first.commit {
		f.meta = second
	}
	switch {
	case errors.Is(firstErr, ErrForeign) && errors.Is(secondErr, ErrForeign):
		return nil, ErrForeign
	case f.pageSize > 0 && f.count > uint64(size/f.pageSize):
		return f, fmt.Errorf("the file is truncated: it has %d of %d bytes", size, f.count*uint64(f.pageSize))
	case firstErr != nil || secondErr != nil:
		return f, errors.New("a header is unreadable, so the last commit may be lost")
	}
	return f, nil
}

func readMeta(content []byte, offset int64) (meta, error) {
	var page [pageHeaderSize + metaSize]byte
	body := page[pageHeaderSize:]
	copy(page[:], content[min(offset, int64(len(content))):])
	if native.Uint32(body) != magic {
		return meta{}, ErrForeign
	}
	m := meta{
		pageSize: int64(native.Uint32(body[8:])),
		root:     native.Uint64(body[16:]),
		freelist: native.Uint64(body[32:]),
		count:    native.Uint64(body[40:]),
		commit:   native.Uint64(body[48:]),
	}
	sum := fnv.New64a()
	sum.Write(body[:metaSize-8])
	if sum.Sum64() != native.Uint64(body[metaSize-8:]) || native.Uint32(body[4:]) != version || m.pageSize < minPageSize {
		return meta{}, errors.New("the header is damaged")
	}
	if native.Uint64(page[:]) != uint64(min(offset, 1)) || native.Uint16(page[8:]) != metaPage {
		return m, errors.New("the header is out of place") // bbolt would use it.
	}
	return m, nil
}

// CheckTop checks the root's tree and the buckets that are named, and of each other bucket the first page. So it does not take longer as those grow.
func (f *File) CheckTop(whole ...[]byte) (err error) {
	note := func(damage error) { err = cmp.Or(err, damage) }
	all := func(_, _ []byte) bool { return true }
	top := scanning{File: f, Scan: Scan{Pages: math.MaxInt, Damaged: note, Visit: func(name, bucket []byte) bool {
		if root := native.Uint64(bucket); slices.ContainsFunc(whole, func(w []byte) bool { return bytes.Equal(w, name) }) {
			f.Scan(Scan{Bucket: name, Pages: math.MaxInt, Visit: all, Damaged: note})
		} else if root != 0 {
			note(f.checkRoot(root))
		}
		return true
	}}}
	top.tree(f.root, span{holdsBuckets: true})
	return err
}

func (f *File) checkRoot(id uint64) error {
	p, err := f.checkAlone(id, span{})
	for i := 0; err == nil && p.kind() == branchPage && i < p.count(); i++ {
		if p.childAt(i) == id {
			return fmt.Errorf("page %d leads back to itself", id)
		}
	}
	return err
}

// Check checks that the pages form ordered trees, and that each is in one tree or else free.
func (f *File) Check() error {
	// On a cold disk, one pass in order is many times faster than the walk's jumps.
	var touched byte
	for at := int64(0); at < int64(f.count)*f.pageSize; at += readStride {
		touched |= f.content[at]
	}
	runtime.KeepAlive(touched)

	w := f.newWalk()
	if err := w.tree(f.root, span{holdsBuckets: true}); err != nil || f.freelist == noFreelist {
		return err
	}
	if err := w.freelistPages(); err != nil {
		return err
	}
	for id, claimed := range w.claimed {
		if !claimed {
			return fmt.Errorf("page %d is neither in use nor free", id)
		}
	}
	return nil
}
