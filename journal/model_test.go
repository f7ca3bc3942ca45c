package journal

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/internal/commits"
)

// machine runs a journal beside a model of it: each stream's records, in a map.
type machine struct {
	dir     string
	tuning  tuning
	j       *Journal
	streams map[Stream][]Record
	copied  map[Stream]bool // streams from a backup that have not been written since
	deleted map[Stream]bool
	feed    feedModel
	lostKey map[recordKey]bool // keys of deleted records, which may hide an earlier use
}

func TestAgainstModel(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		m := &machine{
			dir: dir, tuning: rapid.SampledFrom([]tuning{eager, lazy}).Draw(t, "tuning"),
			streams: map[Stream][]Record{}, copied: map[Stream]bool{}, deleted: map[Stream]bool{}, lostKey: map[recordKey]bool{},
		}
		m.open(t)
		defer func() { _, _ = m.j.Close(), os.RemoveAll(dir) }()
		t.Repeat(map[string]func(*rapid.T){
			"append": m.append, "append more": m.append, "append again": m.append, "append yet again": m.append,
			"delete": m.delete, "import": m.importStream,
			"file": m.file, "file in part": m.fileInPart,
			"follow": m.follow, "follow on": m.follow, "tidy": m.tidy,
			"reopen": m.reopen, "": m.check,
		})
		must(t, m.j.Close())
		must(t, Verify(dir, testOptions))
	})
}

var (
	anyKey    = []string{"a", "ab", "b\xff"}
	anyStream = rapid.Custom(func(t *rapid.T) Stream {
		s := stream(rapid.IntRange(0, 4).Draw(t, "id"))
		s.Kind = rapid.SampledFrom([]Kind{folded, folded, plain}).Draw(t, "kind")
		return s
	})
	anyRecords = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Record {
		size := rapid.SampledFrom([]int{0, 1, 40, 400, 3000, smallPieceBytes + 1, logPieceBytes + 1}).Draw(t, "size")
		data := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size)
		if rapid.IntRange(0, 2).Draw(t, "noise") == 2 { // so that plain rows lie between the blocks
			data = noise(size)
		}
		return Record{
			Tag:     rapid.Uint8Range(0, tagClose).Draw(t, "tag"),
			Private: rapid.Bool().Draw(t, "private"),
			Quiet:   rapid.Bool().Draw(t, "quiet"),
			Key:     rapid.SampledFrom(append([]string{"", "", ""}, anyKey...)).Draw(t, "key"),
			Data:    data,
		}
	}), 1, 4)
)

func (m *machine) open(t *rapid.T) {
	var err error
	m.j, err = open(m.dir, testOptions, m.tuning)
	must(t, err)
	m.j.store.walkStep, m.j.store.keptDeletions = 1, 1
}

func (m *machine) append(t *rapid.T) {
	s, records := anyStream.Draw(t, "stream"), anyRecords.Draw(t, "records")
	if m.deleted[s] {
		t.Skip("a deleted stream takes no appends")
	}
	if s.Kind == folded && rapid.IntRange(0, 9).Draw(t, "refuse") == 9 {
		_, err := m.j.Append(context.Background(), s, append(records, Record{Tag: tagRefused})...)
		wantErr(t, err, ErrInvalid)
		return
	}
	head := put(t, m.j, s, records...)
	next := m.head(s).Tip + 1
	if m.copied[s] {
		if records[0].Seq < max(next, 1e15) {
			t.Fatalf("a stream from a backup went on at %d", records[0].Seq)
		}
		next, m.copied[s] = records[0].Seq, false
	}
	for i, r := range records {
		if r.Seq != next+uint64(i) {
			t.Fatalf("record %d of an append got the number %d, want %d", i, r.Seq, next+uint64(i))
		}
	}
	m.streams[s] = append(m.streams[s], records...)
	m.feed.add(s, commits.Appended, records)
	m.checkHeads(t, "Append", []Head{head}, []Head{m.head(s)})
}

func (m *machine) delete(t *rapid.T) {
	s := anyStream.Draw(t, "stream")
	err := m.j.Delete(s)
	if m.streams[s] == nil {
		wantErr(t, err, ErrNotFound)
		return
	}
	must(t, err)
	for _, r := range m.streams[s] {
		m.lostKey[recordKey{s.Kind, r.Key}] = true
	}
	delete(m.streams, s)
	m.feed.delete(s)
	m.deleted[s], m.copied[s] = true, false
}

func (m *machine) importStream(t *rapid.T) {
	s, records := anyStream.Draw(t, "stream"), anyRecords.Draw(t, "records")
	var seq uint64
	for i := range records {
		seq += rapid.Uint64Range(1, 3).Draw(t, "step")
		records[i].Seq = seq
	}
	var cut error
	if rapid.IntRange(0, 3).Draw(t, "cut") == 3 {
		cut = errors.New("cut")
	}
	head, err := m.j.Import(s, func(yield func(Record, error) bool) {
		if !slices.ContainsFunc(records, func(r Record) bool { return !yield(r, nil) }) && cut != nil {
			yield(Record{}, cut)
		}
	})
	switch {
	case m.streams[s] != nil:
		wantErr(t, err, ErrExists)
	case cut != nil:
		wantErr(t, err, cut)
		m.deleted[s] = true
	default:
		must(t, err)
		for i := range records {
			records[i].Time = head.Active
		}
		m.streams[s], m.deleted[s] = records, false
		m.feed.add(s, commits.Imported, records)
	}
}

func (m *machine) file(t *rapid.T) { must(t, m.j.filer.fileAndPurge()) }

// fileInPart leaves a round unfinished, as a full disk or a kill does.
func (m *machine) fileInPart(t *rapid.T) {
	m.j.filer.roundMu.Lock()
	defer m.j.filer.roundMu.Unlock()
	batches, _ := m.j.filer.batches()
	for range rapid.IntRange(1, 4).Draw(t, "transactions") {
		done, _, err := m.j.filer.fileSome(batches)
		must(t, err)
		batches = batches[done:]
	}
}

func (m *machine) reopen(t *rapid.T) {
	var content []byte
	switch rapid.SampledFrom([]string{"kill", "close", "backup"}).Draw(t, "how") {
	case "kill":
		content = image(t, m.j)
	case "backup":
		content = backupOf(t, m.j)
		for s := range m.streams {
			m.copied[s] = true
		}
	}
	must(t, m.j.Close())
	if content != nil {
		writeStore(t, m.dir, content)
	}
	must(t, Verify(m.dir, testOptions))
	if rapid.IntRange(0, 3).Draw(t, "compact") == 3 {
		must(t, Compact(context.Background(), m.dir, testOptions, CompactOptions{}))
	}
	m.open(t)
}

// head works out a stream's head from the model alone.
func (m *machine) head(s Stream) Head {
	h := Head{Stream: s}
	for i, r := range m.streams[s] {
		h.Tip = r.Seq
		if !r.Private {
			h.LastPublic = r.Seq
		}
		if i == 0 || (!r.Private && !r.Quiet) {
			h.Active = r.Time
		}
	}
	if s.Kind == folded {
		h.Summary, _ = digest{}.Next(m.streams[s])
	}
	return h
}

func (m *machine) checkHeads(t *rapid.T, what string, got, want []Head) {
	if !slices.EqualFunc(got, want, func(a, b Head) bool {
		return a.Stream == b.Stream && a.Tip == b.Tip && a.LastPublic == b.LastPublic && a.Active.Equal(b.Active) && a.Summary == b.Summary
	}) {
		t.Fatalf("%s gave\n%+v, want\n%+v", what, got, want)
	}
}

func (m *machine) check(t *rapid.T) {
	m.checkFeed(t)
	for id := range 5 {
		for _, kind := range []Kind{folded, plain} {
			m.checkStream(t, Stream{kind, stream(id).ID})
		}
	}
	for _, kind := range []Kind{folded, plain} {
		m.checkLists(t, kind)
		m.checkWalks(t, kind)
		for _, key := range anyKey {
			m.checkFind(t, recordKey{kind, key})
		}
	}
}

func (m *machine) checkStream(t *rapid.T, s Stream) {
	all := m.streams[s]
	if all == nil {
		_, err := m.j.Head(s)
		wantErr(t, err, ErrNotFound)
		return
	}
	middle := all[len(all)/2].Seq
	for _, cut := range []uint64{0, middle - 1, middle, middle + 1, math.MaxUint64} {
		var forwards, backwards []Record
		head, err := m.j.Scan(s, cut, func(r Record) bool { forwards = append(forwards, kept(r)); return true })
		must(t, err)
		_, err = m.j.ScanBack(s, cut, func(r Record) bool { backwards = append(backwards, kept(r)); return true })
		must(t, err)
		slices.Reverse(backwards)
		if !slices.EqualFunc(slices.Concat(backwards, forwards), all, sameRecord) || (forwards != nil && forwards[0].Seq < cut) ||
			(backwards != nil && backwards[len(backwards)-1].Seq >= cut) {
			t.Fatalf("%s around %d: read %d records below and %d above, which are not its %d", s, cut, len(backwards), len(forwards), len(all))
		}
		m.checkHeads(t, "Scan", []Head{head}, []Head{m.head(s)})
	}
}

func (m *machine) checkLists(t *rapid.T, kind Kind) {
	var recent []Head
	for s := range m.streams {
		if s.Kind == kind {
			recent = append(recent, m.head(s))
		}
	}
	slices.SortFunc(recent, func(a, b Head) int { return b.Active.Compare(a.Active) })
	for skip := range len(recent) + 1 {
		page, more, err := m.j.Recent(kind, skip, 2)
		must(t, err)
		m.checkHeads(t, "Recent", page, recent[skip:min(skip+2, len(recent))])
		if more != (skip+2 < len(recent)) {
			t.Fatalf("Recent from %d of %d says more: %v", skip, len(recent), more)
		}

		since := time.Now().Add(time.Hour)
		if skip > 0 {
			since = recent[skip-1].Active
		}
		idle, err := m.j.Idle(kind, since)
		must(t, err)
		slices.Reverse(idle)
		m.checkHeads(t, "Idle", idle, recent[skip:])
	}
	unfinished, err := m.j.Unfinished(kind)
	must(t, err)
	m.checkHeads(t, "Unfinished", unfinished, slices.DeleteFunc(recent, func(h Head) bool { return h.Summary == nil || !h.Summary.Unfinished() }))
}

func (m *machine) checkFind(t *rapid.T, name recordKey) {
	var holder Stream
	var latest Record
	for s, records := range m.streams {
		for _, r := range records {
			if s.Kind == name.kind && r.Key == name.key && !r.Time.Before(latest.Time) {
				holder, latest = s, r
			}
		}
	}
	s, r, err := m.j.Find(name.kind, name.key)
	switch {
	case m.lostKey[name] && errors.Is(err, ErrNotFound):
	case m.lostKey[name] && err == nil && r.Key == name.key && m.streams[s] != nil:
	case latest.Seq == 0:
		wantErr(t, err, ErrNotFound)
	case err != nil || s != holder || !sameRecord(r, latest):
		t.Fatalf("Find(%q) gave record %d of %s (%v), want %d of %s", name.key, r.Seq, s, err, latest.Seq, holder)
	}
}
