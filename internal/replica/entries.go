package replica

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/binscan"
	"github.com/turnlog/turnlog/internal/commits"
)

// An entry's flags.
const (
	flagImported = 1 << iota
	flagDeleted
	flagLast
	flagPrivate
	flagQuiet
	flagsEnd
)

// batch gathers the entries of one object.
type batch struct {
	data      []byte
	at        int64 // of the last entry, from which the next one's is counted
	midCommit bool
}

// fill replaces the batch with the entries after a cursor, and stops once it has limit bytes. It splits
// only a commit that takes it past twice that. Of the commits after until it takes just the deletions.
func (b *batch) fill(ctx context.Context, feed commits.Feed, after commits.Cursor, until int64, limit int) (next commits.Cursor, full bool, err error) {
	if cap(b.data) > 3*limit { // Let go of what a large record took.
		b.data = nil
	}
	*b = batch{data: b.data[:0]}
	next, err = feed.Read(ctx, after, commits.AllKinds, func(e commits.Entry) bool {
		if e.At > until && e.Action != commits.Deleted {
			return true
		}
		b.add(&e)
		full = len(b.data) >= limit && e.Last || len(b.data) >= 2*limit
		return !full
	})
	b.midCommit = b.midCommit && full // At the feed's end, a commit without its last entry has broken off for good.
	return next, full, err
}

func flag(set bool, value byte) byte {
	if set {
		return value
	}
	return 0
}

func (b *batch) add(e *commits.Entry) {
	r := &e.Record
	data := append(b.data, flag(e.Action == commits.Imported, flagImported)|flag(e.Action == commits.Deleted, flagDeleted)|
		flag(e.Last, flagLast)|flag(r.Private, flagPrivate)|flag(r.Quiet, flagQuiet), e.Kind)
	data = binary.BigEndian.AppendUint64(append(data, e.ID[:]...), e.Era)
	data = binary.AppendVarint(data, e.At-b.at)
	if e.Action != commits.Deleted {
		data = binary.AppendVarint(binary.AppendUvarint(data, r.Seq), r.Time.UnixNano()-e.At)
		data = append(append(data, r.Tag, byte(len(r.Key))), r.Key...)
		data = append(binary.AppendUvarint(data, uint64(len(r.Data))), r.Data...)
	}
	b.data, b.at, b.midCommit = data, e.At, !e.Last
}

// decodeEntries returns entries whose Data lies in data.
func decodeEntries(data []byte) (entries []commits.Entry, ok bool) {
	in := binscan.Cursor{Rest: data}
	for at := int64(0); len(in.Rest) > 0; {
		flags := in.Byte()
		e := commits.Entry{Kind: in.Byte(), ID: uuid.UUID(in.Fixed(16)), Era: binary.BigEndian.Uint64(in.Fixed(8)), Last: flags&flagLast != 0}
		at += in.Varint()
		if e.At, e.Action = at, commits.Deleted; flags&flagDeleted == 0 {
			r := &e.Record
			r.Seq, r.Time = in.Uvarint(), time.Unix(0, at+in.Varint()).UTC()
			r.Tag, r.Private, r.Quiet = in.Byte(), flags&flagPrivate != 0, flags&flagQuiet != 0
			r.Key = string(in.Take(uint64(in.Byte())))
			r.Data = in.Take(in.Uvarint())
			if e.Action = commits.Appended; flags&flagImported != 0 {
				e.Action = commits.Imported
			}
		}
		if in.Failed || flags >= flagsEnd {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}
