package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/google/uuid"
)

// formatVersion is the layout in this file. Every later release must open it.
const formatVersion = 1

// The buckets. Numbers are big-endian, and a stream is its kind and its 16-byte id.
var (
	metaBucket  = []byte("meta")  // name -> number
	logBucket   = []byte("log")   // number -> sealed piece of a run of log entries
	rowsBucket  = []byte("rows")  // stream, seq -> sealed row
	purgeBucket = []byte("purge") // stream -> nothing: its rows are to be removed

	// Caches, which follow from the rows.
	headsBucket      = []byte("heads")      // stream -> sealed head
	recentBucket     = []byte("recent")     // kind, active, id -> nothing
	unfinishedBucket = []byte("unfinished") // stream -> nothing
	keysBucket       = []byte("keys")       // kind, Record.Key -> the key of its row

	buckets = [][]byte{metaBucket, logBucket, rowsBucket, purgeBucket, headsBucket, recentBucket, unfinishedBucket, keysBucket}
)

// The names in the meta bucket. A missing one is 0.
var (
	formatName = []byte("turnlog-format")
	clockName  = []byte("clock") // no filed record is later, in Unix nanoseconds
	floorName  = []byte("floor") // see nextSeq
	copyName   = []byte("copy")  // 1 in a backup that no server has written to yet
)

const (
	streamSize  = 1 + len(uuid.UUID{})
	rowKeySize  = streamSize + 8
	crcSize     = 4
	rowPrefix   = 1 + 1 + 1 + 8 + 1 // codec, flags, tag, time, length of the key
	headPrefix  = 4*8 + 1           // tip, last public, active, written, unfinished
	entryPrefix = rowKeySize + 4    // a log entry: the row's key, its length, then the row

	codecPlain  = 0
	flagPrivate = 1 << 0
	flagQuiet   = 1 << 1
)

var (
	bigEndian  = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// checksum covers a value's key too, so that a value cannot pass for another's.
func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

// seal appends the checksum of buf[start:].
func seal(buf []byte, start int, key []byte) []byte {
	return bigEndian.AppendUint32(buf, checksum(key, buf[start:]))
}

func unseal(key, value []byte) (body []byte, ok bool) {
	end := len(value) - crcSize
	if end < 0 || checksum(key, value[:end]) != bigEndian.Uint32(value[end:]) {
		return nil, false
	}
	return value[:end:end], true
}

func numberKey(n uint64) []byte { return bigEndian.AppendUint64(nil, n) }

func (s Stream) appendKey(buf []byte) []byte { return append(append(buf, byte(s.Kind)), s.ID[:]...) }

func (s Stream) key() []byte { return s.appendKey(make([]byte, 0, rowKeySize)) }

func (s Stream) rowKey(seq uint64) []byte { return bigEndian.AppendUint64(s.key(), seq) }

func (s Stream) recentKey(active time.Time) []byte {
	return append(bigEndian.AppendUint64([]byte{byte(s.Kind)}, uint64(unixNano(active))), s.ID[:]...)
}

// String is the stream's kind and id, for messages.
func (s Stream) String() string { return fmt.Sprintf("%c/%s", s.Kind, s.ID) }

// streamOf reads the start of a key of at least streamSize bytes.
func streamOf(key []byte) Stream { return Stream{Kind(key[0]), uuid.UUID(key[1:streamSize])} }

func seqOf(rowKey []byte) uint64 { return bigEndian.Uint64(rowKey[streamSize:]) }

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func timeAt(field []byte) time.Time {
	nanos := int64(bigEndian.Uint64(field))
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

func flag(on bool, bit byte) byte {
	if on {
		return bit
	}
	return 0
}

// entry is a record as the log holds it: its row's key, the row's length, and the row.
type entry []byte

func (e entry) key() []byte { return e[:rowKeySize] }
func (e entry) row() []byte { return e[entryPrefix:] }

func entrySize(r Record) int { return entryPrefix + rowPrefix + len(r.Key) + len(r.Data) + crcSize }

func appendEntry(buf []byte, s Stream, r Record) []byte {
	start := len(buf)
	buf = bigEndian.AppendUint64(s.appendKey(buf), r.Seq)
	buf = bigEndian.AppendUint32(buf, uint32(entrySize(r)-entryPrefix))
	buf = append(buf, codecPlain, flag(r.Private, flagPrivate)|flag(r.Quiet, flagQuiet), r.Tag)
	buf = bigEndian.AppendUint64(buf, uint64(r.Time.UnixNano()))
	buf = append(append(buf, byte(len(r.Key))), r.Key...)
	buf = append(buf, r.Data...)
	return seal(buf, start+entryPrefix, buf[start:start+rowKeySize])
}

// cutEntry splits the first entry off a run of them.
func cutEntry(run []byte) (first entry, rest []byte, ok bool) {
	if len(run) < entryPrefix {
		return nil, nil, false
	}
	size := uint64(entryPrefix) + uint64(bigEndian.Uint32(run[rowKeySize:]))
	if size > uint64(len(run)) {
		return nil, nil, false
	}
	return run[:size:size], run[size:], true
}

// decodeRow checks and decodes a row. The record's Data points into it.
func decodeRow(key, row []byte) (Record, error) {
	if len(key) != rowKeySize {
		return Record{}, fmt.Errorf("%w: a row has the malformed key %x", ErrDamaged, key)
	}
	body, ok := unseal(key, row)
	if !ok || len(body) < rowPrefix || len(body) < rowPrefix+int(body[rowPrefix-1]) {
		return Record{}, fmt.Errorf("%w: record %d of %s fails its checksum", ErrDamaged, seqOf(key), streamOf(key))
	}
	if body[0] != codecPlain {
		return Record{}, fmt.Errorf("%w: record %d of %s has the unknown codec %d", ErrDamaged, seqOf(key), streamOf(key), body[0])
	}
	dataStart := rowPrefix + int(body[rowPrefix-1])
	return Record{
		Seq:     seqOf(key),
		Private: body[1]&flagPrivate != 0,
		Quiet:   body[1]&flagQuiet != 0,
		Tag:     body[2],
		Time:    timeAt(body[3:]),
		Key:     string(body[rowPrefix:dataStart]),
		Data:    body[dataStart:],
	}, nil
}

func encodeHead(h Head) []byte {
	buf := make([]byte, 0, 256)
	for _, n := range [...]uint64{h.Tip, h.LastPublic, uint64(unixNano(h.Active)), uint64(h.written)} {
		buf = bigEndian.AppendUint64(buf, n)
	}
	buf = append(buf, flag(h.unfinished, 1))
	if h.Summary != nil {
		buf = append(buf, h.Summary.Snapshot()...)
	}
	return seal(buf, 0, h.Stream.key())
}

// decodeHead leaves the head's Summary to the caller, who has the fold.
func decodeHead(key, value []byte) (h Head, snapshot []byte, ok bool) {
	body, ok := unseal(key, value)
	if !ok || len(key) != streamSize || len(body) < headPrefix {
		return Head{}, nil, false
	}
	return Head{
		Stream:     streamOf(key),
		Tip:        bigEndian.Uint64(body),
		LastPublic: bigEndian.Uint64(body[8:]),
		Active:     timeAt(body[16:]),
		written:    int64(bigEndian.Uint64(body[24:])),
		unfinished: body[32] == 1,
	}, body[headPrefix:], true
}
