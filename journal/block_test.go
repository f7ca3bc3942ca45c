package journal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"
	"go.etcd.io/bbolt"

	"github.com/turnlog/turnlog/internal/commits"
)

// prose gives a stream n filed records of about 1 kB, which compress.
func prose(t *testing.T, j *Journal, s Stream, n int) (records []Record) {
	t.Helper()
	for i := range n {
		records = append(records, text("record %d of %s %1000s", i, s, ""))
	}
	put(t, j, s, records...)
	must(t, j.filer.fileAndPurge())
	return records
}

// filedValues returns what the rows bucket has of a stream.
func filedValues(t *testing.T, j *Journal, s Stream) (values []parcel) {
	t.Helper()
	must(t, j.store.disk.view(func(tx *bbolt.Tx) error {
		c := tx.Bucket(rowsBucket).Cursor()
		for key, value := c.Seek(s.key()); bytes.HasPrefix(key, s.key()); key, value = c.Next() {
			values = append(values, parcel{key: bytes.Clone(key), value: bytes.Clone(value)})
		}
		return nil
	}))
	return values
}

func wantRecords(t *testing.T, j *Journal, s Stream, want []Record) {
	t.Helper()
	if damaged := (specimen{streams: map[Stream][]Record{s: want}}).damagedStreams(t, j); damaged != nil {
		t.Fatalf("%s cannot be read", s)
	}
}

// Each round finds one turn of each session: six records, of which three have the turn's text.
func TestRealTextShrinks(t *testing.T) {
	const sessions, turns = 100, 24
	var source []byte
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		content, err := os.ReadFile(name)
		must(t, err)
		source = append(source, content...)
	}
	j, content := openNew(t, testOptions, defaultTuning), 0
	j.store.disk.db.NoSync = true
	for turn := range turns {
		for n := range sessions {
			said, turnID := source[(n*turns+turn)*1000%(len(source)-1000):][:1000], uuid.New()
			var records []Record
			for _, message := range [][]byte{said, nil, said, said, nil, nil} {
				r := text(`{"created_at":"2026-01-02T03:04:05.%09dZ","event_id":"%s","message":%q,"session_id":"%s","turn_id":"%s","v":1}`,
					content, uuid.New(), message, stream(n).ID, turnID)
				records, content = append(records, r), content+len(r.Data)
			}
			put(t, j, stream(n), records...)
		}
		must(t, j.filer.fileAndPurge())
	}
	wantShare := func(state string, most float64) {
		file, err := os.Stat(filepath.Join(folderOf(j), FileName))
		must(t, err)
		if share := float64(file.Size()) / float64(content); share > most {
			t.Errorf("%s, the file is %.2f of its records, want at most %.1f", state, share, most)
		}
	}
	wantShare("in use", 0.6)
	must(t, errors.Join(j.Close(), Compact(t.Context(), folderOf(j), testOptions, CompactOptions{})))
	wantShare("compacted", 0.4)
}

func TestWhatIsCompressedTogether(t *testing.T) {
	sized := func(size, n int) []Record { return slices.Repeat([]Record{{Data: make([]byte, size)}}, n) }
	var chunks []Record
	for data := range slices.Chunk(noise(48<<10), 16<<10) {
		chunks = append(chunks, Record{Data: data})
	}
	j := openNew(t, testOptions, lazy)
	for n, c := range []struct {
		name    string
		records []Record
		want    []int // the records of each block, and 0 for a plain row
	}{
		{"small records, up to a block's size", sized(4000, 20), []int{8, 8, 4}},
		{"the copies of a long text, and nothing after them", slices.Concat(sized(100, 1), sized(100<<10, 3), sized(100, 9)), []int{4, 9}},
		{"a large record", slices.Concat(sized(100, 9), sized(plainBytes, 1), sized(100, 9)), []int{9, 0, 9}},
		{"what does not compress", chunks, []int{0, 0, 0}},
		{"one short record", sized(5, 1), []int{0}},
	} {
		put(t, j, stream(n), c.records...)
		must(t, j.filer.fileAndPurge())
		var got []int
		for _, p := range filedValues(t, j, stream(n)) {
			rows, err := decodeValue(p.key, p.value)
			must(t, err)
			got = append(got, len(rows)*int(flag(isBlock(p.value), 1)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the blocks hold %v records, want %v", c.name, got, c.want)
		}
		wantRecords(t, j, stream(n), c.records)
	}
}

func TestSmallBlockIsToppedUp(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	want := prose(t, j, victim, 2)
	before, err := j.reader.lookup(victim)
	must(t, err)
	for range 20 {
		want = append(want, prose(t, j, victim, 2)...)
	}
	if blocks := filedValues(t, j, victim); len(blocks) != 2 {
		t.Errorf("21 rounds of 2 kB made %d blocks, want 2", len(blocks))
	}
	wantRecords(t, j, victim, want)

	seen := 0 // by a reader whose tip is now inside a block
	count := func(Record) bool { seen++; return true }
	if must(t, errors.Join(j.reader.scan(&before, 1, count), j.reader.scanBack(&before, math.MaxUint64, count))); seen != 2*2 {
		t.Errorf("a reader of 2 records saw %d, there and back", seen)
	}
}

func TestDamagedBlockCostsOnlyItsStream(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	sp := specimen{streams: map[Stream][]Record{victim: prose(t, j, victim, 80), stream(4): prose(t, j, stream(4), 80)}}
	sp.closed = image(t, j)
	blocks := filedValues(t, j, victim)
	middle := blocks[1]
	for at := range middle.value {
		flipped := bytes.Clone(middle.value)
		flipped[at] ^= 1
		_, err := decodeValue(middle.key, flipped)
		wantErr(t, err, ErrDamaged)
	}

	resealed := func(p parcel) []byte { return seal(bytes.Clone(p.value[:len(p.value)-crcSize]), 0, middle.key) }
	for name, content := range map[string][]byte{
		"first lost":           sp.without(t, rowsBucket, blocks[0].key),
		"middle lost":          sp.without(t, rowsBucket, middle.key),
		"last lost":            sp.without(t, rowsBucket, blocks[2].key),
		"cut short":            sp.with(t, rowsBucket, middle.key, middle.value[:len(middle.value)/2]),
		"another stream's":     sp.with(t, rowsBucket, middle.key, filedValues(t, j, stream(4))[1].value),
		"under the next's key": sp.with(t, rowsBucket, middle.key, resealed(blocks[0])),
	} {
		t.Run(name, func(t *testing.T) {
			dir := writeStore(t, t.TempDir(), content)
			wantMessage(t, Verify(dir, testOptions), ErrDamaged, victim.String())
			j := openAt(t, dir, testOptions, lazy)
			if got := sp.damagedStreams(t, j); !slices.Equal(got, []Stream{victim}) {
				t.Fatalf("the damaged streams are %v", got)
			}
			must(t, errors.Join(j.Close(), Compact(t.Context(), dir, testOptions, CompactOptions{Salvage: func(error) {}})))
			wantRecords(t, openAt(t, dir, testOptions, lazy), stream(4), sp.streams[stream(4)])
		})
	}
}

func TestSalvageKeepsTheStreamAfterADamagedPage(t *testing.T) {
	const streams = 100
	j := openNew(t, testOptions, lazy)
	for n := range streams {
		put(t, j, stream(n), text("%400s", ""), Record{Data: noise(200)})
	}
	must(t, j.filer.fileAndPurge())
	content, block, lost := image(t, j), filedValues(t, j, victim)[0].value, map[Stream]bool{}
	for page := range slices.Chunk(content, os.Getpagesize()) {
		if bytes.Contains(page, block) {
			for n := range streams {
				lost[stream(n)] = lost[stream(n)] || bytes.Contains(page, stream(n).key())
			}
			clear(page)
		}
	}
	kept := map[Stream]bool{}
	must(t, Compact(t.Context(), writeStore(t, t.TempDir(), content), testOptions,
		CompactOptions{Salvage: func(error) {}, Kept: func(s Stream) { kept[s] = true }}))
	for n := range streams {
		if s := stream(n); kept[s] == lost[s] {
			t.Errorf("%s was on the damaged page: %v, and is kept: %v", s, lost[s], kept[s])
		}
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	var frame bytes.Buffer // Written as a stream, it does not say how large it is.
	w, err := zstd.NewWriter(&frame, zstd.WithWindowSize(maxBlockBytes))
	must(t, err)
	_, err = w.Write(make([]byte, 64<<20))
	must(t, errors.Join(err, w.Close()))

	key := victim.rowKey(1)
	for _, claimed := range []uint32{100, maxBlockBytes, 64 << 20, math.MaxUint32} {
		header := make([]byte, blockPrefix)
		header[0] = codecBlock
		bigEndian.PutUint32(header[blockSizeAt:], claimed)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decodeValue(key, seal(append(header, frame.Bytes()...), 0, key))
		runtime.ReadMemStats(&after)
		if wantErr(t, err, ErrDamaged); after.TotalAlloc-before.TotalAlloc > 8*maxBlockBytes {
			t.Errorf("a block that claims %d bytes took %d to refuse", claimed, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

// A release of format 1 that is killed in mid-round leaves plain rows, which the blocks must replace.
func TestFilingReplacesWhatACutRoundLeft(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	want := prose(t, j, victim, 3)
	for i := range 50 {
		more := []Record{{Key: fmt.Sprint(i), Data: make([]byte, 1000)}}
		put(t, j, victim, more...)
		want = append(want, more...)
	}
	logged, _ := j.store.memory.lookup(victim)
	dir := writeStore(t, t.TempDir(), edit(t, image(t, j), func(tx *bbolt.Tx) error {
		var plain []parcel
		for i, e := range logged.entries[:40] {
			plain = append(plain, parcelOf(logged.entries[i:i+1], e.row()))
		}
		return putParcels(tx, plain)
	}))
	must(t, Verify(dir, testOptions))
	j = openAt(t, dir, testOptions, lazy)
	must(t, j.filer.fileAndPurge())
	wantRecords(t, j, victim, want)
	if values := filedValues(t, j, victim); len(values) != 3 {
		t.Errorf("the stream has %d values, want its 3 blocks", len(values))
	}
	must(t, errors.Join(j.Close(), Verify(dir, testOptions)))
}

func TestCacheKeepsOnlyWhatReadersAskedFor(t *testing.T) {
	j := openNew(t, testOptions, defaultTuning)
	cache := &j.store.memory.blocks
	prose(t, j, victim, 1000)
	backupOf(t, j)
	if cache.bytes != 0 {
		t.Errorf("a backup left %d bytes in the cache", cache.bytes)
	}
	_, err := j.Commits().Read(t.Context(), commits.Cursor{}, commits.AllKinds, func(commits.Entry) bool { return true })
	if must(t, err); cache.bytes != 0 {
		t.Errorf("a follower of the feed left %d bytes in the cache", cache.bytes)
	}
	_, err = j.Get(victim, 500)
	if must(t, err); cache.bytes == 0 || cache.bytes > 2*blockBytes {
		t.Errorf("reading one record decompressed %d bytes", cache.bytes)
	}

	// The same numbers and sizes, and another text.
	for _, letter := range []byte("ab") {
		if must(t, j.Delete(victim)); cache.bytes+j.store.memory.feedBlocks.bytes != 0 {
			t.Error("a deleted stream left blocks in a cache")
		}
		want := Record{Seq: 1, Data: bytes.Repeat([]byte{letter}, 1000)}
		_, err := j.Import(victim, func(yield func(Record, error) bool) { yield(want, nil) })
		must(t, err)
		if got, err := j.Get(victim, 1); err != nil || !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("after an import of %q came %.10q (%v)", letter, got.Data, err)
		}
	}
}

func TestCacheDropsTheBlocksThatWereReadLongestAgo(t *testing.T) {
	var cache blockCache
	name := func(n int) blockName { return blockName{key: [rowKeySize]byte(stream(n).rowKey(1))} }
	for n := range 10 {
		cache.keep(&cachedBlock{name(n), make([]row, 1), cacheBytes / 4})
		cache.find(name(0))
	}
	for n := range 10 {
		if got, want := cache.find(name(n)) != nil, n == 0 || n >= 7; got != want {
			t.Errorf("block %d is kept: %v, want %v", n, got, want)
		}
	}
}
