package journal

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

func TestSweepThatMeetsABackupAddsNoCommits(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	transactions := func() (n int) {
		must(t, j.store.disk.view(func(tx *bbolt.Tx) error { n = tx.ID(); return nil }))
		return n
	}
	put(t, j, victim, make([]Record, leastDeadWeight)...)
	j.backups.setBackingUp(true)
	defer j.backups.setBackingUp(false)
	must(t, j.Delete(victim))

	const appends = 100
	before := transactions()
	for range appends {
		put(t, j, stream(100), text("x"))
		j.store.order.sweepDue.raise() // as any write to the order does
	}
	if extra := transactions() - before - appends; extra > 10 { // The delete brings a round of filing.
		t.Fatalf("%d appends came with %d other commits", appends, extra)
	}
}

func TestUpgradeThatRunsOutOfRoomLeavesFormat1(t *testing.T) {
	j := openNew(t, testOptions, defaultTuning)
	var writers sync.WaitGroup
	for n := range 500 {
		writers.Go(func() {
			for range 20 {
				if _, err := j.Append(t.Context(), Stream{plain, stream(n).ID}, text("x")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for n := range 6 {
		put(t, j, stream(n), Record{Tag: tagOpen})
	}
	want, _ := wholeFeed(t, j, commits.Cursor{})

	// A copy has no free pages, and one of an order that is lost has no spans.
	dir := writeStore(t, t.TempDir(), edit(t, closedFile(t, j), func(tx *bbolt.Tx) error { return tx.DeleteBucket(lineageBucket) }))
	must(t, Compact(t.Context(), dir, testOptions, CompactOptions{}))
	stored := func() []byte {
		content, err := os.ReadFile(filepath.Join(dir, FileName))
		must(t, err)
		return content
	}
	var used int64
	old := asFormat1(t, stored())
	edit(t, old, func(tx *bbolt.Tx) error { used = tx.Size(); return nil })
	writeStore(t, dir, old[:used])

	inSteps := defaultTuning
	inSteps.txBytes = 4 << 10
	lift := limitFiles(t, uint64(used))
	_, err := open(dir, testOptions, inSteps)
	lift()
	wantErr(t, err, ErrFull)
	edit(t, stored(), func(tx *bbolt.Tx) error {
		if tx.Bucket(commitsBucket) == nil || !isFormat1(tx) {
			return errors.New("want a part of the order, in a store of format 1")
		}
		return nil
	})
	must(t, Verify(dir, testOptions))

	j = openAt(t, dir, testOptions, inSteps)
	got, _ := wholeFeed(t, j, commits.Cursor{})
	sameEntries(t, got, want)
	if format := formatOf(t, image(t, j)); format != formatVersion {
		t.Errorf("the store has an order, and the format %d", format)
	}
	must(t, errors.Join(j.Close(), Verify(dir, testOptions)))
}
