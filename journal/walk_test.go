package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"pgregory.net/rapid"
)

func walkAll(t failer, j *Journal, l Listing) (heads []Head, places []Place) {
	t.Helper()
	must(t, j.Walk(l, func(h Head, at Place) bool { heads, places = append(heads, h), append(places, at); return true }))
	return heads, places
}

// checkWalks reads every list, from its start and from each of its places.
func (m *machine) checkWalks(t *rapid.T, kind Kind) {
	for _, label := range []string{"a", "open"} {
		want := 0
		must(t, m.j.Walk(Listing{Kind: kind, Label: label}, func(Head, Place) bool { want++; return true }))
		if got, err := m.j.Count(kind, label); err != nil || got != want {
			t.Fatalf("Count(%q) is %d (%v), and the walk has %d", label, got, err, want)
		}
	}
	for _, l := range []Listing{{}, {Order: ByID}, {Label: "a"}, {Label: "ab"}, {Label: "a", Order: OldestFirst}, {Label: "open", Order: OldestFirst}} {
		l.Kind = kind
		want := m.places(l)
		for i := -1; i < len(want); i++ {
			if i >= 0 {
				l.From = want[i]
			}
			heads, got := walkAll(t, m.j, l)
			if !slices.Equal(got, want[max(i, 0):]) {
				t.Fatalf("Walk(%+v) gave\n%v, want\n%v", l, got, want[max(i, 0):])
			}
			for n, h := range heads {
				m.checkHeads(t, "Walk", []Head{h}, []Head{m.head(Stream{kind, got[n].ID})})
			}
		}
	}
}

// places works out a list from the model alone.
func (m *machine) places(l Listing) (places []Place) {
	for s, records := range m.streams {
		if s.Kind != l.Kind {
			continue
		}
		h := m.head(s)
		has := []Label{{}}
		if state, ok := h.Summary.(digest); ok {
			has = append(has, state.Labels()...)
		}
		for _, label := range has {
			at := Place{h.Active.UnixNano(), s.ID, label.Seq}
			if l.Order == ByID {
				at.Nanos = 0
			} else if label.Seq != 0 {
				at.Nanos = records[slices.IndexFunc(records, func(r Record) bool { return r.Seq == label.Seq })].Time.UnixNano()
			}
			if label.Name == l.Label {
				places = append(places, at)
			}
		}
	}
	slices.SortFunc(places, l.compare)
	return places
}

// member is a state that always has the label "all".
type member struct{ digest }

func (member) Labels() []Label { return []Label{{Name: "all"}} }

func (m member) Next(records []Record) (FoldState, error) {
	next, err := m.digest.Next(records)
	m.digest, _ = next.(digest)
	return m, err
}

var memberOptions = Options{Folds: map[Kind]Fold{folded: func(snapshot []byte) (FoldState, error) {
	state, err := foldDigest(snapshot)
	d, _ := state.(digest)
	return member{d}, err
}}}

func TestWalkGivesEachStreamOnceWhileAllMove(t *testing.T) {
	const streams = 8
	for _, l := range []Listing{{Kind: folded}, {Kind: folded, Label: "all"}, {Kind: folded, Label: "all", Order: OldestFirst}} {
		j := openAt(t, t.TempDir(), memberOptions, lazy)
		moveAll := func(from int) {
			for n := from; n < streams; n++ {
				put(t, j, stream(n), text("more"))
			}
		}
		moveAll(0)
		must(t, j.filer.fileAndPurge())
		moveAll(streams / 2) // These have a stale entry on disk too.
		if l.Order == OldestFirst {
			j.store.walkStep = 1
		}
		visits := map[Stream]int{}
		must(t, j.Walk(l, func(h Head, _ Place) bool { visits[h.Stream]++; moveAll(0); return true }))
		for n := range streams {
			if visits[stream(n)] != 1 {
				t.Errorf("%+v: stream %d came %d times", l, n, visits[stream(n)])
			}
		}
	}
}

func TestWatchLabelTellsOnlyOfItsStreams(t *testing.T) {
	j := openAt(t, t.TempDir(), memberOptions, lazy)
	told := make(chan Stream, 16)
	tell := func(s Stream) { told <- s }
	defer j.WatchLabel(folded, "another", tell)()
	stop := j.WatchLabel(folded, "all", tell)

	put(t, j, Stream{plain, stream(0).ID}, text("of another kind"))
	put(t, j, stream(1), text("appended"))
	_, err := j.Import(stream(2), func(yield func(Record, error) bool) { yield(Record{Seq: 1}, nil) })
	must(t, errors.Join(err, j.Delete(stream(1)), j.Delete(stream(2))))
	stop()
	put(t, j, stream(3), text("too late"))
	close(told)

	var got []Stream
	for s := range told {
		got = append(got, s)
	}
	if want := []Stream{stream(1), stream(2), stream(1), stream(2)}; !slices.Equal(got, want) {
		t.Errorf("told of %v, want %v", got, want)
	}
}

// asFormat1 takes the labels out of a store.
func asFormat1(t *testing.T, content []byte) []byte {
	return edit(t, content, func(tx *bbolt.Tx) error {
		for n := range 6 {
			h, snapshot, _ := storedHead(tx, stream(n))
			h.labels = ""
			must(t, putHead(tx, h, bytes.Clone(snapshot)))
		}
		return errors.Join(tx.DeleteBucket(labelsBucket), tx.Bucket(metaBucket).Put(formatName, numberKey(1)))
	})
}

func formatOf(t *testing.T, content []byte) (format uint64) {
	edit(t, content, func(tx *bbolt.Tx) error { format = bigEndian.Uint64(tx.Bucket(metaBucket).Get(formatName)); return nil })
	return format
}

func TestFormat1IsRaisedByItsFirstWrite(t *testing.T) {
	j := openNew(t, testOptions, lazy)
	for n := range 6 { // In format 1, only unfinished streams are owed labels.
		put(t, j, stream(n), Record{Tag: tagOpen})
		put(t, j, stream(n), text("later"))
	}
	must(t, j.filer.fileAndPurge())
	put(t, j, stream(2), text("in the log"))
	open := Listing{Kind: folded, Label: "open", Order: OldestFirst}
	_, want := walkAll(t, j, open)
	old := asFormat1(t, image(t, j))
	wantOpen := func(j *Journal, want []Place) {
		t.Helper()
		if _, got := walkAll(t, j, open); len(want) < 5 || !slices.Equal(got, want) {
			t.Fatalf("the open streams are\n%v, want\n%v", got, want)
		}
	}

	dir := writeStore(t, t.TempDir(), old)
	must(t, Verify(dir, testOptions))
	j = openAt(t, dir, Options{Folds: testOptions.Folds, ReadOnly: true}, lazy)
	wantOpen(j, want)
	must(t, j.Close())
	if after, err := os.ReadFile(filepath.Join(dir, FileName)); err != nil || !bytes.Equal(after, old) {
		t.Fatalf("reading changed the store (%v)", err)
	}

	j = openAt(t, dir, testOptions, lazy)
	killed := [][]byte{image(t, j)}
	put(t, j, stream(0), Record{Tag: tagClose})
	killed = append(killed, image(t, j))
	put(t, j, stream(1), text("still open"))
	must(t, j.filer.fileAndPurge())
	wantOpen(j, want[1:])
	for i, content := range append(killed, image(t, j)) {
		if got := formatOf(t, content); got != uint64(min(i+1, 2)) {
			t.Errorf("kill %d left the format %d", i, got)
		}
		dir := writeStore(t, t.TempDir(), content)
		must(t, Verify(dir, testOptions))
		wantOpen(openAt(t, dir, testOptions, lazy), want[min(i, 1):])
	}
}
