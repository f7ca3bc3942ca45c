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
//
// A callback that panics fails the call that needed it, with an error that says
// so and names the line. It is never taken for damage, and never ends the process.
package journal

import (
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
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
	Summary    FoldState // nil if the stream's kind has no fold

	written    int64 // when the last record was stored, in Unix nanoseconds
	unfinished bool
	labels     labels
}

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
	store *store

	reader       reader
	committer    *committer
	largeAppends largeAppends
	filer        *filer
	purger       *purger
	scrubber     *scrubber
	backups      backups

	closeMu sync.Mutex     // held by Close, so that a second one waits for the first
	workers sync.WaitGroup // the committer and the background work
}

// store is what the parts of a journal share.
//
// Locks are taken in this order: largeAppends.mu, filer.roundMu, disk.writeMu, and memory.mu or order.mu.
type store struct {
	disk     *disk
	memory   *memory
	clock    *clock
	folds    *folds
	watchers *watchers
	order    *order

	closedCleanly bool // before it was opened
	backingUp     bool // Nothing that is deleted may be cleared away meanwhile. It is guarded by disk.writeMu.

	closing chan struct{} // closed when background work is to stop
	tuning  tuning
	log     zerolog.Logger

	// Tests shrink these.
	walkStep      int // how many places a walk reads at first
	keptDeletions int // see fewestDeletions
}

func (st *store) isClosing() bool {
	select {
	case <-st.closing:
		return true
	default:
		return false
	}
}

// rest pauses background work, unless the journal is closing.
func (st *store) rest(pause time.Duration) {
	select {
	case <-st.closing:
	case <-time.After(pause):
	}
}

// makeWay is rest for the sake of appends, and so does nothing if there was none in the last second.
func (st *store) makeWay(pause time.Duration) {
	if time.Since(time.Unix(0, st.memory.lastWrite())) < time.Second {
		st.rest(pause)
	}
}

// tuning holds the sizes that tests shrink.
type tuning struct {
	queueLength int // appends that can wait for the committer
	commitBytes int // a group takes no more appends past this
	largeBytes  int // an append or a row of this size is kept out of the way of small ones
	fileAt      int // backlog at which filing starts
	stallAt     int // backlog at which appends wait for filing; large ones wait at half of it
	txBytes     int // work in one background transaction, which holds up commits
}

var defaultTuning = tuning{queueLength: 4096, commitBytes: 4 << 20, largeBytes: 512 << 10, fileAt: 16 << 20, stallAt: 64 << 20, txBytes: 2 << 20}

// signal holds a token while some background work is wanted.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Stats are a journal's gauges.
type Stats struct {
	UsedBytes    int64 // pages in use
	FileBytes    int64 // pages in use or free
	BacklogBytes int64 // committed and not yet filed

	Damaged int64 // streams, pages and entries that the scrub has found damaged, up to 1,000
	Scrubs  int64 // passes over the whole store that it has finished since Open

	ClosedCleanly bool // The last write before Open was that of [Journal.Close].
}

// Stats measures the journal. An error leaves only the sizes of the file unknown.
func (j *Journal) Stats() (stats Stats, err error) {
	stats.BacklogBytes = int64(j.store.memory.backlogBytes())
	stats.ClosedCleanly = j.store.closedCleanly
	stats.Damaged, stats.Scrubs = j.scrubber.counts()
	stats.UsedBytes, stats.FileBytes, err = j.store.disk.size()
	return stats, err
}

// Room returns [ErrFull] if the store has reached [Options.MaxBytes]. Appends do
// not check it: callers refuse new work, and let work in progress finish.
func (j *Journal) Room() error { return j.store.disk.room() }

// Err is nil while the journal takes writes, and otherwise says why it does not.
func (j *Journal) Err() error { return j.store.disk.err() }

// HasFold reports whether the journal was opened with a fold for a kind. Whoever
// relies on one asks at its own start, before it has stored anything.
func (j *Journal) HasFold(kind Kind) bool { return j.store.folds.has(kind) }
