package journal

import (
	"encoding/binary"
	"runtime"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/turnlog/turnlog/internal/binscan"
)

// A block is neighbouring records of one stream, compressed together and stored under the row key of the last.
// It has a codec, flags, the first record's time, the number of the record before that, how many
// records it has, their size, a zstd frame of them, and a checksum.
//
// A record in it has flags, a tag, how far its number and its time are past the last one's, and
// its Key and its Data, each after its length.
const (
	blockTimeAt  = 1 + 1
	blockPrevAt  = blockTimeAt + 8
	blockCountAt = blockPrevAt + 8
	blockSizeAt  = blockCountAt + 2
	blockPrefix  = blockSizeAt + 4

	codecBlock = 1
	blockKeyed = 1 << 0 // some record has a Key

	// maxBlockBytes is the format's limit on a block's records, uncompressed.
	maxBlockBytes = 1 << 20
)

// Each end of the codec serves as many callers at once as there are cores, up to four. Both are made at once,
// because their channels would otherwise belong to the first [testing/synctest] bubble that opens a journal.
var (
	compressor = mustCodec(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(maxBlockBytes/2), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(codecCallers())))
	decompressor = mustCodec(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderConcurrency(codecCallers())))

	_ = compressor.EncodeAll(nil, nil) // which makes its channel
)

func codecCallers() int { return min(runtime.GOMAXPROCS(0), 4) }

// mustCodec is for options that are constants.
func mustCodec[T any](codec T, err error) T {
	if err != nil {
		panic(err)
	}
	return codec
}

func isBlock(value []byte) bool { return len(value) >= blockPrefix+crcSize && value[0] == codecBlock }

// blockWriter gathers the records of one block.
type blockWriter struct {
	first, last row
	count       int
	keyed       bool
	records     []byte
}

// add takes the record that follows the last.
func (w *blockWriter) add(r row) {
	if w.count == 0 {
		w.first, w.last.Time = r, r.Time
	}
	buf := append(w.records, flag(r.Private, flagPrivate)|flag(r.Quiet, flagQuiet), r.Tag)
	buf = binary.AppendUvarint(buf, r.Seq-r.prev)
	buf = binary.AppendUvarint(buf, uint64(unixNano(r.Time)-unixNano(w.last.Time)))
	buf = append(binary.AppendUvarint(buf, uint64(len(r.Key))), r.Key...)
	w.records = append(binary.AppendUvarint(buf, uint64(len(r.Data))), r.Data...)
	w.last, w.count, w.keyed = r, w.count+1, w.keyed || r.Key != ""
}

// finish appends the block to buf, and leaves w ready for the next.
func (w *blockWriter) finish(buf, key []byte) []byte {
	start := len(buf)
	buf = append(buf, codecBlock, flag(w.keyed, blockKeyed))
	buf = bigEndian.AppendUint64(bigEndian.AppendUint64(buf, uint64(unixNano(w.first.Time))), w.first.prev)
	buf = bigEndian.AppendUint32(bigEndian.AppendUint16(buf, uint16(w.count)), uint32(len(w.records)))
	buf = seal(compressor.EncodeAll(w.records, buf), start, key)
	*w = blockWriter{records: w.records[:0]}
	return buf
}

// openBlock checks a block's checksum, and returns the rest of it.
func openBlock(key, value []byte) (body []byte, err error) {
	if len(key) != rowKeySize {
		return nil, damaged("a row has a key of %d bytes", len(key))
	}
	body, ok := unseal(key, value)
	if !ok {
		return nil, damaged("the block that ends with record %d of %s fails its checksum", seqOf(key), streamOf(key))
	}
	return body, nil
}

// decodeBlock checks and decodes a value that [isBlock]. The rows, of which there is at least one, do not point into it.
func decodeBlock(key, value []byte) ([]row, error) {
	body, err := openBlock(key, value)
	if err != nil {
		return nil, err
	}
	if size := sizeOfBlock(body); size <= maxBlockBytes {
		const slack = 16 // lets the decoder copy in whole words
		records, err := decompressor.DecodeAll(body[blockPrefix:], make([]byte, 0, size+slack))
		if err == nil && len(records) == size {
			if rows := splitBlock(body, records); len(rows) > 0 && rows[len(rows)-1].Seq == seqOf(key) {
				return rows, nil
			}
		}
	}
	return nil, damaged("the block that ends with record %d of %s is malformed", seqOf(key), streamOf(key))
}

func sizeOfBlock(value []byte) int { return int(bigEndian.Uint32(value[blockSizeAt:])) }

// logSizeOfBlock is a little more than a block's records take as entries.
func logSizeOfBlock(value []byte) int {
	return sizeOfBlock(value) + int(bigEndian.Uint16(value[blockCountAt:]))*entrySize(Record{})
}

// splitBlock returns no rows if they are malformed.
func splitBlock(header, records []byte) []row {
	rows := make([]row, bigEndian.Uint16(header[blockCountAt:]))
	nanos, prev := bigEndian.Uint64(header[blockTimeAt:]), bigEndian.Uint64(header[blockPrevAt:])
	in := binscan.Cursor{Rest: records}
	for i := range rows {
		marks, seq := in.Take(2), prev+in.Uvarint()
		nanos += in.Uvarint()
		key := in.Take(in.Uvarint())
		data := in.Take(in.Uvarint())
		if in.Failed || seq <= prev {
			return nil
		}
		rows[i] = row{Record{
			Seq:     seq,
			Private: marks[0]&flagPrivate != 0,
			Quiet:   marks[0]&flagQuiet != 0,
			Tag:     marks[1],
			Time:    time.Unix(0, int64(nanos)).UTC(),
			Key:     string(key),
			Data:    data,
		}, prev}
		prev = seq
	}
	if len(in.Rest) > 0 {
		return nil
	}
	return rows
}
