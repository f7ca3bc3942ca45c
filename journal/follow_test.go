package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

func wholeFeed(t *testing.T, j *Journal, after commits.Cursor) ([]commits.Entry, commits.Cursor) {
	t.Helper()
	entries, next, err := readFeed(j, after, 0)
	must(t, err)
	return entries, next
}

func closedFile(t *testing.T, j *Journal) []byte {
	t.Helper()
	must(t, j.Close())
	content, err := os.ReadFile(filepath.Join(folderOf(j), FileName))
	must(t, err)
	return content
}

func TestCursorOfALostTailIsRefused(t *testing.T) {
	for name, copyOf := range map[string]func(failer, *Journal) []byte{"a backup": backupOf, "a snapshot of the disk": image} {
		t.Run(name, func(t *testing.T) {
			j := openNew(t, testOptions, lazy)
			put(t, j, stream(1), text("first"))
			put(t, j, stream(2), text("deleted after the copy"))
			put(t, j, stream(1), text("last"))
			_, early := wholeFeed(t, j, commits.Cursor{})
			must(t, j.Commits().SaveCursor("search", early))
			copied := copyOf(t, j)

			must(t, j.Delete(stream(2)))
			_, late := wholeFeed(t, j, early)
			_, passedOver, err := readFeed(j, commits.Cursor{}, 2) // Its place is in the copy, but it has missed a stream of that.
			must(t, err)

			restored := openAt(t, writeStore(t, t.TempDir(), copied), testOptions, lazy)
			for range 2 { // The second time, the copy has come further than the original.
				wantErr(t, restored.Commits().Check(late), commits.ErrDiverged)
				wantErr(t, restored.Commits().Check(passedOver), commits.ErrDiverged)
				put(t, restored, stream(3), text("new"))
			}
			saved, err := restored.Commits().LoadCursor("search")
			must(t, err)
			entries, next := wholeFeed(t, restored, saved)
			if len(entries) != 2 || saved != early || restored.Commits().StoreID() != j.Commits().StoreID() {
				t.Fatalf("the copy has %d entries after the saved cursor, or another cursor or id", len(entries))
			}
			wantErr(t, j.Commits().Check(next), commits.ErrDiverged)
			wantErr(t, openNew(t, testOptions, lazy).Commits().Check(early), commits.ErrOtherStore)
		})
	}
}

func TestSalvageRefusesEveryCursorAndOrdersWhatIsLeft(t *testing.T) {
	sp := newSpecimen(t)
	dir := writeStore(t, t.TempDir(), sp.closed)
	j := openAt(t, dir, testOptions, lazy)
	before, end := wholeFeed(t, j, commits.Cursor{})
	must(t, j.Commits().SaveCursor("search", end))
	id := j.Commits().StoreID()

	j = openAt(t, writeStore(t, dir, flipAt(t, closedFile(t, j), "filed-3-7 ", 2)), testOptions, lazy)
	_, _, err := readFeed(j, commits.Cursor{}, 0)
	wantMessage(t, err, ErrDamaged, victim.String())
	must(t, errors.Join(j.Close(), Compact(t.Context(), dir, testOptions, CompactOptions{Salvage: func(error) {}})))

	j = openAt(t, dir, testOptions, lazy)
	saved, err := j.Commits().LoadCursor("search")
	must(t, err)
	wantErr(t, j.Commits().Check(saved), commits.ErrDiverged)
	after, _ := wholeFeed(t, j, commits.Cursor{})
	sameEntries(t, after, slices.DeleteFunc(before, func(e commits.Entry) bool { return streamIn(e) == victim }))
	if j.Commits().StoreID() != id {
		t.Error("the store has another id")
	}
}

// A store of format 1 has no order. Its fixture is followed in the tests of the commands.
func TestStoreWithoutAnOrderGetsOneFromItsRecords(t *testing.T) {
	sp := newSpecimen(t)
	want, _ := wholeFeed(t, openAt(t, writeStore(t, t.TempDir(), sp.killed), testOptions, lazy), commits.Cursor{})
	for name, lost := range map[string][][]byte{"none": orderBuckets, "one that a kill cut off": {lineageBucket}} {
		t.Run(name, func(t *testing.T) {
			content := edit(t, sp.killed, func(tx *bbolt.Tx) (err error) {
				for _, bucket := range lost {
					err = errors.Join(err, tx.DeleteBucket(bucket))
				}
				return err
			})
			dir := writeStore(t, t.TempDir(), content)
			j := openAt(t, dir, Options{Folds: testOptions.Folds, ReadOnly: true}, lazy)
			first, cursor, err := readFeed(j, commits.Cursor{}, 30)
			if must(t, err); !bytes.Equal(closedFile(t, j), content) {
				t.Fatal("a read-only journal has changed the file")
			}
			j = openAt(t, writeStore(t, t.TempDir(), image(t, openAt(t, dir, testOptions, lazy))), testOptions, lazy)
			rest, _ := wholeFeed(t, j, cursor)
			sameEntries(t, append(first, rest...), want)
			must(t, errors.Join(j.Close(), Verify(folderOf(j), testOptions)))
		})
	}
}

func TestLostPartOfTheOrderIsDamageAndNoGap(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	for n := range 3 {
		put(t, j, stream(n), text("kept"))
		put(t, j, stream(10+n), text("deleted"))
		must(t, errors.Join(j.filer.fileAndPurge(), j.Delete(stream(10+n))))
	}
	whole := closedFile(t, j)
	for _, bucket := range [][]byte{commitsBucket, deletionsBucket} {
		for n := range 3 {
			dir := writeStore(t, t.TempDir(), edit(t, whole, func(tx *bbolt.Tx) error {
				c := tx.Bucket(bucket).Cursor()
				c.First()
				for range n {
					c.Next()
				}
				return c.Delete()
			}))
			wantMessage(t, Verify(dir, testOptions), ErrDamaged, "order of commits")
			j := openAt(t, dir, testOptions, lazy)
			_, _, err := readFeed(j, commits.Cursor{}, 0)
			wantErr(t, err, ErrDamaged)
			if must(t, j.Close()); wholeStreams(t, dir) != 3 {
				t.Fatal("a salvage of the order has cost a stream")
			}
		}
	}
}

func TestFollowerBesideWritersMissesNothing(t *testing.T) {
	j := openNew(t, testOptions, eager)
	const writers, appends = 8, 40
	var writing sync.WaitGroup
	defer writing.Wait()
	for n := range writers {
		writing.Go(func() {
			for i := range appends {
				_, err := j.Append(t.Context(), stream(n), text("one"), text("two"))
				if doomed := stream(100 + n*appends + i); err == nil && i%10 == 0 {
					_, err = j.Append(t.Context(), doomed, text("doomed"))
					err = errors.Join(err, j.Delete(doomed), j.store.order.sweep())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	var cursor commits.Cursor
	tips := map[Stream]uint64{}
	for records, deletions := 0, 0; records < 2*writers*appends || deletions < writers*appends/10; {
		must(t, j.Commits().Wait(t.Context(), cursor))
		entries, next, err := readFeed(j, cursor, 7)
		must(t, err)
		for _, e := range entries {
			if e.Action == commits.Deleted {
				deletions++
			} else if tips[streamIn(e)]++; e.Record.Seq != tips[streamIn(e)] {
				t.Fatalf("record %d of %s came in place of %d", e.Record.Seq, streamIn(e), tips[streamIn(e)])
			} else if string(e.Record.Data) != "doomed" {
				records++
			}
		}
		cursor = next
	}
}

func TestWaitEndsWithItsContextOrTheJournal(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	end, err := j.Commits().End()
	must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantErr(t, j.Commits().Wait(ended, end), context.Canceled)
	waited := make(chan error)
	go func() { waited <- j.Commits().Wait(t.Context(), end) }()
	must(t, j.Close())
	wantErr(t, <-waited, ErrClosed)
}

func TestOrderDoesNotGrowAsStreamsAreDeleted(t *testing.T) {
	j := openNew(t, testOptions, defaultTuning)
	const streams, appends = 2 * stretchLength, 8
	inParallel := func(do func(s Stream) error) {
		var all sync.WaitGroup
		for n := range streams {
			all.Go(func() {
				if err := do(stream(n)); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	}
	orderBytes := func() (size int) {
		must(t, j.store.disk.view(func(tx *bbolt.Tx) error {
			return tx.Bucket(commitsBucket).ForEach(func(key, value []byte) error { size += len(key) + len(value); return nil })
		}))
		return size
	}
	for range appends {
		inParallel(func(s Stream) error { _, err := j.Append(t.Context(), s, text("x")); return err })
	}
	unfiled, _ := wholeFeed(t, j, commits.Cursor{})
	must(t, j.filer.fileAndPurge())
	filed, cursor := wholeFeed(t, j, commits.Cursor{})
	sameEntries(t, filed, unfiled)
	full := orderBytes()
	if len(filed) != streams*appends || full > 26*len(filed) {
		t.Fatalf("%d appends take %d bytes", len(filed), full)
	}

	inParallel(j.Delete)
	eventually(t, "the order is swept", func() bool { return orderBytes() <= full*leastDeadWeight/(streams*appends) })
	if deletions, _ := wholeFeed(t, j, cursor); len(deletions) != streams {
		t.Fatalf("%d of %d deletions are in the feed", len(deletions), streams)
	}
}

func FuzzOrder(f *testing.F) {
	f.Add(append(numberKey(1), append([]byte{1, 0, 1, 0}, victim.key()...)...), commits.Cursor{At: 1, Known: 1}.String())
	f.Fuzz(func(t *testing.T, body []byte, cursor string) {
		key := numberKey(9)
		if c, err := decodeChunk(key, seal(body, 0, key)); err == nil && len(c.spans) > len(body)/4 {
			t.Fatalf("%d bytes gave %d spans", len(body), len(c.spans))
		}
		if c, err := commits.Parse(cursor); err == nil {
			if again, err := commits.Parse(c.String()); err != nil || again != c {
				t.Fatalf("%+v came back as %+v (%v)", c, again, err)
			}
		}
	})
}
