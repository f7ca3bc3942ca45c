package journal

import (
	"hash/crc32"
	"time"
)

// A row is a stored record: codec, flags, tag, time, the length of its Key, its Key,
// with flagGap the number of the record before it, its Data, and a checksum.
//
// An entry is a row in the log: the row's key and length, a checksum of those
// two, and the row. So a damaged row is still known by its stream and its end.
const (
	rowTimeAt   = 1 + 1 + 1
	rowPrefix   = rowTimeAt + 8 + 1
	entryPrefix = rowKeySize + 4 + crcSize

	codecPlain  = 0
	flagPrivate = 1 << 0
	flagQuiet   = 1 << 1
	flagGap     = 1 << 2
)

// row is a record and its link to the one before, by which a lost row is noticed.
type row struct {
	Record
	prev uint64 // 0 for a stream's first
}

type entry []byte

func (e entry) key() []byte { return e[:rowKeySize] }
func (e entry) row() []byte { return e[entryPrefix:] }

// entrySize leaves out the 8 bytes of a gap.
func entrySize(r Record) int { return entryPrefix + rowPrefix + len(r.Key) + len(r.Data) + crcSize }

// appendEntry encodes r as the record of s that follows prev.
func appendEntry(buf []byte, s Stream, prev uint64, r Record) []byte {
	start, size, gap := len(buf), entrySize(r)-entryPrefix, prev != r.Seq-1
	if gap {
		size += 8
	}
	buf = bigEndian.AppendUint64(s.appendKey(buf), r.Seq)
	buf = seal(bigEndian.AppendUint32(buf, uint32(size)), start, nil)
	buf = append(buf, codecPlain, flag(r.Private, flagPrivate)|flag(r.Quiet, flagQuiet)|flag(gap, flagGap), r.Tag)
	buf = bigEndian.AppendUint64(buf, uint64(r.Time.UnixNano()))
	buf = append(append(buf, byte(len(r.Key))), r.Key...)
	if gap {
		buf = bigEndian.AppendUint64(buf, prev)
	}
	buf = append(buf, r.Data...)
	return seal(buf, start+entryPrefix, buf[start:start+rowKeySize])
}

// unnumberedRun encodes records, which take size bytes, before they have their numbers and their time.
func unnumberedRun(s Stream, records []Record, size int) []byte {
	run := make([]byte, 0, size)
	for _, r := range records {
		run = appendEntry(run, s, r.Seq-1, r)
	}
	return run
}

// numberRun gives the entries of an [unnumberedRun] the numbers from seq on, in place.
func numberRun(run []byte, seq uint64, now time.Time) {
	for ; len(run) > 0; seq++ {
		var e entry
		e, run = splitEntry(run)
		bigEndian.PutUint64(e[streamSize:], seq)
		bigEndian.PutUint64(e.row()[rowTimeAt:], uint64(now.UnixNano()))
		seal(e[:entryPrefix-crcSize], 0, nil)
		seal(e[:len(e)-crcSize], entryPrefix, e.key())
	}
}

// cutEntry splits the first entry off a run of them, if its prefix is whole. It does not check the row.
func cutEntry(run []byte) (first entry, rest []byte, ok bool) {
	const covered = entryPrefix - crcSize
	if len(run) < entryPrefix || crc32.Checksum(run[:covered], castagnoli) != bigEndian.Uint32(run[covered:]) {
		return nil, nil, false
	}
	if uint64(bigEndian.Uint32(run[rowKeySize:])) > uint64(len(run)-entryPrefix) {
		return nil, nil, false
	}
	first, rest = splitEntry(run)
	return first, rest, true
}

// splitEntry is cutEntry for a run that was never on disk, or has been checked.
func splitEntry(run []byte) (first entry, rest []byte) {
	size := entryPrefix + int(bigEndian.Uint32(run[rowKeySize:]))
	return run[:size:size], run[size:]
}

// entriesOf is [splitEntry] for a whole run.
func entriesOf(run []byte) (entries []entry) {
	for len(run) > 0 {
		var e entry
		e, run = splitEntry(run)
		entries = append(entries, e)
	}
	return entries
}

// decodeRow checks and decodes a row. The record's Data points into it.
func decodeRow(key, value []byte) (row, error) {
	if len(key) != rowKeySize {
		return row{}, damaged("a row has a key of %d bytes", len(key))
	}
	seq := seqOf(key)
	body, ok := unseal(key, value)
	if !ok {
		return row{}, damaged("record %d of %s fails its checksum", seq, streamOf(key))
	}
	if len(body) < rowPrefix || body[0] != codecPlain || len(body) < rowPrefix+int(body[rowPrefix-1]) {
		return row{}, damaged("record %d of %s is malformed", seq, streamOf(key))
	}
	keyEnd := rowPrefix + int(body[rowPrefix-1])
	prev, data := seq-1, body[keyEnd:]
	if body[1]&flagGap != 0 {
		if prev = seq; len(data) >= 8 {
			prev, data = bigEndian.Uint64(data), data[8:]
		}
	}
	if prev >= seq {
		return row{}, damaged("record %d of %s is malformed", seq, streamOf(key))
	}
	return row{Record{
		Seq:     seq,
		Private: body[1]&flagPrivate != 0,
		Quiet:   body[1]&flagQuiet != 0,
		Tag:     body[2],
		Time:    timeAt(body[rowTimeAt:]),
		Key:     string(body[rowPrefix:keyEnd]),
		Data:    data,
	}, prev}, nil
}

// keyOfRow is a row's Record.Key and Time, unchecked. The key is empty if it has none.
func keyOfRow(value []byte) (key []byte, nanos int64) {
	if len(value) < rowPrefix || len(value) < rowPrefix+int(value[rowPrefix-1]) {
		return nil, 0
	}
	return value[rowPrefix : rowPrefix+int(value[rowPrefix-1])], int64(bigEndian.Uint64(value[rowTimeAt:]))
}
