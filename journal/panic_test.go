package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
)

// explode is a callback's mistake. It panics in the runtime, as most do.
func explode() { var none *digest; none.sum++ }

// fragile is a digest that panics in the method that its switch names.
type fragile struct {
	digest
	in *atomic.Value
}

func (f fragile) visit(method string) {
	if f.in.Load() == method {
		explode()
	}
}

func (f fragile) Next(records []Record) (FoldState, error) {
	f.visit("Next")
	next, err := f.digest.Next(records)
	f.digest, _ = next.(digest)
	return f, err
}

func (f fragile) Unfinished() bool { f.visit("Unfinished"); return f.digest.Unfinished() }
func (f fragile) Snapshot() []byte { f.visit("Snapshot"); return f.digest.Snapshot() }

func fragileOptions() (opts Options, panicIn *atomic.Value) {
	panicIn = new(atomic.Value)
	return Options{Folds: map[Kind]Fold{folded: func(snapshot []byte) (FoldState, error) {
		f := fragile{in: panicIn}
		f.visit("Fold")
		state, err := foldDigest(snapshot)
		f.digest, _ = state.(digest)
		return f, err
	}}}, panicIn
}

func wantPanicReported(t *testing.T, err error, callback string) {
	t.Helper()
	wantMessage(t, err, errPanicked, callback, "panic_test.go:", "nil pointer")
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrInvalid) {
		t.Errorf("a panic passes for something else: %v", err)
	}
}

// logBuffer is a log that can be read while it is written.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Count(l.text.Bytes(), []byte(part))
}

func TestPanicInAFoldCostsOnlyItsCall(t *testing.T) {
	for _, method := range []string{"Fold", "Next", "Unfinished"} {
		t.Run(method, func(t *testing.T) {
			opts, panicIn := fragileOptions()
			j := openNew(t, opts, lazy)
			fill(t, j, stream(1), 1)

			panicIn.Store(method)
			_, err := j.Append(t.Context(), stream(1), text("refused"))
			wantPanicReported(t, err, "the fold of "+stream(1).String())
			_, err = j.Import(stream(2), func(yield func(Record, error) bool) { yield(Record{Seq: 1}, nil) })
			wantPanicReported(t, err, "the fold")
			backupOf(t, j) // which copies the stored head, and folds nothing
			if method == "Fold" {
				_, err = j.Head(stream(1))
				wantPanicReported(t, err, "the fold")
				_, _, err = j.Recent(folded, 0, 1)
				wantPanicReported(t, err, "the fold")
			}
			put(t, j, Stream{plain, stream(1).ID}, text("others go on"))

			panicIn.Store("")
			if tip := put(t, j, stream(1), text("second")).Tip; tip != 2 {
				t.Fatalf("the stream went on at %d", tip)
			}
		})
	}
}

func TestPanicInAFoldNeverCondemnsAStore(t *testing.T) {
	sp := newSpecimen(t)
	for _, method := range []string{"Fold", "Next", "Unfinished", "Snapshot"} {
		for _, content := range [][]byte{sp.killed, sp.closed} {
			opts, panicIn := fragileOptions()
			panicIn.Store(method)
			dir := writeStore(t, t.TempDir(), content)
			wantPanicReported(t, Verify(dir, opts), "the fold")
			wantPanicReported(t, Compact(t.Context(), dir, opts, CompactOptions{Salvage: func(err error) { t.Errorf("salvage passed over %v", err) }}), "the fold")
			if method != "Snapshot" && bytes.Equal(content, sp.killed) { // Replay needs the fold.
				_, err := Open(dir, opts)
				wantPanicReported(t, err, "the fold")
			}
			if after, _ := os.ReadFile(filepath.Join(dir, FileName)); !bytes.Equal(after, content) {
				t.Fatalf("a panic in %s changed the file", method)
			}
		}
	}
}

func TestPanicInASnapshotOrAWatcherIsLogged(t *testing.T) {
	var log logBuffer
	opts, panicIn := fragileOptions()
	opts.Log = zerolog.New(&log)
	j := openNew(t, opts, lazy)
	panicIn.Store("Snapshot")
	var told atomic.Int32
	defer j.Watch(stream(1), func(Stream) { explode() })()
	defer j.Watch(Stream{Kind: folded}, func(Stream) { told.Add(1) })()

	fill(t, j, stream(1), 3)
	if head, err := j.Head(stream(1)); err != nil || head.Tip != 3 || told.Load() != 1 {
		t.Fatalf("the stream is at %d (%v), and the other watcher was told %d times", head.Tip, err, told.Load())
	}
	for _, callback := range []string{"the fold", "a watcher"} {
		if log.count(callback+" of "+stream(1).String()+" panicked at ") != 1 {
			t.Errorf("the log does not name %s: %s", callback, &log.text)
		}
	}
}

func TestPanicInAnyOtherCallback(t *testing.T) {
	var armed atomic.Bool
	opts := testOptions
	opts.AfterSync = func(Commit) error {
		if armed.Load() {
			explode()
		}
		return nil
	}
	j := openNew(t, opts, lazy)

	_, err := j.Import(stream(1), func(yield func(Record, error) bool) { yield(Record{Seq: 1}, nil); explode() })
	wantPanicReported(t, err, "the source of the import")
	_, err = j.Import(stream(1), func(yield func(Record, error) bool) { yield(Record{Seq: 1}, nil) })
	must(t, err)

	put(t, j, stream(2), text("in memory"))
	for _, s := range []Stream{stream(1), stream(2)} {
		_, err = j.Scan(s, 1, func(Record) bool { explode(); return true })
		wantPanicReported(t, err, "a visitor")
		_, err = j.ScanBack(s, 9, func(Record) bool { explode(); return true })
		wantPanicReported(t, err, "a visitor")
	}

	armed.Store(true)
	_, err = j.Append(t.Context(), stream(2), text("synced"))
	wantPanicReported(t, err, "AfterSync")
	wantErr(t, j.Err(), ErrFailed)

	must(t, j.Close())
	wantPanicReported(t, Compact(t.Context(), folderOf(j), testOptions, CompactOptions{Kept: func(Stream) { explode() }}), "Compact")
	wantOnlyTheStore(t, folderOf(j))
}

func TestFaultInACallbackIsStillDamage(t *testing.T) {
	j := openAt(t, t.TempDir(), testOptions, lazy)
	fill(t, j, stream(1), 100)
	_, err := j.Scan(stream(1), 1, func(r Record) bool {
		must(t, os.Truncate(filepath.Join(folderOf(j), FileName), int64(2*os.Getpagesize())))
		return r.Data[0] == 's'
	})
	wantMessage(t, err, ErrDamaged, "past the end of the file")
}
