package journal

import (
	"bytes"
	"sync"

	"go.etcd.io/bbolt"
)

const (
	// blockBytes is how much of the log goes into a block, and so what a read of one record may have to decompress.
	blockBytes = 32 << 10
	// blockNeighbours is how many records of any one size fit in a block. A long text is in several events in a row.
	blockNeighbours = 4
	// plainBytes is the size from which a record is stored as it is, so that a reader can use a part of it in place.
	plainBytes = 128 << 10
)

// parcel is one value for the rows bucket, a block or a plain row, and the keys of its records.
type parcel struct {
	key, value []byte
	keyed      []entry // its records that have a Key
}

// put stores the parcel and indexes its keys. Its bytes must last as long as the transaction.
func (p *parcel) put(tx *bbolt.Tx, rows *bbolt.Bucket) error {
	for _, e := range p.keyed {
		name, at := keyOf(e.key(), e.row())
		if err := tx.Bucket(keysBucket).Put(name.at(at.nanos), e.key()); err != nil {
			return err
		}
	}
	return rows.Put(p.key, p.value)
}

func putParcels(tx *bbolt.Tx, parcels []parcel) error {
	rows := packed(tx, rowsBucket)
	for i := range parcels {
		if err := parcels[i].put(tx, rows); err != nil {
			return err
		}
	}
	return nil
}

// packRun is [pack] for a run of entries.
func packRun(run []byte) []parcel { return pack(entriesOf(run)) }

// pack compresses one stream's entries, which the parcels may point into. It is slow, so no lock should be held.
func pack(entries []entry) (parcels []parcel) {
	p := packers.Get().(*packer)
	defer packers.Put(p)
	for len(entries) > 0 {
		n := p.gather(entries)
		if n > 0 {
			if block, ok := p.compress(entries[:n]); ok {
				parcels, entries = append(parcels, block), entries[n:]
				continue
			}
		}
		n = max(n, 1)
		for i, e := range entries[:n] {
			parcels = append(parcels, parcelOf(entries[i:i+1], e.row()))
		}
		entries = entries[n:]
	}
	return parcels
}

// packer has the buffers that packing needs.
type packer struct {
	block      blockWriter
	compressed []byte
}

var packers = sync.Pool{New: func() any { return new(packer) }}

// gather fills the block with the first n entries. One that is large or damaged goes
// in none, and neither does a broken link: damage has to stay in sight.
func (p *packer) gather(entries []entry) (n int) {
	size := 0
	for _, e := range entries {
		if size += len(e); len(e) >= plainBytes || size > max(blockBytes, blockNeighbours*len(e)) {
			break
		}
		r, err := decodeRow(e.key(), e.row())
		if err != nil || (n > 0 && r.prev != p.block.last.Seq) {
			break
		}
		p.block.add(r)
		n++
	}
	return n
}

// compress finishes the block, and reports whether it saves an eighth, without which it is not worth decompressing.
func (p *packer) compress(entries []entry) (block parcel, ok bool) {
	plain := 0
	for _, e := range entries {
		plain += len(e) - entryPrefix
	}
	p.compressed = p.block.finish(p.compressed[:0], entries[len(entries)-1].key())
	if len(p.compressed) > plain-plain/8 {
		return parcel{}, false
	}
	return parcelOf(entries, bytes.Clone(p.compressed)), true
}

func parcelOf(entries []entry, value []byte) parcel {
	p := parcel{key: entries[len(entries)-1].key(), value: value}
	for _, e := range entries {
		if key, _ := keyOfRow(e.row()); len(key) > 0 {
			p.keyed = append(p.keyed, e)
		}
	}
	return p
}
