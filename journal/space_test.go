package journal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"
)

// fill gives a stream n filed records of 600 bytes, which are plain rows that start with "secret".
func fill(t *testing.T, j *Journal, s Stream, n int) {
	t.Helper()
	var records []Record
	for data := range slices.Chunk(noise(600*n), 600) {
		copy(data, "secret")
		records = append(records, Record{Data: data})
	}
	put(t, j, s, records...)
	must(t, j.filer.fileAndPurge())
}

func rowCount(t *testing.T, j *Journal) (n int) {
	t.Helper()
	must(t, j.store.disk.view(func(tx *bbolt.Tx) error { n = tx.Bucket(rowsBucket).Stats().KeyN; return nil }))
	return n
}

func TestDeleteGoesInStepsAndSurvivesAKill(t *testing.T) {
	j := openNew(t, testOptions, eager)
	fill(t, j, stream(1), 500)
	j.filer.roundMu.Lock() // The test takes the filer's place.
	must(t, j.Delete(stream(1)))
	for range 3 {
		done, err := j.purger.purgeSome([]Stream{stream(1)})
		if err != nil || done > 0 {
			t.Errorf("one step of a large delete: done %v, %v", done, err)
		}
		put(t, j, stream(2), text("between two steps"))
	}
	killed, left := image(t, j), rowCount(t, j)
	j.filer.roundMu.Unlock()
	if left < 400 || left >= 500 {
		t.Fatalf("three small steps left %d of 500 rows", left)
	}

	dir := writeStore(t, t.TempDir(), killed)
	must(t, Verify(dir, testOptions))
	again := openAt(t, dir, testOptions, eager)
	_, err := again.Head(stream(1))
	wantErr(t, err, ErrNotFound)
	eventually(t, "the rest is cleared", func() bool { return len(again.store.memory.deletedStreams()) == 0 })
	if left := rowCount(t, again); left != 1 {
		t.Fatalf("%d values are left, want the other stream's block", left)
	}
}

// A purge can come late, from a round that ended before the stream was imported and deleted again.
func TestMarkOutlivesTheLoggedRecords(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	put(t, j, stream(1), text("logged"))
	_, err := j.purger.markDeleted(stream(1))
	must(t, err)
	for range 2 { // The second time, the mark was read from the disk.
		must(t, j.purger.purge(stream(1)))
		j = withoutWorkers(t, image(t, j))
		_, err := j.Head(stream(1))
		wantErr(t, err, ErrNotFound)
	}
	must(t, j.filer.fileAndPurge())
	if left := j.store.memory.deletedStreams(); left != nil {
		t.Fatalf("the marks of %v outlive the log", left)
	}
}

// withoutWorkers loads a store for writing, and starts neither its committer nor its filer.
func withoutWorkers(t *testing.T, content []byte) *Journal {
	dir := writeStore(t, t.TempDir(), content)
	db, err := openBolt(filepath.Join(dir, FileName), false)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	j := newJournal(db, nil, testOptions, lazy)
	_, problems := loader{j.store}.load()
	must(t, errors.Join(problems...))
	return j
}

func TestDeletingLiftsMaxBytes(t *testing.T) {
	opts := testOptions
	opts.MaxBytes = 512 << 10
	j := openNew(t, opts, defaultTuning)
	must(t, j.Room())
	fill(t, j, stream(1), 1000)
	wantErr(t, j.Room(), ErrFull)
	must(t, j.Delete(stream(1)))
	eventually(t, "there is room", func() bool { return j.Room() == nil })

	must(t, j.Close())
	must(t, openAt(t, folderOf(j), opts, lazy).Room())
}

// limitFiles makes the process's writes past an offset fail, as those to a full disk do.
func limitFiles(t *testing.T, bytes uint64) (lift func()) {
	t.Helper()
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: old.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

// appendUntilFull returns the last number that was acknowledged.
func appendUntilFull(t *testing.T, j *Journal, s Stream) (tip uint64) {
	t.Helper()
	for {
		head, err := j.Append(t.Context(), s, Record{Data: make([]byte, 100<<10)})
		if err != nil {
			wantErr(t, err, ErrFull)
			return tip
		}
		tip = head.Tip
	}
}

func TestFullDisk(t *testing.T) {
	j := openNew(t, testOptions, tuning{queueLength: 8, commitBytes: 1 << 20, largeBytes: 512 << 10, fileAt: 1 << 30, stallAt: 1 << 30, txBytes: 32 << 10})
	fill(t, j, stream(1), 4000)
	lift := limitFiles(t, 8<<20)
	tip := appendUntilFull(t, j, stream(2))
	must(t, j.Err())
	if records, err := readAll(j, stream(2)); err != nil || uint64(len(records)) != tip {
		t.Fatalf("read %d of %d acknowledged records: %v", len(records), tip, err)
	}
	must(t, Verify(writeStore(t, t.TempDir(), image(t, j)), testOptions))

	// A delete makes room, although there is none to file the log first.
	must(t, j.Delete(stream(1)))
	eventually(t, "appends work again", func() bool {
		_, err := j.Append(t.Context(), stream(3), Record{Data: make([]byte, 100<<10)})
		return err == nil
	})

	tip = max(tip, appendUntilFull(t, j, stream(2)))
	lift()
	if head := put(t, j, stream(2), Record{Data: make([]byte, 1<<20)}); head.Tip != tip+1 {
		t.Fatalf("with room again the stream went from %d to %d", tip, head.Tip)
	}
}

func TestCompactAndBackupLeaveDeletedTextBehind(t *testing.T) {
	j := openNew(t, testOptions, defaultTuning)
	dir := folderOf(j)
	fill(t, j, stream(1), 2000)
	put(t, j, stream(2), text("kept"))
	must(t, j.Delete(stream(1)))
	backup := backupOf(t, j)
	wantErr(t, Compact(t.Context(), dir, testOptions, CompactOptions{}), ErrLocked)
	must(t, j.Close())

	must(t, Compact(t.Context(), dir, testOptions, CompactOptions{Progress: func(int, int) {
		_, err := Open(dir, Options{ReadOnly: true})
		wantErr(t, err, ErrLocked)
	}}))
	compacted, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	for name, content := range map[string][]byte{"backup": backup, "compacted store": compacted} {
		if len(content) > 1<<20 || bytes.Contains(content, []byte("secret")) || !bytes.Contains(content, []byte("kept")) {
			t.Errorf("the %s has %d bytes, or the wrong text", name, len(content))
		}
	}
	wantOnlyTheStore(t, dir)
}

func wantOnlyTheStore(t *testing.T, dir string) {
	t.Helper()
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 1 {
		t.Fatalf("the folder holds %v", files)
	}
}

func TestFailedCopiesLeaveTheStoreAlone(t *testing.T) {
	j := openNew(t, testOptions, defaultTuning)
	dir := folderOf(j)
	fill(t, j, stream(1), 8000)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := j.Backup(ended)
	wantErr(t, err, context.Canceled)
	lift := limitFiles(t, 2<<20)
	_, _, err = j.Backup(t.Context())
	wantErr(t, err, ErrFull)
	lift()
	must(t, j.Close())
	before, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)

	wantErr(t, Compact(ended, dir, testOptions, CompactOptions{}), context.Canceled)
	if err := Compact(t.Context(), dir, Options{}, CompactOptions{}); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("compacting without the folds: %v", err)
	}
	limitFiles(t, 2<<20)
	wantErr(t, Compact(t.Context(), dir, testOptions, CompactOptions{}), ErrFull)
	if after, _ := os.ReadFile(filepath.Join(dir, FileName)); !bytes.Equal(before, after) {
		t.Error("the store has changed")
	}
	wantOnlyTheStore(t, dir)
}

func TestBackupNeverRepeatsTheOriginalsNumbers(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	put(t, j, stream(1), text("in the backup"))
	unread, _, err := j.Backup(t.Context()) // A receiver that takes nothing holds up nobody.
	must(t, err)
	defer unread.Close()
	for generation := range 3 {
		backup := backupOf(t, j)
		used := put(t, j, stream(1), text("only in the original")).Tip
		j = openAt(t, writeStore(t, t.TempDir(), backup), testOptions, lazy)
		if next := put(t, j, stream(1), text("only in the copy")).Tip; next <= used || next >= 1<<53 {
			t.Fatalf("copy %d went on at %d, after its original had used %d", generation, next, used)
		}
		if first := put(t, j, stream(10+generation), text("new")).Tip; first != 1 {
			t.Fatalf("a new stream started at %d", first)
		}
	}
}
