package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

var native = binary.NativeEndian

// deepStore was closed in good order, and has three levels of pages in its rows.
type deepStore struct {
	specimen
	root, headsRoot, freelist uint64
}

func newDeepStore(t *testing.T) (d deepStore) {
	j := openNew(t, testOptions, defaultTuning)
	d.streams = map[Stream][]Record{}
	for n := range 40 {
		for data := range slices.Chunk(noise(600*25+n), 600) {
			d.streams[stream(n)] = append(d.streams[stream(n)], Record{Data: data})
		}
		put(t, j, stream(n), d.streams[stream(n)]...)
	}
	must(t, j.Close())
	content, err := os.ReadFile(filepath.Join(folderOf(j), FileName))
	must(t, err)
	must(t, openAt(t, folderOf(j), Options{ReadOnly: true}, lazy).store.disk.view(func(tx *bbolt.Tx) error {
		d.root, d.headsRoot, d.closed = uint64(tx.Bucket(rowsBucket).Root()), uint64(tx.Bucket(headsBucket).Root()), content[:tx.Size()]
		d.freelist = native.Uint64(pageOf(content, uint64(tx.ID()%2))[48:])
		if depth := tx.Bucket(rowsBucket).Stats().Depth; depth != 3 {
			t.Errorf("the rows are %d pages deep", depth)
		}
		return nil
	}))
	return d
}

func pageOf(content []byte, id uint64) []byte {
	return content[int(id)*os.Getpagesize():][:os.Getpagesize()]
}

// childField is where a branch has the number of its nth child.
func childField(branch []byte, n int) []byte { return branch[16+16*n+8:] }

// damage changes a copy of the store, given a branch below the root of the rows and a leaf below that.
func (d deepStore) damage(change func(branch, leaf []byte)) []byte {
	content := bytes.Clone(d.closed)
	branch := pageOf(content, native.Uint64(childField(pageOf(content, d.root), 1)))
	change(branch, pageOf(content, native.Uint64(childField(branch, 5))))
	return content
}

func scrubbed(t *testing.T, j *Journal) (stats Stats) {
	t.Helper()
	eventually(t, "the scrub is through", func() bool {
		stats, _ = j.Stats()
		return stats.Scrubs > 0 || errors.Is(j.Err(), ErrFailed)
	})
	return stats
}

func logged(log *logBuffer) Options {
	return Options{Folds: testOptions.Folds, Log: zerolog.New(log)}
}

// wholeStreams returns how many of the streams 0 to 99 a salvage of a store keeps.
func wholeStreams(t *testing.T, dir string) (whole int) {
	t.Helper()
	kept := map[Stream]bool{}
	must(t, Compact(t.Context(), dir, testOptions, CompactOptions{Salvage: func(error) {}, Kept: func(s Stream) { kept[s] = true }}))
	for n := range 100 {
		if kept[stream(n)] {
			whole++
		}
	}
	return whole
}

// churn deletes the stream that the damaged leaf starts with, and returns the error of clearing its rows
// away. It then writes all over the store, so that any page that was freed by mistake is used again.
func (d deepStore) churn(t *testing.T, j *Journal) error {
	var doomed Stream
	d.damage(func(_, leaf []byte) { doomed = streamOf(leaf[16+native.Uint32(leaf[16+4:]):]) })
	must(t, j.Delete(doomed))
	err := j.filer.fileAndPurge()
	for range 2 {
		var writers sync.WaitGroup
		for n := range 16 {
			writers.Go(func() { _, _ = j.Append(t.Context(), stream(100+n), Record{Data: noise(40_000)}) })
		}
		writers.Wait()
		_ = j.filer.fileAndPurge()
	}
	return err
}

func TestPageThatTheStartDoesNotSee(t *testing.T) {
	d := newDeepStore(t)
	if !pages.CanCheckWrites {
		t.Fatal("this bbolt has other fields, so every start checks the whole file")
	}
	for name, change := range map[string]func(branch, leaf []byte){
		"zeroed":                      func(_, leaf []byte) { clear(leaf) },
		"claims its neighbours":       func(_, leaf []byte) { leaf[12] += 9 },
		"claims billions of pages":    func(_, leaf []byte) { native.PutUint32(leaf[12:], 1<<32-1) },
		"has a value of many pages":   func(_, leaf []byte) { native.PutUint32(leaf[16+12:], 200<<10) },
		"has a value of a gigabyte":   func(_, leaf []byte) { native.PutUint32(leaf[16+12:], 1<<30) },
		"counts too many keys":        func(_, leaf []byte) { native.PutUint16(leaf[10:], 60000) },
		"is replaced by its next one": func(branch, _ []byte) { copy(childField(branch, 5)[:8], childField(branch, 6)) },
	} {
		t.Run(name, func(t *testing.T) {
			content, log := d.damage(change), &logBuffer{}
			dir := writeStore(t, t.TempDir(), content)
			j := openAt(t, dir, logged(log), defaultTuning)
			lost := d.damagedStreams(t, j)
			if stats := scrubbed(t, j); stats.Damaged == 0 || log.count("page") == 0 || len(lost) > 2 {
				t.Fatalf("the scrub found %d problems, and %d streams cannot be read", stats.Damaged, len(lost))
			}

			wantErr(t, d.churn(t, j), ErrDamaged)
			must(t, j.Err())
			_ = j.Close()
			_, err := Open(dir, testOptions)
			wantMessage(t, err, ErrDamaged, "page", "salvage")
			if whole := wholeStreams(t, dir); whole < len(d.streams)-2 {
				t.Fatalf("the damage has spread: %d of %d streams are left", whole, len(d.streams))
			}
		})
	}
}

func TestWriteBesideADamagedPageLeavesItAlone(t *testing.T) {
	d := newDeepStore(t)
	var neighbour []byte
	j := openAt(t, writeStore(t, t.TempDir(), d.damage(func(branch, leaf []byte) {
		leaf[12] += 9
		neighbour = pageOf(d.closed, native.Uint64(childField(branch, 6)))
	})), testOptions, lazy)
	// With one key left, the next leaf would be merged into the damaged one.
	wantErr(t, j.store.disk.write(func(tx *bbolt.Tx) error {
		for i := 1; i < int(native.Uint16(neighbour[10:])); i++ {
			element := neighbour[16+16*i:]
			must(t, tx.Bucket(rowsBucket).Delete(element[native.Uint32(element[4:]):][:rowKeySize]))
		}
		return nil
	}, nil), ErrDamaged)
	must(t, j.Err()) // It was refused before bbolt began to free pages.
}

func TestPageThatCouldTrapAReadStopsTheStore(t *testing.T) {
	d := newDeepStore(t)
	for name, to := range map[string]uint64{"the root": d.root, "a header": 0} {
		t.Run(name, func(t *testing.T) {
			log := &logBuffer{}
			dir := writeStore(t, t.TempDir(), d.damage(func(branch, _ []byte) { native.PutUint64(childField(branch, 5), to) }))
			j := openAt(t, dir, logged(log), defaultTuning)
			eventually(t, "it is in the log", func() bool { return log.count("unsafe to read") > 0 })
			if stats, _ := j.Stats(); stats.Damaged != 1 || len(d.damagedStreams(t, j)) != len(d.streams) {
				t.Fatalf("the scrub found %d problems, or reads go on", stats.Damaged)
			}
			_, _, err := j.Backup(t.Context())
			wantErr(t, err, ErrDamaged)
			wantErr(t, j.Err(), ErrFailed)
			must(t, j.Close())
			_, err = Open(dir, testOptions)
			wantMessage(t, err, ErrDamaged, "page", "salvage")
		})
	}
}

func TestOnlyACleanStopSparesTheCheck(t *testing.T) {
	d := newDeepStore(t)
	zeroed := d.damage(func(_, leaf []byte) { clear(leaf) })
	wrongFreelist := bytes.Clone(d.closed)
	native.PutUint64(pageOf(wrongFreelist, d.freelist)[16:], d.headsRoot)
	killedAtOnce := image(t, openAt(t, writeStore(t, t.TempDir(), zeroed), testOptions, lazy))
	for name, content := range map[string][]byte{"a wrong list of free pages": wrongFreelist, "a kill before any write": killedAtOnce} {
		if _, err := Open(writeStore(t, t.TempDir(), content), testOptions); !errors.Is(err, ErrDamaged) {
			t.Errorf("after %s, Open gave %v", name, err)
		}
	}

	j := openAt(t, writeStore(t, t.TempDir(), d.closed), testOptions, lazy)
	backup := writeStore(t, t.TempDir(), backupOf(t, j))
	must(t, errors.Join(j.Close(), Compact(t.Context(), folderOf(j), testOptions, CompactOptions{})))
	for _, dir := range []string{backup, folderOf(j)} {
		if !passesQuickly(filepath.Join(dir, FileName)) {
			t.Error("a backup or a compacted store has to be checked whole")
		}
	}
}

func TestScrubFindsDamagedRecords(t *testing.T) {
	sp := newSpecimen(t)
	var block string
	edit(t, sp.closed, func(tx *bbolt.Tx) error {
		_, value := tx.Bucket(rowsBucket).Cursor().Seek(stream(2).key())
		block = string(value)
		return nil
	})
	for name, c := range map[string]struct {
		content []byte
		stream  Stream
	}{
		"flipped in a row":   {flipAt(t, sp.closed, "filed-3-7 ", 2), victim},
		"flipped in a block": {bytes.ReplaceAll(sp.closed, []byte(block), []byte(block[:40]+"????"+block[44:])), stream(2)},
		"flipped in the log": {flipAt(t, sp.killed, "logged-3-1 ", 2), victim},
		"middle row lost":    {sp.without(t, rowsBucket, victim.rowKey(9)), victim},
		"last row lost":      {sp.without(t, rowsBucket, victim.rowKey(23)), victim},
		"head garbled":       {sp.with(t, headsBucket, victim.key(), []byte("garbage")), Stream{}},
	} {
		t.Run(name, func(t *testing.T) {
			log := &logBuffer{}
			j := openAt(t, writeStore(t, t.TempDir(), c.content), logged(log), lazy)
			if found := scrubbed(t, j).Damaged; found != 1 || log.count("the scrub found damage") != 1 {
				t.Fatalf("the scrub found %d problems", found)
			}
			if c.stream == (Stream{}) {
				return
			}
			must(t, j.Delete(c.stream))
			if stats, _ := j.Stats(); stats.Damaged != 0 || log.count(c.stream.String()) == 0 {
				t.Fatalf("the stream was not named, or its damage outlives it")
			}
		})
	}
}

func TestScrubRaisesNoAlarmInABusyStore(t *testing.T) {
	log := &logBuffer{}
	j := openNew(t, logged(log), eager)
	scrubbed(t, j)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for n := range 200 {
			if _, err := j.Append(t.Context(), stream(n%7+n/50*7), Record{Data: noise(2500)}); err != nil {
				t.Error(err)
			}
			if n >= 50 && n%25 == 0 {
				_ = j.Delete(stream(n/25 - 2))
			}
		}
	}()
	for busy := true; busy; {
		select {
		case <-done:
			busy = false
		default:
			j.scrubber.scrubBucket(rowsBucket, 1, &rowCheck{scrubber: j.scrubber})
		}
	}
	if log.count("found damage") > 0 {
		t.Fatal(log.text.String())
	}
}

// TestAnyFlipInAPageHeaderStaysWhereItIs is for the fields by which bbolt allocates and frees.
func TestAnyFlipInAPageHeaderStaysWhereItIs(t *testing.T) {
	d, random := newDeepStore(t), rand.New(rand.NewPCG(3, 4))
	for round := range *flips / 40 {
		at, bit := 8+random.IntN(40), byte(1)<<random.IntN(8)
		t.Logf("round %d flips the bit %d of byte %d", round, bit, at)
		dir := writeStore(t, t.TempDir(), d.damage(func(_, leaf []byte) { leaf[at] ^= bit }))
		j := openAt(t, dir, testOptions, defaultTuning)
		lost, stats := d.damagedStreams(t, j), scrubbed(t, j)
		if len(lost) > 0 && stats.Damaged == 0 {
			t.Fatalf("the scrub did not find what has cost %v", lost)
		}
		_ = d.churn(t, j) // which a flip in a key or a value's length need not fail
		_ = j.Close()
		if whole := wholeStreams(t, dir); whole < len(d.streams)-2 {
			t.Fatalf("%d of %d streams are left", whole, len(d.streams))
		}
	}
}
