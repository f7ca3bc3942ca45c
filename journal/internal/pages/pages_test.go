package pages

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sample has branches, overflow pages, an inline bucket and free pages.
func sample(t testing.TB, opts bbolt.Options) []byte {
	path := filepath.Join(t.TempDir(), "sample.db")
	opts.PageSize = minPageSize
	db, err := bbolt.Open(path, 0o600, &opts)
	if err != nil {
		t.Fatal(err)
	}
	var size int64
	for round := range 2 {
		err = errors.Join(err, db.Update(func(tx *bbolt.Tx) error {
			small, _ := tx.CreateBucketIfNotExists([]byte("small"))
			large, _ := tx.CreateBucketIfNotExists([]byte("large"))
			err := errors.Join(small.Put([]byte("a"), nil), large.Put([]byte("long"), make([]byte, 3000)))
			for i := range 40 {
				err = errors.Join(err, large.Put(fmt.Appendf(nil, "%03d", i*2+round), make([]byte, 40)))
			}
			return err
		}))
	}
	err = errors.Join(err, db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil }), db.Close())
	content, readErr := os.ReadFile(path)
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return content[:size]
}

func check(content []byte) error {
	f, err := Open(content)
	if err != nil {
		return err
	}
	return f.Check()
}

// agreesWithBolt fails, or dies of bbolt's panic, if a file passes that bbolt finds fault with.
func agreesWithBolt(t *testing.T, path string, content []byte) (passed bool) {
	if check(content) != nil {
		return false
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_ = db.View(func(tx *bbolt.Tx) error {
		for err := range tx.Check() {
			t.Error(err)
		}
		return nil
	})
	return true
}

func TestWhatPassesIsSafeForBolt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "flipped.db")
	for _, opts := range []bbolt.Options{{}, {NoFreelistSync: true}} {
		content := sample(t, opts)
		if !agreesWithBolt(t, path, content) {
			t.Fatal(check(content))
		}
		for page := 0; page < len(content); page += minPageSize {
			for at := page; at < page+80; at++ {
				content[at] ^= 1 << (at % 3)
				agreesWithBolt(t, path, content)
				content[at] ^= 1 << (at % 3)
			}
		}
	}
}

func TestInlineBucketWithAPageNumber(t *testing.T) {
	content, name := sample(t, bbolt.Options{}), []byte("small")
	for page := range slices.Chunk(content, minPageSize) {
		if at := bytes.Index(page, name); at >= 0 {
			page[at+len(name)+bucketHeaderSize] = 3
		}
	}
	if check(content) == nil {
		t.Error("it passed")
	}
}

func FuzzCheck(f *testing.F) {
	samples := map[bool][]byte{false: sample(f, bbolt.Options{}), true: sample(f, bbolt.Options{NoFreelistSync: true})}
	f.Add(true, uint16(4*minPageSize+8), []byte{1, 0, 9})
	f.Fuzz(func(t *testing.T, killed bool, at uint16, patch []byte) {
		content := bytes.Clone(samples[killed])
		copy(content[int(at)%len(content):], patch)
		agreesWithBolt(t, filepath.Join(t.TempDir(), "fuzzed.db"), content)
	})
}
