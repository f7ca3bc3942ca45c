package journal

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

// FuzzBlock seals what it is given, as a block's header and frame, and as its header and the records to compress.
func FuzzBlock(f *testing.F) {
	var w blockWriter
	w.add(row{Record{Seq: 4, Time: time.Unix(1, 2), Tag: 3, Private: true, Key: "key", Data: []byte("data")}, 1})
	w.add(row{Record{Seq: 7, Time: time.Unix(2, 2), Quiet: true}, 4})
	key, records := victim.rowKey(7), w.records
	block := w.finish(nil, key)
	f.Add(block[:blockPrefix], block[blockPrefix:len(block)-crcSize])
	f.Add(block[:blockPrefix], records)

	f.Fuzz(func(t *testing.T, header, rest []byte) {
		for _, frame := range [][]byte{rest, compressor.EncodeAll(rest, nil)} {
			rows, err := decodeValue(key, seal(slices.Concat(header, frame), 0, key))
			if err != nil || slices.ContainsFunc(rows, func(r row) bool { return r.Time.IsZero() }) {
				continue
			}
			var w blockWriter
			for _, r := range rows {
				w.add(r)
			}
			again, err := decodeBlock(key, w.finish(nil, key))
			if !slices.EqualFunc(again, rows, func(a, b row) bool { return a.prev == b.prev && sameRecord(a.Record, b.Record) }) {
				t.Fatalf("%+v came back as %+v (%v)", rows, again, err)
			}
		}
	})
}

// FuzzDecoders seals what it is given, since the checksums would keep all else away from the decoders.
func FuzzDecoders(f *testing.F) {
	r := Record{Seq: 7, Time: time.Unix(1, 2), Tag: 3, Private: true, Key: "key", Data: []byte("data")}
	for _, prev := range []uint64{6, 2} {
		e := entry(appendEntry(nil, victim, prev, r))
		f.Add(e.key(), e.row()[:len(e.row())-crcSize])
		f.Add([]byte(e[:entryPrefix-crcSize]), e.row())
	}
	head := encodeHead(Head{Stream: victim, Tip: 1}, digest{}.Snapshot())
	f.Add(victim.key(), head[:len(head)-crcSize])

	f.Fuzz(func(t *testing.T, key, body []byte) {
		value := seal(bytes.Clone(body), 0, key)
		keyOfRow(body)
		if r, err := decodeRow(key, value); err == nil && !r.Time.IsZero() {
			e := entry(appendEntry(nil, streamOf(key), r.prev, r.Record))
			if again, err := decodeRow(e.key(), e.row()); err != nil || again.prev != r.prev || !sameRecord(again.Record, r.Record) {
				t.Fatalf("%+v came back as %+v (%v)", r, again, err)
			}
		}
		if h, _, ok := decodeHead(key, value); ok {
			if again, _, _ := decodeHead(key, encodeHead(h, nil)); again != h {
				t.Fatalf("%+v came back as %+v", h, again)
			}
		}
		run := append(seal(bytes.Clone(key), 0, nil), body...)
		if first, rest, ok := cutEntry(run); ok && len(first)+len(rest) != len(run) {
			t.Fatalf("an entry of %d bytes and %d more are not the %d given", len(first), len(rest), len(run))
		}
	})
}
