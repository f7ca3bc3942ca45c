package journal

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

// upgraded is a later version of digest. Its snapshots are longer, and it finds every stream unfinished.
type upgraded struct {
	digest
	*upgrade
}

// upgrade watches the work of its fold.
type upgrade struct {
	folded  atomic.Int64 // records
	onFold  func()
	log     logBuffer
	options Options
}

func (u upgraded) Next(records []Record) (FoldState, error) {
	u.onFold()
	u.folded.Add(int64(len(records)))
	next, err := u.digest.Next(records)
	u.digest, _ = next.(digest)
	return u, err
}

func (u upgraded) Unfinished() bool { return true }
func (u upgraded) Snapshot() []byte { return append([]byte("v2"), u.digest.Snapshot()...) }

func newUpgrade() *upgrade {
	u := &upgrade{onFold: func() {}}
	u.options = Options{Log: zerolog.New(&u.log), Folds: map[Kind]Fold{folded: func(snapshot []byte) (FoldState, error) {
		rest, current := bytes.CutPrefix(snapshot, []byte("v2"))
		if len(snapshot) > 0 && !current {
			return nil, errors.New("another version")
		}
		state, err := foldDigest(rest)
		return upgraded{state.(digest), u}, err
	}}}
	return u
}

func (u *upgrade) awaitRebuild(t *testing.T) {
	t.Helper()
	eventually(t, "the caches are rebuilt", func() bool { return u.log.count("rebuilt the caches") == 1 })
}

// wantCheapList checks that every stream is listed, as unfinished too, and that no record is folded for that.
func (u *upgrade) wantCheapList(t *testing.T, j *Journal, streams int) {
	t.Helper()
	before := u.folded.Load()
	recent, _, err := j.Recent(folded, 0, 1000)
	must(t, err)
	unfinished, err := j.Unfinished(folded)
	must(t, err)
	if again := u.folded.Load() - before; len(recent) != streams || len(unfinished) != streams || again != 0 {
		t.Fatalf("of %d streams, %d are listed and %d unfinished, and %d records were folded", streams, len(recent), len(unfinished), again)
	}
}

const oldStreams = 2*rebuildStep + 10

// oldStore returns the folder of a closed store of oldStreams streams, with two records each.
func oldStore(t *testing.T, opts Options) string {
	t.Helper()
	j := openAt(t, t.TempDir(), opts, defaultTuning)
	put(t, j, stream(0), text("the"), text("oldest"))
	var writers errgroup.Group
	for n := 1; n < oldStreams; n++ {
		writers.Go(func() error { _, err := j.Append(t.Context(), stream(n), text("a"), text("%d", n)); return err })
	}
	must(t, errors.Join(writers.Wait(), j.Close()))
	return folderOf(j)
}

func TestCachesAreRebuiltOnceInTheBackground(t *testing.T) {
	for name, earlier := range map[string]Options{"an older fold": testOptions, "no fold": {}} {
		t.Run(name, func(t *testing.T) {
			dir, u := oldStore(t, earlier), newUpgrade()
			j := openAt(t, dir, u.options, lazy)
			u.awaitRebuild(t) // which no read has asked for
			u.wantCheapList(t, j, oldStreams)
			must(t, j.Close())

			j = openAt(t, dir, u.options, lazy)
			u.wantCheapList(t, j, oldStreams)
			must(t, j.Close())
			if got := u.folded.Load(); got != 2*oldStreams {
				t.Errorf("%d records were folded, of %d", got, 2*oldStreams)
			}
			must(t, Verify(dir, u.options))
		})
	}
}

func TestRebuildYieldsToWritesAndDeletes(t *testing.T) {
	dir, u := oldStore(t, testOptions), newUpgrade()
	var folds atomic.Int32
	held, release := make(chan struct{}), make(chan struct{})
	u.onFold = func() {
		if folds.Add(1) == 2*rebuildStep { // All but the last record of its first step are folded, and nothing is stored.
			close(held)
			<-release
		}
	}
	j := openAt(t, dir, u.options, lazy)
	<-held
	latest, _, err := j.Recent(folded, 0, 3)
	must(t, err)
	put(t, j, latest[0].Stream, text("filed"))
	must(t, j.Delete(latest[1].Stream))
	must(t, j.filer.fileAndPurge())
	put(t, j, latest[2].Stream, text("logged"))
	close(release)

	u.awaitRebuild(t)
	u.wantCheapList(t, j, oldStreams-1)
	if head, err := j.Head(latest[0].Stream); err != nil || head.Tip != 3 {
		t.Errorf("the rebuild took a stream back to %d (%v)", head.Tip, err)
	}
	must(t, errors.Join(j.Close(), Verify(dir, u.options)))
}

func TestReadOfAStaleSnapshotStartsTheRebuild(t *testing.T) {
	dir, u := oldStore(t, testOptions), newUpgrade()
	j := openAt(t, dir, u.options, lazy)
	u.awaitRebuild(t)
	must(t, j.Close())
	older := openAt(t, dir, Options{}, lazy) // It writes to one stream, and leaves the oldest alone.
	put(t, older, stream(5), text("without the fold"))
	must(t, older.Close())

	u = newUpgrade()
	j = openAt(t, dir, u.options, lazy)
	_, err := j.Head(stream(5))
	must(t, err)
	u.awaitRebuild(t)
	u.wantCheapList(t, j, oldStreams)
}
