package journal

import (
	"bytes"

	"go.etcd.io/bbolt"
)

// topUpBytes is the stored size below which a stream's last block takes in the next records. bbolt leaves
// two values in a leaf that grows at its end, so smaller ones would leave their pages half empty.
const topUpBytes = 3 << 10

// batch is what one round files of a stream: its tail as it stood when the round began.
type batch struct {
	tail    *tail
	head    Head
	filed   uint64 // the record before entries
	entries []entry

	// Set before its first transaction.
	parcels  []parcel
	from     []byte // the key of the first value that they replace
	snapshot []byte

	stored int // parcels that are in the rows bucket
}

// isCurrent is false once the stream has been deleted.
func (b *batch) isCurrent(m *memory) bool { return m.tails[b.head.Stream] == b.tail }

// pack makes the batch's parcels. One that replaces filed records is the only one, so it is stored with the head or not at all.
func (b *batch) pack(d *disk) {
	if earlier := b.toTopUp(d); earlier != nil {
		if both := pack(append(earlier, b.entries...)); len(both) == 1 {
			b.parcels, b.from = []parcel{parcelOf(b.entries, both[0].value)}, b.head.Stream.rowKey(b.filed)
			return
		}
	}
	b.parcels, b.from = pack(b.entries), b.entries[0].key()
}

// toTopUp returns the records of the stream's last block, if that is small and whole and has room for the batch.
func (b *batch) toTopUp(d *disk) (earlier []entry) {
	s, room := b.head.Stream, blockBytes
	for _, e := range b.entries {
		if room -= len(e); room < 0 {
			return nil
		}
	}
	if b.filed == 0 || b.tail.damage != nil {
		return nil
	}
	var rows []row
	var size int
	err := d.view(func(tx *bbolt.Tx) (err error) {
		key := s.rowKey(b.filed)
		if value := tx.Bucket(rowsBucket).Get(key); isBlock(value) && len(value) < topUpBytes && logSizeOfBlock(value) <= room {
			size = logSizeOfBlock(value)
			rows, err = decodeBlock(key, value)
		}
		return err
	})
	if err != nil || rows == nil { // Damage is for reads to report.
		return nil
	}
	run := make([]byte, 0, size)
	for _, r := range rows {
		run = appendEntry(run, s, r.prev, r.Record)
	}
	return entriesOf(run)
}

func (p *parcel) cost() int { return len(p.key) + len(p.value) + keyCost*len(p.keyed) }

func (b *batch) headCost() int { return streamCost * (1 + b.head.labels.count()) }

// put stores the batch's next parcel. With the first, it removes the block that was topped up,
// and what a round that was cut off has left of the same records, whose blocks may end elsewhere.
func (b *batch) put(tx *bbolt.Tx, rows *bbolt.Bucket, p *parcel) error {
	if b.stored == 0 {
		var left [][]byte
		c, last := rows.Cursor(), b.entries[len(b.entries)-1].key()
		for key, _ := c.Seek(b.from); key != nil && bytes.Compare(key, last) <= 0; key, _ = c.Next() {
			left = append(left, key)
		}
		if err := deleteAll(rows, left); err != nil {
			return err
		}
	}
	b.stored++
	return p.put(tx, rows)
}

// putHead leaves a damaged stream without a head, so that reads go to its rows and meet the damage.
func (b *batch) putHead(tx *bbolt.Tx) error {
	if b.tail.damage != nil {
		return dropHead(tx, b.head.Stream)
	}
	return putHead(tx, b.head, b.snapshot)
}
