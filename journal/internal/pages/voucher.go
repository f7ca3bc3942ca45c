package pages

import (
	"bytes"
	"hash/crc32"
	"slices"
)

// A voucher says that a file was closed in good order. It is the checksum of the current header and of the list of
// free pages, which has none of its own and would make bbolt overwrite live pages if it were wrong. It lies
// in the unused part of that header's page, in a sector of its own, so any commit outdates it and none depends on it.
const voucherAt = 512

var voucherMark = []byte("closed")

// Voucher returns the patch that vouches for the file, unless it has no sound list of free pages.
func (f *File) Voucher() (_ Patch, ok bool) {
	if f.freelist == noFreelist {
		return Patch{}, false
	}
	list, err := (&walk{File: f}).read(f.freelist)
	if err != nil {
		return Patch{}, false
	}
	header := int64(f.commit%2) * f.pageSize
	sum := crc32.Update(crc32.ChecksumIEEE(f.content[header:header+pageHeaderSize+metaSize]), crc32.IEEETable, list)
	return Patch{header + voucherAt, native.AppendUint32(slices.Clone(voucherMark), sum)}, true
}

// IsVouchedFor reports whether the file has its voucher.
func (f *File) IsVouchedFor() bool {
	want, ok := f.Voucher()
	return ok && bytes.HasPrefix(f.content[want.At:], want.Bytes)
}

// Revocation returns the patch that takes a voucher away.
func (f *File) Revocation() Patch {
	return Patch{int64(f.commit%2)*f.pageSize + voucherAt, make([]byte, len(voucherMark))}
}
