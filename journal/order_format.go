package journal

import (
	"encoding/binary"

	"github.com/google/uuid"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/binscan"
)

// The buckets of the commit order. A store that lacks them gets them when it is opened.
var (
	commitsBucket   = []byte("commits")   // time -> sealed chunk, which ends there
	deletionsBucket = []byte("deletions") // time -> sealed deletion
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

// chunk has every span that is later than after, and no later than to. One starts where the one before ends, by which a lost one is noticed.
type chunk struct {
	after, to int64
	spans     []span
}

// put stores c, in pieces of about chunkBytes. A piece is under its to, and has its after (8) and its spans. A span is four unsigned
// varints: its time less that before it, twice the stream's index plus 1 for an import, first, and last less first.
// Streams are indexed as they appear, and a new one follows its span.
func (c chunk) put(tx *bbolt.Tx) error {
	for before := c.after; before < c.to; {
		indexOf := map[Stream]uint64{}
		value := bigEndian.AppendUint64(make([]byte, 0, min(chunkBytes, 16*len(c.spans))+64), uint64(before))
		for ; len(c.spans) > 0 && len(value) < chunkBytes; c.spans = c.spans[1:] {
			s := c.spans[0]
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
		if len(c.spans) == 0 {
			before = c.to
		}
		key := numberKey(uint64(before))
		if err := packed(tx, commitsBucket).Put(key, seal(value, 0, key)); err != nil {
			return err
		}
	}
	return nil
}

func decodeChunk(key, value []byte) (c chunk, err error) {
	body, ok := unseal(key, value)
	if !ok || len(key) != 8 || len(body) < 8 {
		return c, errDamagedOrder
	}
	c.after, c.to = int64(bigEndian.Uint64(body)), int64(bigEndian.Uint64(key))
	var streams []Stream
	for in, at := (binscan.Cursor{Rest: body[8:]}), c.after; len(in.Rest) > 0; {
		step, marked, first, more := in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Uvarint()
		if marked>>1 == uint64(len(streams)) && len(in.Rest) >= streamSize {
			streams = append(streams, streamOf(in.Take(uint64(streamSize))))
		}
		if in.Failed || marked>>1 >= uint64(len(streams)) {
			return c, errDamagedOrder
		}
		at += int64(step)
		c.spans = append(c.spans, span{at, first, first + more, streams[marked>>1], marked&1 != 0})
	}
	return c, nil
}

var errDamagedOrder = damaged("an entry of the order of commits is missing or fails its checksum")

// deletion is a stream's end in the order.
type deletion struct {
	at, after int64 // its time, and that of the one before, by which a lost one is noticed
	stream    Stream
}

func (d deletion) put(tx *bbolt.Tx) error {
	key := numberKey(uint64(d.at))
	return packed(tx, deletionsBucket).Put(key, seal(bigEndian.AppendUint64(d.stream.key(), uint64(d.after)), 0, key))
}

func decodeDeletion(key, value []byte) (deletion, error) {
	body, ok := unseal(key, value)
	if !ok || len(key) != 8 || len(body) != streamSize+8 {
		return deletion{}, errDamagedOrder
	}
	return deletion{int64(bigEndian.Uint64(key)), int64(bigEndian.Uint64(body[streamSize:])), streamOf(body)}, nil
}

// orderState is what is stored about the order as a whole. Times are in Unix nanoseconds.
type orderState struct {
	StoreID uuid.UUID
	// Salt is not 0 if the order was lost, and has to be made again from the records. It keeps old cursors from fitting.
	Salt uint64

	FiledTo      int64  // where the last chunk ends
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
