// Package journal keeps append-only streams of records in one bbolt file.
//
// It guarantees that:
//   - an append is atomic, and on disk before it returns or any read or watcher sees it;
//   - a stream's sequence numbers start at 1, only rise, and are never reused;
//   - a record whose bytes changed on disk is an error, never wrong data.
//
// Appends are committed in groups to the right edge of one log, which is cheap
// for a B+tree, and are also held in memory. A background step files them under
// their streams and trims the log. Reads merge the filed rows and that tail.
package journal

import (
	"container/list"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.etcd.io/bbolt"
)

// Errors of a journal that is open. They come wrapped; test with [errors.Is].
var (
	ErrNotFound = errors.New("no such stream or record")
	ErrExists   = errors.New("the stream exists")
	ErrInvalid  = errors.New("the record cannot be stored")
	ErrBusy     = errors.New("the journal's queue stayed full")
	ErrFull     = errors.New("the store is full") // nothing was stored, and a later write may succeed
	ErrFailed   = errors.New("the journal stopped writing after a failed commit")
	ErrDamaged  = errors.New("the store is damaged")
	ErrReadOnly = errors.New("the journal is read-only")
	ErrClosed   = errors.New("the journal is closed")
)

// Kind sorts streams into families, each with its own fold, keys and listing.
type Kind byte

// Stream names a stream. It exists from its first append until it is deleted.
type Stream struct {
	Kind Kind
	ID   uuid.UUID
}

// Limits of one record.
const (
	MaxDataBytes = 64 << 20
	MaxKeyBytes  = 255
)

// Record is one entry of a stream.
type Record struct {
	Seq     uint64    // set by the journal
	Time    time.Time // set by the journal: one per append, and later than any before it
	Tag     uint8     // the owner's mark of what Data is
	Private bool      // never to be shown to a client
	Quiet   bool      // public, but no sign of activity
	Key     string    // if set, [Journal.Find] finds the record by it
	Data    []byte
}

// Head is where a stream stands.
type Head struct {
	Stream     Stream
	Tip        uint64    // the last record
	LastPublic uint64    // the last record that is not private
	Active     time.Time // when the stream began, or last got a record that is neither private nor quiet
	Summary    Summary   // nil if the stream's kind has no fold

	written    int64 // when the last record was stored, in Unix nanoseconds
	unfinished bool
}

// Summary is what a fold has made of a stream's records. It is immutable, so
// that readers can share it.
type Summary interface {
	// Next returns the summary after records, whose Data it must not keep.
	// An error refuses their append. The result must not depend on how records are grouped.
	Next(records []Record) (Summary, error)
	// Unfinished puts the stream in [Journal.Unfinished].
	Unfinished() bool
	// Snapshot encodes the summary. Equal summaries give equal bytes.
	Snapshot() []byte
}

// Fold decodes a snapshot, which it must not keep; an empty one gives the summary
// of no records. Snapshots are caches: after an error the records are folded again.
type Fold func(snapshot []byte) (Summary, error)

// Commit describes one group of appends.
type Commit struct {
	Records, Bytes int
	Took           time.Duration
}

// Options configure a journal. The zero value is safe.
type Options struct {
	Folds    map[Kind]Fold
	ReadOnly bool
	// MaxBytes is the size, in pages in use, at which [Journal.Room] reports [ErrFull]. 0 is no limit.
	MaxBytes int64
	// AfterSync is called when a commit is on disk and nobody has seen it yet.
	// It holds up all writing while it runs, and an error counts as a failed sync.
	AfterSync func(Commit) error
	Log       zerolog.Logger
}

// Journal is an open store. It is safe for concurrent use.
type Journal struct {
	db     *bbolt.DB
	lock   *os.File // the folder
	opts   Options
	tuning tuning

	admitMu  sync.RWMutex // held shared to send on requests, so that Close can close it
	closed   bool
	requests chan *request

	// writeMu is held from the start of a write transaction until memory agrees
	// with it. The fields under mu change only with both held, so either is
	// enough to read them.
	writeMu  sync.Mutex
	logEnd   uint64 // the key of the last piece of the log
	clock    int64  // the last Record.Time handed out
	floor    uint64 // see nextSeq
	keepRows bool   // while a backup reads them, also those of deleted streams

	mu         sync.RWMutex
	tails      map[Stream]*tail
	recent     map[Kind]*list.List // tails that were active since filing, newest first
	keys       map[recordKey]place // of unfiled records
	unfinished map[Stream]struct{}
	hidden     map[Stream]hiding // streams with rows but no head
	backlog    int               // bytes of unfiled rows
	failure    error             // set once, when writing stops for good

	backupTurn chan struct{} // holds a token while a backup is being built
	watchers   watchers
	filer      filer
	workers    sync.WaitGroup // the committer and the filer
}

// tuning holds the sizes that tests shrink.
type tuning struct {
	queueLength int // appends that can wait for the committer
	commitBytes int // a group takes no more appends past this
	fileAt      int // backlog at which filing starts
	stallAt     int // backlog at which appends wait for filing
	txBytes     int // work in one background transaction, which holds up commits
}

var defaultTuning = tuning{queueLength: 4096, commitBytes: 4 << 20, fileAt: 16 << 20, stallAt: 64 << 20, txBytes: 2 << 20}

// Stats are a journal's gauges.
type Stats struct {
	UsedBytes    int64 // pages in use
	FileBytes    int64 // pages in use or free
	BacklogBytes int64 // committed and not yet filed
}

// Stats measures the journal.
func (j *Journal) Stats() (stats Stats, err error) {
	j.mu.RLock()
	stats.BacklogBytes = int64(j.backlog)
	j.mu.RUnlock()
	err = j.view(func(tx *bbolt.Tx) error {
		stats.FileBytes = tx.Size()
		pages := j.db.Stats() // Its FreeAlloc is not set before the first commit.
		stats.UsedBytes = tx.Size() - int64(pages.FreePageN+pages.PendingPageN)*int64(j.db.Info().PageSize)
		return nil
	})
	return stats, err
}

// Room returns [ErrFull] if the store has reached [Options.MaxBytes]. Appends do
// not check it: callers refuse new work, and let work in progress finish.
func (j *Journal) Room() error {
	if j.opts.MaxBytes == 0 {
		return nil
	}
	stats, err := j.Stats()
	if err == nil && stats.UsedBytes >= j.opts.MaxBytes {
		return ErrFull
	}
	return err
}

// Err is nil while the journal takes writes, and otherwise says why it does not.
func (j *Journal) Err() error {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.failure
}

// HasFold reports whether the journal was opened with a fold for a kind. Whoever
// relies on one asks at its own start, before it has stored anything.
func (j *Journal) HasFold(kind Kind) bool { return j.opts.Folds[kind] != nil }
