package reader

import (
	"encoding/base64"
	"errors"
	"math"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/binscan"
	"github.com/turnlog/turnlog/journal"
)

// ErrCursor says that a cursor is not one that a page of the same list gave.
var ErrCursor = errors.New("the cursor is not from this list")

// cursorAt encodes the place at which the next page starts.
func cursorAt(order journal.Order, at journal.Place) string {
	return base64.RawURLEncoding.EncodeToString(append(appendNumbers(nil, uint64(order), uint64(at.Nanos), at.Seq), at.ID[:]...))
}

// CursorAfter is the cursor with which [Reader.Sessions] goes on after a page of [Reader.List] that ended with last.
func CursorAfter(last Overview) string {
	return cursorAt(journal.LatestFirst, journal.Place{Nanos: last.LastActiveAt.UnixNano() - 1, ID: uuid.Max})
}

// resume starts a listing at a cursor, if there is one.
func resume(l *journal.Listing, cursor string) error {
	if cursor == "" {
		return nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	d := decoder{binscan.Cursor{Rest: raw}}
	order, nanos, seq, id := d.Uvarint(), d.Uvarint(), d.Uvarint(), d.id()
	if err != nil || d.Failed || len(d.Rest) > 0 || order != uint64(l.Order) || nanos > math.MaxInt64 {
		return ErrCursor
	}
	l.From = journal.Place{Nanos: int64(nanos), ID: id, Seq: seq}
	return nil
}
