package journal

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
)

var photo = Record{Data: bytes.Repeat([]byte("i"), 700<<10)}

func TestSmallAppendWaitsForOneLargeOneAtMost(t *testing.T) {
	const images = 6
	var commits []Commit
	held, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held); <-release })
	opts := testOptions
	opts.AfterSync = func(c Commit) error { hold(); commits = append(commits, c); return nil }
	j := openNew(t, opts, defaultTuning)

	var writers errgroup.Group
	write := func(n int, r Record) {
		writers.Go(func() error { _, err := j.Append(t.Context(), stream(n), r); return err })
	}
	write(0, text("holds the committer"))
	<-held
	for n := range images {
		write(1+n, photo)
	}
	eventually(t, "an image is queued", func() bool { return len(j.committer.requests) >= 1 })
	write(0, text("comes after the images"))
	eventually(t, "the small append is queued", func() bool { return len(j.committer.requests) >= 2 })
	close(release)
	must(t, writers.Wait())

	var large []bool
	for _, c := range commits {
		large = append(large, c.Bytes > len(photo.Data))
	}
	if want := append([]bool{false, false}, slices.Repeat([]bool{true}, images)...); !slices.Equal(large, want) {
		t.Fatalf("the commits were %+v; want the two small ones, and then each image alone", commits)
	}
}

func TestLargeAppendsNeverFillTheBacklog(t *testing.T) {
	tuning := defaultTuning
	tuning.fileAt, tuning.stallAt = 1<<30, 4<<20
	j := openNew(t, testOptions, tuning)
	for n := range 12 {
		put(t, j, stream(n), photo)
		if backlog := j.store.memory.backlogBytes(); backlog >= tuning.stallAt {
			t.Fatalf("after %d images the backlog is %d, at which small appends stall", n+1, backlog)
		}
	}
}

// bbolt writes a large row again when a small one joins its leaf.
func TestFilingBesideLargeRowsStaysInSmallSteps(t *testing.T) {
	const streams = 24
	j := openNew(t, testOptions, defaultTuning)
	for n := range streams {
		put(t, j, stream(n), text("before"), photo)
	}
	must(t, j.filer.fileAndPurge())
	for n := range streams {
		put(t, j, stream(n), text("after"))
	}

	j.filer.roundMu.Lock()
	defer j.filer.roundMu.Unlock()
	written := func() int { stats := j.store.disk.db.Stats(); return int(stats.TxStats.GetPageAlloc()) }
	for batches, _ := j.filer.batches(); len(batches) > 0; {
		before := written()
		done, _, err := j.filer.fileSome(batches)
		must(t, err)
		if got := written() - before; got > defaultTuning.txBytes+len(photo.Data) {
			t.Fatalf("one transaction wrote %d bytes to file %d small records", got, done)
		}
		batches = batches[done:]
	}
}
