package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	goflag "flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

// specimen is a small store, as a kill and as a clean stop leave it. Its streams have filed and unfiled records.
// Half of them, the victim too, are filed as plain rows, in which a test can find its text, and the others as blocks.
type specimen struct {
	killed, closed []byte
	streams        map[Stream][]Record
}

var victim = stream(3)

func newSpecimen(t *testing.T) specimen {
	t.Helper()
	j := openNew(t, testOptions, lazy)
	sp := specimen{streams: map[Stream][]Record{}}
	add := func(stage string, count int) {
		for n := range 6 {
			var records []Record
			for i := range count {
				padding := bytes.Repeat([]byte(" "), 300)
				if n%2 == 1 {
					padding = noise(300 + len(sp.streams[stream(n)]) + i)
				}
				records = append(records, text("%s-%d-%d %s", stage, n, i, padding))
			}
			records[1].Key, records[1].Tag = stage+stream(n).String(), uint8(n%2)
			put(t, j, stream(n), records...)
			sp.streams[stream(n)] = append(sp.streams[stream(n)], records...)
		}
	}
	add("filed", 20)
	must(t, j.filer.fileAndPurge())
	add("logged", 3)
	sp.killed = image(t, j)
	must(t, j.Close())
	closed, err := os.ReadFile(filepath.Join(folderOf(j), FileName))
	must(t, err)
	size := len(bytes.TrimRight(closed, "\x00")) + 2*os.Getpagesize()
	sp.closed = closed[:size-size%os.Getpagesize()]
	return sp
}

// flipAt changes the byte at an offset from each copy of mark; free pages hold old ones.
func flipAt(t *testing.T, content []byte, mark string, offset int) []byte {
	t.Helper()
	copies := regexp.MustCompile(regexp.QuoteMeta(mark)).FindAllIndex(content, -1)
	if copies == nil {
		t.Fatalf("the file does not hold %q", mark)
	}
	content = bytes.Clone(content)
	for _, at := range copies {
		content[at[0]+offset] ^= 0x20
	}
	return content
}

// edit changes a store through bbolt.
func edit(t *testing.T, content []byte, change func(*bbolt.Tx) error) []byte {
	t.Helper()
	path := filepath.Join(writeStore(t, t.TempDir(), content), FileName)
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(change), db.Close()))
	content, err = os.ReadFile(path)
	must(t, err)
	return content
}

func (sp specimen) without(t *testing.T, bucket, key []byte) []byte {
	return edit(t, sp.closed, func(tx *bbolt.Tx) error { return tx.Bucket(bucket).Delete(key) })
}

func (sp specimen) with(t *testing.T, bucket, key, value []byte) []byte {
	return edit(t, sp.closed, func(tx *bbolt.Tx) error { return tx.Bucket(bucket).Put(key, value) })
}

// withLastBranchLeading changes where the last entry of the rows' root page leads.
func (sp specimen) withLastBranchLeading(t *testing.T, to func(own uint64) uint64) []byte {
	var root uint64
	content := edit(t, sp.closed, func(tx *bbolt.Tx) error { root = uint64(tx.Bucket(rowsBucket).Root()); return nil })
	page := content[int(root)*os.Getpagesize():]
	entries := int(binary.NativeEndian.Uint16(page[10:]))
	binary.NativeEndian.PutUint64(page[16*entries+8:], to(root))
	return content
}

// damagedStreams reads every stream both ways. Each must be exactly right or give an error.
func (sp specimen) damagedStreams(t *testing.T, j *Journal) (damaged []Stream) {
	t.Helper()
	for s, want := range sp.streams {
		forwards, err := readAll(j, s)
		var backwards []Record
		_, backErr := j.ScanBack(s, math.MaxUint64, func(r Record) bool { backwards = slices.Insert(backwards, 0, kept(r)); return true })
		if len(forwards) > len(want) || !slices.EqualFunc(forwards, want[:len(forwards)], sameRecord) || (err == nil && len(forwards) < len(want)) ||
			len(backwards) > len(want) || !slices.EqualFunc(backwards, want[len(want)-len(backwards):], sameRecord) || (backErr == nil && len(backwards) < len(want)) {
			t.Fatalf("%s gave wrong data: %d records forwards (%v), %d backwards (%v)", s, len(forwards), err, len(backwards), backErr)
		}
		if err = cmp.Or(err, backErr); err != nil {
			damaged = append(damaged, s)
		}
	}
	return damaged
}

func wantMessage(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	wantErr(t, err, kind)
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the message lacks %q: %v", part, err)
		}
	}
}

func TestDamagedRowCostsOnlyItsStream(t *testing.T) {
	sp := newSpecimen(t)
	for name, content := range map[string][]byte{
		"flipped in a filed row":         flipAt(t, sp.closed, "filed-3-7 ", 2),
		"flipped there, before a kill":   flipAt(t, sp.killed, "filed-3-7 ", 2),
		"flipped in the log":             flipAt(t, sp.killed, "logged-3-1 ", 2),
		"flipped in the log's last":      flipAt(t, sp.killed, "logged-3-2 ", 2),
		"flipped in a key in the log":    flipAt(t, sp.killed, "logged"+victim.String(), 1),
		"flipped in the length of a key": flipAt(t, sp.killed, "logged"+victim.String(), -1),
		"first row lost":                 sp.without(t, rowsBucket, victim.rowKey(1)),
		"middle row lost":                sp.without(t, rowsBucket, victim.rowKey(9)),
		"last row lost":                  sp.without(t, rowsBucket, victim.rowKey(23)),
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeStore(t, t.TempDir(), content)
			for range 2 { // The second time, the log has been filed.
				err := Verify(dir, testOptions)
				if wantMessage(t, err, ErrDamaged, victim.String()); strings.Contains(err.Error(), "\n") {
					t.Errorf("Verify found more than one problem: %v", err)
				}
				j := openAt(t, dir, testOptions, lazy)
				if got := sp.damagedStreams(t, j); !slices.Equal(got, []Stream{victim}) {
					t.Fatalf("the damaged streams are %v", got)
				}
				_, err = readAll(j, victim)
				wantMessage(t, err, ErrDamaged, victim.String(), "turnlog verify")
				if heads, _, err := j.Recent(folded, 0, 10); err != nil || len(heads) < 5 {
					t.Fatalf("listed %d streams: %v", len(heads), err)
				}
				put(t, j, Stream{plain, victim.ID}, text("others go on"))
				_, _, err = j.Backup(t.Context())
				wantMessage(t, err, ErrDamaged, victim.String())
				must(t, j.Close())
			}
			j := openAt(t, dir, testOptions, lazy)
			must(t, errors.Join(j.Delete(victim), j.filer.fileAndPurge(), j.Close()))
			must(t, Verify(dir, testOptions))
		})
	}
}

func TestDamagedCacheIsFoundAndRebuilt(t *testing.T) {
	sp := newSpecimen(t)
	records := sp.streams[victim]
	head := Head{Stream: victim, Summary: digest{}}
	for _, r := range records {
		var err error
		head, err = head.after([]Record{r})
		must(t, err)
	}
	wrong := head
	wrong.Summary = digest{sum: 1, open: true}
	mislabelled := head
	mislabelled.labels = labels(appendLabel(nil, timedLabel{Label: Label{Name: "other"}}))
	stray := indexEntry{listName{folded, "stray"}, Place{ID: victim.ID}}
	for name, content := range map[string][]byte{
		"head garbled":            sp.with(t, headsBucket, victim.key(), []byte("garbage")),
		"head garbled, with log":  edit(t, sp.killed, func(tx *bbolt.Tx) error { return tx.Bucket(headsBucket).Put(victim.key(), []byte("x")) }),
		"head lost":               sp.without(t, headsBucket, victim.key()),
		"head of a faulty fold":   sp.with(t, headsBucket, victim.key(), encodeHead(wrong, wrong.Summary.Snapshot())),
		"missing from the recent": sp.without(t, recentBucket, victim.recentKey(head.Active)),
		"stray in the recent":     sp.with(t, recentBucket, stream(99).recentKey(head.Active), nil),
		"not unfinished":          sp.without(t, unfinishedBucket, victim.key()),
		"wrongly unfinished":      sp.with(t, unfinishedBucket, stream(2).key(), nil),
		"key lost":                sp.without(t, keysBucket, recordKey{folded, records[1].Key}.at(records[1].Time.UnixNano())),
		"label lost":              sp.without(t, labelsBucket, head.labelKeys()[0]),
		"stray label":             sp.with(t, labelsBucket, stray.key(), nil),
		"head with other labels":  edit(t, sp.closed, func(tx *bbolt.Tx) error { return putHead(tx, mislabelled, head.Summary.Snapshot()) }),
		"stray key":               sp.with(t, keysBucket, recordKey{folded, "stray"}.at(1), victim.rowKey(2)),
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeStore(t, t.TempDir(), content)
			wantMessage(t, Verify(dir, testOptions), ErrDamaged, "turnlog compact")
			j := openAt(t, dir, Options{Folds: testOptions.Folds, ReadOnly: true}, lazy)
			if got := sp.damagedStreams(t, j); got != nil {
				t.Errorf("a cache has cost the streams %v", got)
			}
			must(t, errors.Join(j.Close(), Compact(t.Context(), dir, testOptions, CompactOptions{}), Verify(dir, testOptions)))
		})
	}
}

func TestSnapshotOfAnotherVersionIsFoldedAgain(t *testing.T) {
	sp := newSpecimen(t)
	opts := Options{Folds: map[Kind]Fold{folded: func(snapshot []byte) (FoldState, error) {
		if len(snapshot) > 0 {
			return nil, errors.New("another version")
		}
		return digest{}, nil
	}}}
	dir := writeStore(t, t.TempDir(), sp.killed)
	must(t, Verify(dir, opts))
	want, _ := digest{}.Next(sp.streams[victim])
	if head, err := openAt(t, dir, opts, lazy).Head(victim); err != nil || head.Summary != want {
		t.Fatalf("got the summary %v (%v), want %v", head.Summary, err, want)
	}
}

// After a clean stop, a start checks only the top of each tree. TestPageThatTheStartDoesNotSee has the rest.
func TestOpenNamesTheCauseAndTheNextStep(t *testing.T) {
	sp, page := newSpecimen(t), os.Getpagesize()
	zeroed := func(content []byte, mark string) []byte {
		content = bytes.Clone(content)
		for p := range slices.Chunk(content, page) {
			if bytes.Contains(p, []byte(mark)) {
				clear(p)
			}
		}
		return content
	}
	header := bytes.Clone(sp.killed)
	header[page+40]++
	foreign := edit(t, nil, func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket(metaBucket)
		if err == nil {
			_, err = b.CreateBucket([]byte("nested"))
		}
		return err
	})
	const salvage, hopeless = "turnlog compact --salvage", "nothing can be salvaged"
	for _, c := range []struct {
		name        string
		content     []byte
		kind        error
		cause, step string
	}{
		{"empty", nil, ErrDamaged, "is empty", "remove it"},
		{"cut in half", sp.closed[:len(sp.closed)/2], ErrDamaged, "truncated", "backup"},
		{"cut in its header", sp.closed[:100], ErrDamaged, "truncated", "backup"},
		{"cut after its headers", sp.closed[:2*page], ErrDamaged, "truncated", hopeless},
		{"root page", zeroed(sp.closed, string(formatName)), ErrDamaged, "page", hopeless},
		{"bucket's name", flipAt(t, sp.closed, "unfinished", 9), ErrDamaged, `"unfinished" is missing`, salvage},
		{"branch that leads to itself", sp.withLastBranchLeading(t, func(own uint64) uint64 { return own }), ErrDamaged, "page", salvage},
		{"branch that leads to a header", sp.withLastBranchLeading(t, func(uint64) uint64 { return 0 }), ErrDamaged, "page", salvage},
		{"inline leaf that is none", flipAt(t, sp.closed, "purge", len("purge")+24), ErrDamaged, "page", salvage},
		{"inline leaf that counts too many", flipAt(t, sp.closed, "unfinished", len("unfinished")+27), ErrDamaged, "page", salvage},
		{"the format's leaf that counts too many", flipAt(t, sp.closed, "meta", len("meta")+27), ErrDamaged, "page", salvage},
		{"text", bytes.Repeat([]byte("text\n"), 9000), ErrForeignFile, "not a Turnlog store", "another folder"},
		{"short text", []byte("text"), ErrForeignFile, "not a Turnlog store", "another folder"},
		{"another program's", foreign, ErrForeignFile, "not a Turnlog store", "another folder"},
		{"newer", sp.with(t, metaBucket, formatName, numberKey(3)), ErrNewerFormat, "format 3", "upgrade"},
		{"header", header, ErrDamaged, "header", salvage},
		{"page", zeroed(sp.killed, "filed-3-7 "), ErrDamaged, "page", salvage},
		{"log entry's prefix", flipAt(t, sp.killed, "logged-3-2 ", -rowPrefix-20), ErrDamaged, "log", salvage},
		{"log's end", edit(t, sp.killed, func(tx *bbolt.Tx) error {
			return tx.Bucket(logBucket).Delete(numberKey(tx.Bucket(logBucket).Sequence()))
		}), ErrDamaged, "log", salvage},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := writeStore(t, t.TempDir(), c.content)
			_, err := Open(dir, testOptions)
			wantMessage(t, err, c.kind, dir, c.cause, c.step)
			wantMessage(t, Verify(dir, testOptions), c.kind, c.cause)
			wantErr(t, Compact(t.Context(), dir, testOptions, CompactOptions{}), c.kind)
			if after, _ := os.ReadFile(filepath.Join(dir, FileName)); !bytes.Equal(after, c.content) {
				t.Fatal("the file was changed")
			}
			if c.step == salvage {
				sp.checkSalvage(t, dir)
			}
		})
	}

	dir := t.TempDir()
	wantMessage(t, Verify(dir, testOptions), os.ErrNotExist, "no store in "+dir)
	openAt(t, dir, testOptions, lazy)
	_, err := Open(dir, testOptions)
	wantMessage(t, err, ErrLocked, dir, "stop that one")
}

// checkSalvage checks that most streams are kept, that no number comes again, and that the old file stays.
func (sp specimen) checkSalvage(t *testing.T, dir string) {
	told, kept := 0, 0
	must(t, Compact(t.Context(), dir, testOptions, CompactOptions{Salvage: func(error) { told++ }, Kept: func(Stream) { kept++ }}))
	must(t, Verify(dir, testOptions))
	j := openAt(t, dir, testOptions, lazy)
	heads, _, err := j.Recent(folded, 0, 10)
	must(t, err)
	if old, _ := filepath.Glob(filepath.Join(dir, FileName+".damaged-*")); told == 0 || len(heads) < 4 || kept != len(heads) || len(old) != 1 {
		t.Fatalf("told of %d problems, kept %d streams and the files %v", told, len(heads), old)
	}
	for _, h := range heads {
		if next := put(t, j, h.Stream, text("next")).Tip; next <= uint64(len(sp.streams[h.Stream])) {
			t.Fatalf("%s used the number %d again", h.Stream, next)
		}
	}
}

var flips = goflag.Int("flips", 300, "how many bytes TestAnyFlippedByte tries")

// TestAnyFlippedByte is the general promise: no panic, no wrong data, and nothing lost that Verify does not see.
func TestAnyFlippedByte(t *testing.T) {
	sp, dir, page := newSpecimen(t), t.TempDir(), os.Getpagesize()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range *flips {
		content := bytes.Clone([][]byte{sp.killed, sp.closed}[round%2])
		var at int
		for at = random.IntN(len(content)); content[at] == ' ' || !slices.ContainsFunc(content[at:min(at+16, len(content))], func(b byte) bool { return b != 0 }); {
			at = random.IntN(len(content)) // Text and padding are the least interesting.
		}
		if round%3 == 0 {
			at = at - at%page + random.IntN(64)
		}
		content[at] ^= 1 << random.IntN(8)
		t.Logf("round %d flips byte %d", round, at)
		verdict := Verify(writeStore(t, dir, content), testOptions)

		j, err := open(dir, testOptions, defaultTuning)
		if err != nil {
			if verdict == nil {
				t.Fatalf("Verify passed a store that does not open: %v", err)
			}
			continue
		}
		if damaged := sp.damagedStreams(t, j); damaged != nil && verdict == nil {
			t.Fatalf("Verify passed a store in which %v cannot be read", damaged)
		}
		_, _, listErr := j.Recent(folded, 0, 10)
		_, appendErr := j.Append(t.Context(), victim, text("more"))
		if err := errors.Join(listErr, appendErr, j.Close()); err != nil && verdict == nil {
			t.Fatalf("Verify passed a store that fails: %v", err)
		}
	}
}
