// Package commits is the vocabulary of the feed of all commits: everything that happens to any stream of
// a store, in one order. The journal implements it. One session's live stream is in internal/feed instead.
//
// It guarantees that:
//   - an entry shows only once it is on disk, and its place in the order never changes;
//   - a follower that applies the entries ends up with the streams that the store has;
//   - a cursor gives everything after it, or an error. It never passes over a gap unasked.
//
// The feed keeps no text of its own, so the records of a stream that is deleted before they
// are read never show. The deletion does, even to a follower that has not seen the stream.
package commits

import (
	"context"
	"time"

	"github.com/google/uuid"
)

// AllKinds stands for every kind of stream.
const AllKinds byte = 0

// Feed is a store's commits. It is safe for concurrent use, and no follower holds up a commit.
type Feed interface {
	// Read visits the entries of a kind of stream that come after a cursor, until visit returns false or
	// none is left. It returns the cursor after the last one that it visited or passed over.
	// visit may run inside a read transaction, so it must be quick, and must not use the journal or the network.
	// After an error, read again from the old cursor.
	Read(ctx context.Context, after Cursor, kind byte, visit func(Entry) bool) (Cursor, error)
	// ReadPastDamage is Read for a follower that can do without a damaged stream. Where a commit's records cannot
	// be read, it tells damaged, and goes on with the next commit. Damage to the order itself is still an error.
	ReadPastDamage(ctx context.Context, after Cursor, kind byte, visit func(Entry) bool, damaged func(id uuid.UUID, cause error)) (Cursor, error)
	// Wait returns once there is a commit, of any kind, after the cursor.
	Wait(ctx context.Context, after Cursor) error
	// End returns the cursor after the latest commit.
	End() (Cursor, error)
	// Check returns the error with which Read would refuse a cursor.
	Check(Cursor) error
	// StoreID names the store. Its backups, and what is restored or salvaged from it, have the same.
	StoreID() uuid.UUID

	// SaveCursor stores a follower's cursor durably, in a commit of its own. The zero cursor removes the name.
	SaveCursor(name string, c Cursor) error
	// LoadCursor returns the zero cursor for a name that has none.
	LoadCursor(name string) (Cursor, error)
	// SaveNote and LoadNote are those two for a follower whose place is more than a cursor. They share the names.
	SaveNote(name string, note []byte) error
	LoadNote(name string) ([]byte, error)

	// ForgetDeletions drops the entries of deletions before a time, but for the
	// latest few. The store itself does that to those that are a month old.
	ForgetDeletions(ctx context.Context, before time.Time) error
	// Forgotten returns the time of the latest deletion that was dropped, or 0.
	Forgotten() int64
}

// Action is what a commit did to its stream.
type Action byte

// The actions.
const (
	Appended Action = iota
	Imported        // The commit made the stream, with all these records. A fork is an import.
	Deleted
)

// Entry is one record of a commit, or a deletion.
type Entry struct {
	Kind   byte
	ID     uuid.UUID
	Action Action
	Record Record // blank for a deletion
	At     int64  // the commit's time in Unix nanoseconds, which is later than that of any before it
	Era    uint64 // the run of a server that made the commit
	// Last ends a commit. One breaks off without it if its stream is deleted while it is being read.
	Last bool
}

// Record converts to and from the journal's. Its Data is read-only, and lasts for the visit.
type Record struct {
	Seq     uint64
	Time    time.Time
	Tag     uint8
	Private bool
	Quiet   bool
	Key     string
	Data    []byte
}
