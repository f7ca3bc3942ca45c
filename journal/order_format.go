package journal

import (
	"encoding/binary"
	"slices"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"
)

// The buckets of the commit order. A store that lacks them gets them when it is opened.
var (
	commitsBucket   = []byte("commits")   // the time of its last span -> sealed chunk
	deletionsBucket = []byte("deletions") // time -> sealed stream
	lineageBucket   = []byte("lineage")   // orderStateName -> sealed orderState; the first time of an era -> its sealed id
	followersBucket = []byte("followers") // name -> sealed text of a cursor

	orderStateName = []byte("state")
)

// span is a commit's place in the order: which records of which stream it stored.
type span struct {
	at          int64 // in Unix nanoseconds
	first, last uint64
	stream      Stream
	imported    bool
}

// weight is about how many records a span has. Numbers may jump, so it has a ceiling.
func (s span) weight() uint64 { return min(s.last-s.first, heaviestSpan) + 1 }

const heaviestSpan = 1 << 10

// chunkBytes is the size past which a chunk takes no more spans.
const chunkBytes = 8000

// encodeChunk encodes the first few of spans, and returns the rest. A span is four unsigned varints:
// its time less that of the span before, twice the stream's index plus 1 for an import, first, and last less first.
// Streams are indexed as they appear, and a new one follows its span.
func encodeChunk(spans []span) (key, value []byte, rest []span) {
	var before int64
	indexOf := map[Stream]uint64{}
	for value = make([]byte, 0, min(chunkBytes, 16*len(spans))+64); len(spans) > 0 && len(value) < chunkBytes; spans = spans[1:] {
		s := spans[0]
		index, known := indexOf[s.stream]
		if !known {
			index = uint64(len(indexOf))
			indexOf[s.stream] = index
		}
		for _, n := range [...]uint64{uint64(s.at - before), index<<1 | uint64(flag(s.imported, 1)), s.first, s.last - s.first} {
			value = binary.AppendUvarint(value, n)
		}
		if before = s.at; !known {
			value = s.stream.appendKey(value)
		}
	}
	key = numberKey(uint64(before))
	return key, seal(value, 0, key), spans
}

// decodeChunk appends a chunk's spans.
func decodeChunk(spans []span, key, value []byte) ([]span, error) {
	body, ok := unseal(key, value)
	var streams []Stream
	var at int64
	for ok && len(body) > 0 {
		var fields [4]uint64
		for i := range fields {
			var size int
			if fields[i], size = binary.Uvarint(body); size <= 0 {
				return nil, errDamagedOrder
			}
			body = body[size:]
		}
		index := fields[1] >> 1
		if index == uint64(len(streams)) && len(body) >= streamSize {
			streams, body = append(streams, streamOf(body)), body[streamSize:]
		}
		if ok = index < uint64(len(streams)); ok {
			at += int64(fields[0])
			spans = append(spans, span{at, fields[2], fields[2] + fields[3], streams[index], fields[1]&1 != 0})
		}
	}
	if !ok || !slices.Equal(key, numberKey(uint64(at))) {
		return nil, errDamagedOrder
	}
	return spans, nil
}

var errDamagedOrder = damaged("the order of commits has an entry that fails its checksum")

// putSpans stores spans, whose times rise, where no chunk has any between them.
func putSpans(tx *bbolt.Tx, spans []span) error {
	for chunks := packed(tx, commitsBucket); len(spans) > 0; {
		var key, value []byte
		key, value, spans = encodeChunk(spans)
		if err := chunks.Put(key, value); err != nil {
			return err
		}
	}
	return nil
}

// deletion is a stream's end in the order.
type deletion struct {
	at     int64
	stream Stream
}

func putDeletion(tx *bbolt.Tx, d deletion) error {
	key := numberKey(uint64(d.at))
	return packed(tx, deletionsBucket).Put(key, seal(d.stream.key(), 0, key))
}

func decodeDeletion(key, value []byte) (deletion, error) {
	body, ok := unseal(key, value)
	if !ok || len(key) != 8 || len(body) != streamSize {
		return deletion{}, errDamagedOrder
	}
	return deletion{int64(bigEndian.Uint64(key)), streamOf(body)}, nil
}

// orderState is what is stored about the order as a whole. Times are in Unix nanoseconds.
type orderState struct {
	StoreID uuid.UUID
	// Salt is not 0 if the order was lost, and has to be made again from the records. It keeps old cursors from fitting.
	Salt uint64

	FiledTo      int64  // the last span that was put in a chunk
	Weight       uint64 // of the spans in chunks
	DeadWeight   uint64 // about how much of that, and of the unfiled spans, is of deleted streams
	LastDeletion int64
	Deletions    uint64 // how many are remembered
	Forgotten    int64  // the latest deletion that is not
}

func (s orderState) put(tx *bbolt.Tx) error {
	body, err := binary.Append(nil, bigEndian, s)
	if err != nil {
		return err
	}
	return tx.Bucket(lineageBucket).Put(orderStateName, seal(body, 0, orderStateName))
}

// storedOrderState returns the zero state for a store that has no order yet.
func storedOrderState(tx *bbolt.Tx) (s orderState, err error) {
	lineage := tx.Bucket(lineageBucket)
	if lineage == nil || lineage.Get(orderStateName) == nil {
		return s, nil
	}
	body, _ := unseal(orderStateName, lineage.Get(orderStateName))
	if size, err := binary.Decode(body, bigEndian, &s); err != nil || size != len(body) {
		return orderState{}, errDamagedOrder
	}
	return s, nil
}

// isWhole is false for the state of an order that has yet to be made from the records.
func (s orderState) isWhole() bool { return s.StoreID != uuid.Nil && s.Salt == 0 }

var orderBuckets = [][]byte{commitsBucket, deletionsBucket, lineageBucket, followersBucket}

func createOrderBuckets(tx *bbolt.Tx) error {
	for _, name := range orderBuckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return nil
}
