// Package search finds text in sessions. docs/search.md describes it.
//
// Its index is a cache, made of bleve's segments by following the feed of commits. It guarantees that:
//   - the index only proposes: each hit is read from the journal and checked there, so none is deleted, set aside or another owner's;
//   - what an owner finds, and in what order, depends on that owner's sessions alone;
//   - damage in the journal costs only the session that it is in;
//   - no commit waits for it, and neither does [Open];
//   - an index that is missing, damaged or not of this store is built again.
package search

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/sleep"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

// Options configure an [Index].
type Options struct {
	Dir      string // the store's folder
	ReadOnly bool   // Nothing is written there. What the saved index lacks is indexed in memory, as far as that goes.
	Log      zerolog.Logger

	tuning tuning // Tests shrink it.
}

type tuning struct {
	gather      time.Duration // how long commits are left to add up to a batch
	batchBytes  int           // of text
	fileEvery   time.Duration // or sooner, at so many segments or bytes in memory:
	fileAtCount int
	fileAtBytes int64
	// With this much in memory, as when the disk is full, indexing waits.
	maxUnfiledCount int
	maxUnfiledBytes int64
	maxFileBytes    int64
	spareBytes      int64 // of the disk are left to the journal
	// purgeRate is the bytes a second that deletions may cause to be written again, for each file. A larger file so waits longer.
	purgeRate int64
	closeTime time.Duration // for filing at a stop
}

var defaultTuning = tuning{
	gather: 500 * time.Millisecond, batchBytes: 512 << 10,
	fileEvery: 20 * time.Second, fileAtCount: 40, fileAtBytes: 6 << 20,
	maxUnfiledCount: 1000, maxUnfiledBytes: 24 << 20, maxFileBytes: 64 << 20, spareBytes: 64 << 20,
	purgeRate: 128 << 10, closeTime: 100 * time.Millisecond,
}

// Index is the search of one store. It is safe for concurrent use.
type Index struct {
	Options
	journal *journal.Journal
	reader  *reader.Reader
	feed    commits.Feed
	folder  folder

	contents shared
	grown    chan struct{} // The follower tells the keeper of each batch,
	filed    chan struct{} // the keeper tells it of room in memory,
	damage   chan error    // and a search tells of what it ran into.

	stop context.CancelFunc
	done chan struct{}
}

// Open starts to load or build the index in the background. The journal must stay open until [Index.Close] returns.
func Open(j *journal.Journal, opts Options) *Index {
	if opts.tuning == (tuning{}) {
		opts.tuning = defaultTuning
	}
	ctx, stop := context.WithCancel(context.Background())
	x := &Index{
		Options: opts, journal: j, reader: reader.New(j), feed: j.Commits(), folder: folderOf(opts.Dir),
		grown: make(chan struct{}, 1), filed: make(chan struct{}, 1), damage: make(chan error, 1),
		stop: stop, done: make(chan struct{}),
	}
	go x.run(ctx)
	return x
}

// Close stops the indexing. What is not saved in a moment is read from the journal again at the next start.
func (x *Index) Close() {
	x.stop()
	<-x.done
}

// run starts from the saved index, and from nothing each time that the index turns out to be of no use.
func (x *Index) run(ctx context.Context) {
	defer close(x.done)
	err := guarded(func() error {
		saved, err := x.folder.load(ctx, x.feed)
		if err == nil {
			err = saved.gaps.checkUnrepaired(x.journal)
		}
		x.contents.replace(saved)
		return err
	})
	if err == nil {
		err = x.maintain(ctx)
	}
	for pause := time.Duration(0); ; pause = min(2*pause+time.Second, time.Hour) { // A cause that stays must not keep a core busy.
		x.contents.replace(contents{})
		if ctx.Err() != nil {
			return
		}
		x.Log.Warn().Err(err).Msg("building the search index again")
		if !x.ReadOnly {
			_ = x.folder.removeAllBut() // The keeper tries again, and reports it.
		}
		if err = sleep.For(ctx, pause); err == nil {
			err = x.maintain(ctx)
		}
	}
}

// maintain keeps the contents in step with the feed, until ctx ends or they have to be dropped.
func (x *Index) maintain(ctx context.Context) error {
	select {
	case earlier := <-x.damage:
		x.Log.Debug().Err(earlier).Msg("a search ran into the index that has been dropped")
	default:
	}
	k := newKeeper(x)
	work, working := errgroup.WithContext(ctx)
	work.Go(func() error { return guarded(func() error { return x.follow(working) }) })
	work.Go(func() error { return guarded(func() error { return k.keep(working) }) })
	err := work.Wait()
	if errors.Is(err, context.Canceled) && !x.ReadOnly {
		ctx, cancel := context.WithTimeout(context.Background(), x.tuning.closeTime)
		defer cancel()
		_ = guarded(func() error { return k.file(ctx) })
	}
	return err
}

// isFatal reports whether an error calls for a new index. Any other may pass.
func isFatal(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, commits.ErrOtherStore) || errors.Is(err, commits.ErrDiverged) || errors.Is(err, commits.ErrExpired)
}

func signal[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}

// trouble logs when something begins to fail, and not each time that it is tried again.
type trouble struct {
	log     zerolog.Logger
	message string
	failing bool
}

func (t *trouble) note(err error) {
	if err != nil && !t.failing {
		t.log.Warn().Err(err).Msg(t.message)
	}
	t.failing = err != nil
}
