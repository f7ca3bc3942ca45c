package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
	"github.com/turnlog/turnlog/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

// quick has objects so small that most commits are split.
var quick = tuning{
	objectBytes: 300, shipEvery: time.Millisecond, lookEvery: 20 * time.Millisecond, surveyEvery: time.Hour,
	retryAfter: 100 * time.Microsecond, startWait: patience, stopWait: patience,
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one that says %q", err, words)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

// site is a replica's real folder, with a hook before and after each request.
type site struct {
	objects.Store
	dir string

	mu            sync.Mutex
	before, after hook
	overwrites    bool
}

type hook func(ctx context.Context, verb, name string) error

var errAway = errors.New("the replica is away")

func away(context.Context, string, string) error { return errAway }

func newSite(t testing.TB) *site { return siteAt(t, t.TempDir()) }

func siteAt(t testing.TB, dir string) *site {
	store, err := objects.Open(dir)
	must(t, err)
	return &site{Store: store, dir: dir}
}

func (s *site) setHooks(before, after hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before, s.after = before, after
}

func (s *site) request(ctx context.Context, verb, name string, do func() error) (err error) {
	s.mu.Lock()
	before, after := s.before, s.after
	s.mu.Unlock()
	if before != nil {
		err = before(ctx, verb, name)
	}
	if err == nil {
		err = do()
	}
	if err == nil && after != nil {
		err = after(ctx, verb, name)
	}
	return err
}

func (s *site) Create(ctx context.Context, name string, data []byte) error {
	return s.request(ctx, "create", name, func() error {
		err := s.Store.Create(ctx, name, data)
		if s.overwrites && errors.Is(err, objects.ErrTaken) {
			draft := filepath.Join(s.dir, uuid.NewString())
			return errors.Join(os.WriteFile(draft, data, 0o600), os.Rename(draft, filepath.Join(s.dir, name)))
		}
		return err
	})
}

func (s *site) Read(ctx context.Context, name string) (data []byte, err error) {
	err = s.request(ctx, "read", name, func() (err error) { data, err = s.Store.Read(ctx, name); return err })
	return data, err
}

func (s *site) Delete(ctx context.Context, names ...string) error {
	return s.request(ctx, "delete", "", func() error { return s.Store.Delete(ctx, names...) })
}

func (s *site) List(ctx context.Context, group string, page int) iter.Seq2[objects.Info, error] {
	if err := s.request(ctx, "list", group, func() error { return nil }); err != nil {
		return func(yield func(objects.Info, error) bool) { yield(objects.Info{}, err) }
	}
	return s.Store.List(ctx, group, page)
}

// names are those of its objects that match a pattern, newest first in each group.
func (s *site) names(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(s.dir), pattern)
	return names
}

func (s *site) holds(t testing.TB, text string) bool {
	for _, name := range s.names("*/*") {
		if o, err := read(t.Context(), s.Store, name); err == nil {
			plain, err := decompressor.DecodeAll(o.body, nil)
			if must(t, err); strings.Contains(string(plain), text) {
				return true
			}
		}
	}
	return false
}

func copyOf(t testing.TB, dir string) string {
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// counted is a fold that refuses a stream from which records are missing: each has its own index as its tag.
type counted byte

const kind journal.Kind = 'c'

func (c counted) Next(records []journal.Record) (journal.FoldState, error) {
	for _, r := range records {
		if r.Tag != byte(c) {
			return nil, fmt.Errorf("record %d comes in the place of %d", r.Tag, c)
		}
		c++
	}
	return c, nil
}
func (c counted) Unfinished() bool { return false }
func (c counted) Snapshot() []byte { return []byte{byte(c)} }

var folds = journal.Options{Folds: map[journal.Kind]journal.Fold{kind: func(snapshot []byte) (journal.FoldState, error) {
	return counted(append(slices.Clone(snapshot), 0)[0]), nil
}}}

func stream(n int) journal.Stream {
	return journal.Stream{Kind: kind, ID: uuid.NewSHA1(uuid.Nil, fmt.Append(nil, n))}
}

// server is a store with a replica.
type server struct {
	testing.TB
	*journal.Journal
	dir       string
	site      *site
	retention time.Duration
	tuning    tuning
	replica   *Replica
}

// newServer does not start the replica.
func newServer(t testing.TB, dir string, at *site) *server {
	j, err := journal.Open(dir, folds)
	must(t, err)
	s := &server{TB: t, Journal: j, dir: dir, site: at, retention: time.Hour, tuning: quick}
	t.Cleanup(s.stop)
	return s
}

func started(t testing.TB, dir string, at *site) *server {
	t.Helper()
	s := newServer(t, dir, at)
	must(t, s.start())
	return s
}

func (s *server) start() error {
	r, err := open(s.site, s.dir, s.retention, s.tuning, zerolog.Nop())
	if err == nil {
		err = r.Start(s.Commits())
	}
	if err == nil {
		s.replica = r
	}
	return err
}

func (s *server) stop() {
	if s.replica != nil {
		s.replica.Close()
		s.replica = nil
	}
	must(s, s.Close())
}

func (s *server) awaitCaughtUp() {
	s.Helper()
	eventually(s, "the replica to catch up", func() bool { return s.replica.lag() == 0 })
}

func (s *server) isRefused() bool {
	h := s.replica.health
	h.mu.Lock()
	defer h.mu.Unlock()
	return isRefusal(h.failures[shipping])
}

func recordsOf(first byte, texts []string) (records []journal.Record) {
	for i, text := range texts {
		r := journal.Record{Tag: first + byte(i), Data: []byte(text), Private: len(text)%2 == 0, Quiet: len(text)%3 == 0}
		if len(text)%5 == 0 {
			r.Key = text[:min(len(text), journal.MaxKeyBytes)]
		}
		records = append(records, r)
	}
	return records
}

// write appends a record for each text, and returns the commit's time.
func (s *server) write(n int, texts ...string) time.Time {
	var count counted
	if head, err := s.Head(stream(n)); err == nil {
		count = head.Summary.(counted)
	}
	records := recordsOf(byte(count), texts)
	_, err := s.Append(context.Background(), stream(n), records...)
	must(s, err)
	return records[0].Time
}

// load imports a stream whose numbers skip.
func (s *server) load(n int, texts ...string) {
	_, err := s.Import(stream(n), func(yield func(journal.Record, error) bool) {
		for i, r := range recordsOf(0, texts) {
			if r.Seq = uint64(1 + 2*i); !yield(r, nil) {
				return
			}
		}
	})
	must(s, err)
}

// feed is the whole feed up to a time, an entry a line.
func (s *server) feed(until time.Time) (lines []string) {
	_, err := s.Commits().Read(context.Background(), commits.Cursor{}, byte(kind), func(e commits.Entry) bool {
		if r := e.Record; until.IsZero() || e.At <= until.UnixNano() {
			lines = append(lines, fmt.Sprintln(e.At, e.Era, e.Kind, e.ID, e.Action, e.Last, r.Seq, r.Time.UnixNano(), r.Tag, r.Private, r.Quiet, len(r.Key), string(r.Data)))
		}
		return true
	})
	must(s, err)
	return lines
}

func (s *site) restore(t testing.TB, how Restore) (*server, Restored, error) {
	how.Dir, how.Journal = t.TempDir(), folds
	restored, err := how.from(t.Context(), s.Store, quick)
	if err != nil {
		if left, _ := os.ReadDir(how.Dir); len(left) > 0 {
			t.Fatalf("the restore failed with %q, and left %v", err, left)
		}
		return nil, restored, err
	}
	return newServer(t, how.Dir, s), restored, nil
}

// wantRestores checks that a restore up to a time, or of all, gives a feed.
func (s *site) wantRestores(t testing.TB, at time.Time, want []string) *server {
	t.Helper()
	restored, _, err := s.restore(t, Restore{At: at})
	must(t, err)
	wantLines(t, restored.feed(time.Time{}), want)
	return restored
}

func wantLines(t testing.TB, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got the feed\n%.3000s\nwant\n%.3000s", strings.Join(got, ""), strings.Join(want, ""))
	}
}

var all time.Time

func filler(n int) string { return strings.Repeat("x", n) }
