package replica

import (
	"crypto/sha256"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The fixture is a replica of format 1, beside the feed that it holds. Neither may ever change.
const fixture = "testdata/format-1"

func TestFormat1Restores(t *testing.T) {
	want, err := os.ReadFile(fixture + ".txt")
	must(t, err)
	siteAt(t, fixture).wantRestores(t, all, slices.Collect(strings.Lines(string(want))))
}

func resealed(data []byte) []byte {
	data = slices.Clone(data[:max(0, len(data)-sha256.Size)])
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func TestANewerFormatIsRefusedAndNotTakenForDamage(t *testing.T) {
	at := siteAt(t, copyOf(t, fixture))
	newest := filepath.Join(at.dir, at.names("log/*")[0])
	data, err := os.ReadFile(newest)
	must(t, err)
	data[len(magic)+1]++
	must(t, os.WriteFile(newest, resealed(data), 0o600))
	_, _, err = at.restore(t, Restore{Salvage: true})
	wantError(t, err, "newer Turnlog")
	wantError(t, newServer(t, t.TempDir(), at).start(), "newer Turnlog")
}

func TestNamesCountDownAndAreRecognised(t *testing.T) {
	for _, n := range []uint64{1, 9, 10, math.MaxUint32} {
		if got, ours := numberOf(partGroup, partName(n, 3)); !ours || got != n || nameOf(logGroup, n+1) >= nameOf(logGroup, n) {
			t.Errorf("%d came back as %d, or is out of order", n, got)
		}
	}
	for _, name := range []string{"log/5", "log/999999999999.bak", "log/999999999999-00000001", "log/1000000000000", "log/a/999999999999"} {
		if _, ours := numberOf(logGroup, name); ours {
			t.Errorf("%s is taken for ours", name)
		}
	}
}

func FuzzObject(f *testing.F) {
	at := siteAt(f, fixture)
	for _, name := range at.names("*/*") {
		data, err := at.Read(f.Context(), name)
		must(f, err)
		f.Add(name, data)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		o, err := decode(name, resealed(data)) // or the checksum would stop every change
		if err == nil {
			_, err = o.entries()
		}
		if err != nil && !isDamage(err) && !isRefusal(err) {
			t.Errorf("the error %q would be tried again", err)
		}
	})
}

func FuzzEntries(f *testing.F) {
	at := siteAt(f, fixture)
	for _, name := range at.names("*/*") {
		o, err := read(f.Context(), at, name)
		must(f, err)
		plain, err := decompressor.DecodeAll(o.body, nil)
		must(f, err)
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := decodeEntries(data)
		var b batch
		for i := range entries {
			b.add(&entries[i])
		}
		if again, ok := decodeEntries(b.data); !ok || !reflect.DeepEqual(again, entries) {
			t.Errorf("%+v came back as %+v", entries, again)
		}
	})
}
