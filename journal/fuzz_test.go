package journal

import (
	"bytes"
	"testing"
	"time"
)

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
