package journal

import (
	"bytes"
	"context"
	"errors"
	goflag "flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_ = goflag.Set("rapid.seed", "1") // The command line, which is parsed later, wins.
	_ = goflag.Set("rapid.checks", "40")
	_ = goflag.Set("rapid.nofailfile", "true")
	// Some tests limit the size of this process's files, which would also fail the log that "go test" keeps for its cache.
	goflag.Parse()
	_ = goflag.Set("test.testlogfile", "")
	goleak.VerifyTestMain(m)
}

// The kinds in tests: one with a fold and one without.
const (
	folded Kind = 'f'
	plain  Kind = 'p'
)

// Tags that mean something to a digest.
const (
	tagOpen = iota + 1
	tagClose
	tagRefused
)

// digest is a fold's state that depends on every record and on their order.
type digest struct {
	sum  uint32
	open bool
	last uint64 // the record that last opened it, while it is open
}

func (d digest) Next(records []Record) (FoldState, error) {
	for _, r := range records {
		switch r.Tag {
		case tagRefused:
			return nil, errors.New("refused")
		case tagOpen, tagClose:
			if d.open, d.last = r.Tag == tagOpen, 0; d.open {
				d.last = r.Seq
			}
		}
		d.sum = crc32.Update(d.sum+uint32(r.Seq), castagnoli, r.Data)
	}
	return d, nil
}

func (d digest) Unfinished() bool { return d.open }

func (d digest) Snapshot() []byte {
	return bigEndian.AppendUint64(bigEndian.AppendUint32([]byte{flag(d.open, 1)}, d.sum), d.last)
}

// Labels come and go with any record, quiet ones too. One name is the start of another.
func (d digest) Labels() []Label {
	all := [][]Label{nil, {{Name: "a"}}, {{Name: "a"}, {Name: "ab"}}}[d.sum%3]
	if d.open {
		all = append(all, Label{"open", d.last})
	}
	return all
}

func foldDigest(snapshot []byte) (FoldState, error) {
	switch len(snapshot) {
	case 0:
		return digest{}, nil
	case 13:
		return digest{bigEndian.Uint32(snapshot[1:]), snapshot[0] == 1, bigEndian.Uint64(snapshot[5:])}, nil
	}
	return nil, errors.New("not a digest")
}

var testOptions = Options{Folds: map[Kind]Fold{folded: foldDigest}}

var (
	// eager files all the time, in tiny steps.
	eager = tuning{queueLength: 8, commitBytes: 4 << 10, largeBytes: 3000, fileAt: 2 << 10, stallAt: 32 << 10, txBytes: 6 << 10}
	// lazy files only when it is told to, or after a delete.
	lazy = tuning{queueLength: 8, commitBytes: 4 << 10, largeBytes: 3000, fileAt: 1 << 30, stallAt: 1 << 30, txBytes: 300}
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantErr(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func stream(n int) Stream { return Stream{folded, uuid.NewSHA1(uuid.Nil, fmt.Append(nil, n))} }

func text(format string, args ...any) Record { return Record{Data: fmt.Appendf(nil, format, args...)} }

// noise is bytes that do not compress, so they are filed as plain rows.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// openAt opens a store until the test ends.
func openAt(t *testing.T, dir string, opts Options, tuning tuning) *Journal {
	t.Helper()
	j, err := open(dir, opts, tuning)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// openNew opens a new store, which is verified when the test ends.
func openNew(t *testing.T, opts Options, tuning tuning) *Journal {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { must(t, Verify(dir, testOptions)) })
	return openAt(t, dir, opts, tuning)
}

func put(t failer, j *Journal, s Stream, records ...Record) Head {
	t.Helper()
	h, err := j.Append(context.Background(), s, records...)
	must(t, err)
	return h
}

func readAll(j *Journal, s Stream) (records []Record, err error) {
	_, err = j.Scan(s, 1, func(r Record) bool { records = append(records, kept(r)); return true })
	return records, err
}

func kept(r Record) Record {
	r.Data = append([]byte{}, r.Data...)
	return r
}

func sameRecord(a, b Record) bool {
	return a.Seq == b.Seq && a.Time.Equal(b.Time) && a.Tag == b.Tag && a.Private == b.Private && a.Quiet == b.Quiet &&
		a.Key == b.Key && bytes.Equal(a.Data, b.Data)
}

// image is the file as a kill would leave it now.
func image(t failer, j *Journal) []byte {
	t.Helper()
	j.store.disk.writeMu.Lock()
	defer j.store.disk.writeMu.Unlock()
	stats, err := j.Stats()
	must(t, err)
	f, err := os.Open(j.store.disk.db.Path())
	must(t, err)
	defer f.Close()
	content := make([]byte, stats.FileBytes)
	_, err = io.ReadFull(f, content)
	must(t, err)
	return content
}

func writeStore(t failer, dir string, content []byte) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, FileName), content, 0o600))
	return dir
}

func backupOf(t failer, j *Journal) []byte {
	t.Helper()
	file, size, err := j.Backup(context.Background())
	must(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	must(t, err)
	if int64(len(content)) != size {
		t.Fatalf("the backup has %d bytes, and says %d", len(content), size)
	}
	return content
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func folderOf(j *Journal) string { return j.store.disk.folder.Name() }
