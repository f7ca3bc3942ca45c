package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// formatVersion is the layout in this file, row.go, block.go and label.go. Every later release must open it, and
// format 1, which has no blocks and no labels. A store of that format is raised by its first start.
const formatVersion = 2

// The buckets. Numbers are big-endian, and a stream is its kind and its 16-byte id.
var (
	metaBucket  = []byte("meta")  // name -> number
	logBucket   = []byte("log")   // number -> piece of a run of entries; the bucket's sequence is the last number
	rowsBucket  = []byte("rows")  // stream, seq -> row, or the block that ends with it
	purgeBucket = []byte("purge") // stream -> sealed nothing: its rows are to be removed

	// Caches, which follow from the rows.
	headsBucket      = []byte("heads")      // stream -> sealed head
	recentBucket     = []byte("recent")     // kind, active, id -> nothing
	unfinishedBucket = []byte("unfinished") // stream -> nothing
	keysBucket       = []byte("keys")       // kind, length, Record.Key, time -> the key of its row
	labelsBucket     = []byte("labels")     // kind, length, Label.Name, time, id, Label.Seq -> nothing

	format1Buckets = [][]byte{metaBucket, logBucket, rowsBucket, purgeBucket, headsBucket, recentBucket, unfinishedBucket, keysBucket}
	buckets        = append(slices.Clip(format1Buckets), labelsBucket)
)

// The names in the meta bucket, which has them all. The format is a bare number; the others are sealed.
var (
	formatName  = []byte("turnlog-format")
	clockName   = []byte("clock")   // no filed record is later, in Unix nanoseconds
	floorName   = []byte("floor")   // see clock.floor
	copyName    = []byte("copy")    // 1 in a backup that no server has written to yet
	trimmedName = []byte("trimmed") // the last piece that was removed from the log
	closedName  = []byte("closed")  // the last transaction of a clean stop at which every head had its labels; it may be missing
)

const (
	streamSize = 1 + len(uuid.UUID{})
	rowKeySize = streamSize + 8
	crcSize    = 4
	headPrefix = 4*8 + 1 // tip, last public, active, written, flags
)

// The flags of a head.
const (
	headUnfinished = 1 << iota
	headLabelled   // the length of its labels (4) and they come before the snapshot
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

func encodeHead(h Head, snapshot []byte) []byte {
	buf := make([]byte, 0, headPrefix+4+len(h.labels)+len(snapshot)+crcSize)
	for _, n := range [...]uint64{h.Tip, h.LastPublic, uint64(unixNano(h.Active)), uint64(h.written)} {
		buf = bigEndian.AppendUint64(buf, n)
	}
	buf = append(buf, flag(h.unfinished, headUnfinished)|flag(h.labels != "", headLabelled))
	if h.labels != "" {
		buf = append(bigEndian.AppendUint32(buf, uint32(len(h.labels))), h.labels...)
	}
	return seal(append(buf, snapshot...), 0, h.Stream.key())
}

// decodeHead leaves the head's Summary to the caller, who has the fold.
func decodeHead(key, value []byte) (h Head, snapshot []byte, ok bool) {
	body, ok := unseal(key, value)
	if !ok || len(key) != streamSize || len(body) < headPrefix {
		return Head{}, nil, false
	}
	h = Head{
		Stream:     streamOf(key),
		Tip:        bigEndian.Uint64(body),
		LastPublic: bigEndian.Uint64(body[8:]),
		Active:     timeAt(body[16:]),
		written:    int64(bigEndian.Uint64(body[24:])),
		unfinished: body[32]&headUnfinished != 0,
	}
	rest := body[headPrefix:]
	if body[32]&headLabelled == 0 {
		return h, rest, true
	}
	if len(rest) < 4 || int(bigEndian.Uint32(rest)) > len(rest)-4 {
		return Head{}, nil, false
	}
	end := 4 + int(bigEndian.Uint32(rest))
	h.labels = labels(rest[4:end])
	return h, rest[end:], true
}

func metaNumber(tx *bbolt.Tx, name []byte) (uint64, error) {
	body, ok := unseal(name, tx.Bucket(metaBucket).Get(name))
	if !ok || len(body) != 8 {
		return 0, damaged("the number %q is missing or fails its checksum", name)
	}
	return bigEndian.Uint64(body), nil
}

func setMetaNumber(tx *bbolt.Tx, name []byte, n uint64) error {
	return tx.Bucket(metaBucket).Put(name, seal(numberKey(n), 0, name))
}

// checkFormat tells a store that this build can read from any other bbolt file.
func checkFormat(tx *bbolt.Tx) error {
	var format []byte
	if meta := tx.Bucket(metaBucket); meta != nil {
		format = meta.Get(formatName)
	}
	switch {
	case format == nil && (tx.Bucket(rowsBucket) == nil || tx.Bucket(purgeBucket) == nil):
		return ErrForeignFile
	case len(format) != 8 || bigEndian.Uint64(format) == 0:
		return damaged("its format number is unreadable")
	case bigEndian.Uint64(format) > formatVersion:
		return fmt.Errorf("%w: it has format %d, and this build reads up to %d", ErrNewerFormat, bigEndian.Uint64(format), formatVersion)
	}
	return nil
}

func isFormat1(tx *bbolt.Tx) bool {
	return bytes.Equal(tx.Bucket(metaBucket).Get(formatName), numberKey(1))
}

// raiseFormat brings a store to this build's format. No record or head has to change for that.
func raiseFormat(tx *bbolt.Tx) error {
	if !isFormat1(tx) {
		return nil
	}
	if _, err := tx.CreateBucketIfNotExists(labelsBucket); err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(formatName, numberKey(formatVersion))
}

func checkBuckets(tx *bbolt.Tx) error {
	wanted := buckets
	if isFormat1(tx) {
		wanted = format1Buckets
	}
	for _, name := range wanted {
		if tx.Bucket(name) == nil {
			return damaged("the bucket %q is missing", name)
		}
	}
	return nil
}
