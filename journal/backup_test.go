package journal

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestBackupKeepsItsMomentWhileTheStoreMovesOn(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	want := map[Stream][]Record{}
	add := func(s Stream) {
		records := []Record{text("%s", strings.Repeat("compressible ", 20)), {Key: s.String()}}
		put(t, j, s, records...)
		want[s] = append(want[s], records...)
	}
	for n := range 3 {
		add(stream(n))
	}
	must(t, j.filer.fileAndPurge())
	add(stream(0))

	j.backups.setBackingUp(true)
	streams, ordered, err := j.reader.inventoryWithOrder()
	must(t, err)
	put(t, j, stream(0), text("later")) // Filing puts these in the blocks that the backup is about to copy.
	put(t, j, stream(1), text("later"))
	must(t, j.Delete(stream(2)))
	must(t, j.filer.fileAndPurge())

	dir := t.TempDir()
	f, err := os.Create(filepath.Join(dir, FileName))
	must(t, err)
	defer f.Close()
	_, err = build(f, func(b *builder) error {
		c := backupCopy{reader: j.reader, to: b, synced: true, unsynced: syncedStep, index: map[string][]pair{}, stepStart: time.Now()}
		must(t, c.copyAll(t.Context(), streams))
		must(t, j.store.order.copyOrder(b, ordered, streams))
		return b.setNumbers(numbers{})
	})
	must(t, err)
	must(t, Verify(dir, testOptions))
	copied := openAt(t, dir, testOptions, lazy)
	for s, records := range want {
		if got, err := readAll(copied, s); err != nil || !slices.EqualFunc(got, records, sameRecord) {
			t.Errorf("%s has %d records, want %d: %v", s, len(got), len(records), err)
		}
	}
}
