package replica

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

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
	in := input{rest: data}
	for at := int64(0); len(in.rest) > 0; {
		flags := in.byte()
		e := commits.Entry{Kind: in.byte(), ID: uuid.UUID(in.fixed(16)), Era: binary.BigEndian.Uint64(in.fixed(8)), Last: flags&flagLast != 0}
		at += number(&in, binary.Varint)
		if e.At, e.Action = at, commits.Deleted; flags&flagDeleted == 0 {
			r := &e.Record
			r.Seq, r.Time = number(&in, binary.Uvarint), time.Unix(0, at+number(&in, binary.Varint)).UTC()
			r.Tag, r.Private, r.Quiet = in.byte(), flags&flagPrivate != 0, flags&flagQuiet != 0
			r.Key = string(in.take(uint64(in.byte())))
			r.Data = in.take(number(&in, binary.Uvarint))
			if e.Action = commits.Appended; flags&flagImported != 0 {
				e.Action = commits.Imported
			}
		}
		if in.failed || flags >= flagsEnd {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}

// input is bytes being read. Past their end it gives zeros, and notes that it has failed.
type input struct {
	rest   []byte
	failed bool
}

func (in *input) take(n uint64) (taken []byte) {
	if n > uint64(len(in.rest)) {
		in.rest, in.failed = nil, true
		return nil
	}
	taken, in.rest = in.rest[:n:n], in.rest[n:]
	return taken
}

func (in *input) fixed(n uint64) []byte {
	if taken := in.take(n); taken != nil {
		return taken
	}
	return make([]byte, n)
}

func (in *input) byte() byte { return in.fixed(1)[0] }

func number[N any](in *input, decode func([]byte) (N, int)) N {
	n, size := decode(in.rest)
	if size <= 0 {
		in.rest, in.failed = nil, true
		return n
	}
	in.rest = in.rest[size:]
	return n
}
