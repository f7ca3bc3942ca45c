package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

// wantOnlyFirst checks that no way of reading shows more than the first record of stream 1.
func wantOnlyFirst(t *testing.T, j *Journal) {
	t.Helper()
	records, err := readAll(j, stream(1))
	must(t, err)
	var last uint64
	head, err := j.ScanBack(stream(1), 99, func(r Record) bool { last = r.Seq; return false })
	must(t, err)
	recent, _, err := j.Recent(folded, 0, 10)
	must(t, err)
	unfinished, err := j.Unfinished(folded)
	must(t, err)
	if len(records) != 1 || last != 1 || head.Tip != 1 || len(recent) != 1 || recent[0].Tip != 1 || len(unfinished) != 0 {
		t.Fatalf("an unacknowledged record shows: %v %d %+v %+v %+v", records, last, head, recent, unfinished)
	}
	_, _, err = j.Find(folded, "key")
	wantErr(t, err, ErrNotFound)
}

var secondRecord = Record{Tag: tagOpen, Key: "key", Data: []byte("second")}

func TestHeldCommitShowsNothing(t *testing.T) {
	var hold atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	opts := testOptions
	opts.AfterSync = func(Commit) error {
		if hold.CompareAndSwap(true, false) {
			close(held)
			<-release
		}
		return nil
	}
	j := openNew(t, opts, lazy)
	put(t, j, stream(1), text("first"))
	var signals atomic.Int32
	defer j.Watch(stream(1), func(Stream) { signals.Add(1) })()

	hold.Store(true)
	result := make(chan error, 1)
	go func() { _, err := j.Append(context.Background(), stream(1), secondRecord); result <- err }()
	<-held
	releaseOnce := sync.OnceFunc(func() { close(release) })
	defer releaseOnce()
	wantOnlyFirst(t, j)
	if len(result) > 0 || signals.Load() > 0 {
		t.Fatal("the append was acknowledged or announced before its commit returned")
	}

	// Behind it the queue fills, and then refuses.
	var queued errgroup.Group
	for range lazy.queueLength {
		queued.Go(func() error { _, err := j.Append(context.Background(), stream(2), text("queued")); return err })
	}
	eventually(t, "the queue is full", func() bool { return len(j.committer.requests) == lazy.queueLength })
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := j.Append(ended, stream(2), text("refused"))
	wantErr(t, err, ErrBusy)

	releaseOnce()
	must(t, errors.Join(<-result, queued.Wait()))
	if head, _ := j.Head(stream(2)); signals.Load() != 1 || head.Tip != uint64(lazy.queueLength) {
		t.Fatalf("got %d signals and %d queued records", signals.Load(), head.Tip)
	}
}

func TestFailedCommitStopsWriting(t *testing.T) {
	var failing atomic.Bool
	opts := testOptions
	opts.AfterSync = func(Commit) error {
		if failing.Swap(false) {
			return errors.New("input/output error")
		}
		return nil
	}
	dir := t.TempDir()
	j := openAt(t, dir, opts, lazy)
	put(t, j, stream(1), text("first"))

	failing.Store(true)
	_, err := j.Append(t.Context(), stream(1), secondRecord)
	wantErr(t, err, ErrFailed)
	_, err = j.Append(t.Context(), stream(1), text("it would take the same number"))
	wantErr(t, err, ErrFailed)
	wantErr(t, j.Delete(stream(1)), ErrFailed)
	wantErr(t, j.Err(), ErrFailed)
	wantOnlyFirst(t, j)
	wantOnlyFirst(t, openAt(t, writeStore(t, t.TempDir(), backupOf(t, j)), testOptions, lazy))

	// The failed record did reach the disk, so its number is taken.
	must(t, j.Close())
	must(t, Verify(dir, testOptions))
	if head := put(t, openAt(t, dir, testOptions, lazy), stream(1), text("third")); head.Tip != 3 {
		t.Fatalf("after a restart the stream went on at %d", head.Tip)
	}
}

func TestRefusals(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	for _, records := range [][]Record{nil, {{Key: string(make([]byte, MaxKeyBytes+1))}}, {{Data: make([]byte, MaxDataBytes+1)}}} {
		_, err := j.Append(t.Context(), stream(1), records...)
		wantErr(t, err, ErrInvalid)
	}
	for _, numbers := range [][]uint64{nil, {0}, {2, 2}, {maxImportSeq + 1}} {
		_, err := j.Import(stream(1), func(yield func(Record, error) bool) {
			_ = slices.ContainsFunc(numbers, func(seq uint64) bool { return !yield(Record{Seq: seq}, nil) })
		})
		wantErr(t, err, ErrInvalid)
	}
	put(t, j, stream(2), text("kept"))
	must(t, j.Close())
	_, err := j.Append(t.Context(), stream(2), text("late"))
	wantErr(t, err, ErrClosed)

	readOnly := openAt(t, folderOf(j), Options{ReadOnly: true}, lazy)
	_, err = readOnly.Append(t.Context(), stream(2), text("no"))
	wantErr(t, err, ErrReadOnly)
	wantErr(t, readOnly.Delete(stream(2)), ErrReadOnly)
}

// checkPairs checks that a stream holds whole appends of two records, which say their own numbers.
func checkPairs(j *Journal, s Stream) (tip uint64, err error) {
	var count uint64
	head, err := j.Scan(s, 1, func(r Record) bool {
		count++
		return r.Seq == count && string(r.Data) == fmt.Sprint(count%2)
	})
	if err == nil && (count != head.Tip || count%2 != 0) {
		err = fmt.Errorf("%s is wrong at record %d of %d", s, count, head.Tip)
	}
	return head.Tip, err
}

func TestWritersReadersDeletesAndBackupsTogether(t *testing.T) {
	const streams, writersEach, appends = 4, 3, 30
	j := openNew(t, testOptions, eager)
	var writers, others errgroup.Group
	for n := range streams {
		put(t, j, stream(n), text("1"), text("0"))
	}
	for w := range streams * writersEach {
		writers.Go(func() error {
			for range appends {
				head, err := j.Append(t.Context(), stream(w%streams), text("1"), text("0"))
				if err != nil {
					return err
				}
				if tip, err := checkPairs(j, head.Stream); err != nil || tip < head.Tip {
					return fmt.Errorf("read up to %d after writing %d: %w", tip, head.Tip, err)
				}
			}
			return nil
		})
	}
	var done atomic.Bool
	repeat := func(step func(round int) error) {
		others.Go(func() (err error) {
			for round := 0; err == nil && !done.Load(); round++ {
				err = step(round)
			}
			return err
		})
	}
	repeat(func(round int) error { // A reader that races a delete gets all or nothing.
		s := Stream{plain, stream(round).ID}
		if _, err := j.Append(t.Context(), s, slices.Repeat([]Record{text("1"), text("0")}, 40)...); err != nil {
			return err
		}
		var racing errgroup.Group
		racing.Go(func() error { return j.Delete(s) })
		for {
			if _, err := checkPairs(j, s); errors.Is(err, ErrNotFound) {
				return racing.Wait()
			} else if err != nil {
				return errors.Join(err, racing.Wait())
			}
		}
	})
	repeat(func(int) error {
		heads, _, err := j.Recent(folded, 0, 100)
		if err == nil && len(heads) != streams {
			return fmt.Errorf("listed %d of %d streams", len(heads), streams)
		}
		return err
	})
	var backups [][]byte
	for range 5 {
		backups = append(backups, backupOf(t, j))
	}
	err := writers.Wait()
	done.Store(true)
	must(t, errors.Join(err, others.Wait()))

	for n := range streams {
		if tip, err := checkPairs(j, stream(n)); err != nil || tip != 2+2*writersEach*appends {
			t.Fatalf("stream %d ends at %d: %v", n, tip, err)
		}
	}
	for _, backup := range backups {
		dir := writeStore(t, t.TempDir(), backup)
		must(t, Verify(dir, testOptions))
		copied := openAt(t, dir, testOptions, lazy)
		for n := range streams {
			_, err := checkPairs(copied, stream(n))
			must(t, err)
		}
	}
}

func TestCloseKeepsWhatItAcknowledged(t *testing.T) {
	j := openNew(t, testOptions, eager)
	var acknowledged atomic.Uint64
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			for {
				if _, err := j.Append(t.Context(), stream(1), text("x")); err != nil {
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	eventually(t, "some appends are done", func() bool { return acknowledged.Load() > 100 })
	must(t, j.Close())
	writers.Wait()
	if head, err := openAt(t, folderOf(j), testOptions, lazy).Head(stream(1)); err != nil || head.Tip != acknowledged.Load() {
		t.Fatalf("%d records are stored (%v), and %d were acknowledged", head.Tip, err, acknowledged.Load())
	}
}
