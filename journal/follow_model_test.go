package journal

import (
	"context"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/internal/commits"
)

// feedModel is the machine's part for the feed of all commits: what it should give, and some who follow it.
type feedModel struct {
	entries   []commits.Entry // with a count in place of At
	count     int64
	forgotten int64
	followers [2]follower
}

// follower makes a copy of the store from the feed alone, a few entries at a time.
type follower struct {
	cursor  string
	streams map[Stream][]Record
	passed  int64 // the count of the last entry that it has read
	began   int64 // the count when it first read
}

func streamIn(e commits.Entry) Stream { return Stream{Kind(e.Kind), e.ID} }

func (f *feedModel) add(s Stream, action commits.Action, records []Record) {
	for i, r := range records {
		f.count++
		f.entries = append(f.entries, commits.Entry{Kind: byte(s.Kind), ID: s.ID, Action: action, Record: commits.Record(r), At: f.count, Last: i == len(records)-1})
	}
}

func (f *feedModel) delete(s Stream) {
	f.entries = slices.DeleteFunc(f.entries, func(e commits.Entry) bool { return streamIn(e) == s && e.Action != commits.Deleted })
	f.add(s, commits.Deleted, []Record{{}})
}

func (f *feedModel) after(count int64) []commits.Entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e commits.Entry) bool { return e.At <= count })
}

// readFeed reads up to limit entries, or all if that is 0.
func readFeed(j *Journal, after commits.Cursor, limit int) (entries []commits.Entry, next commits.Cursor, err error) {
	next, err = j.Commits().Read(context.Background(), after, commits.AllKinds, func(e commits.Entry) bool {
		e.Record = commits.Record(kept(Record(e.Record)))
		entries = append(entries, e)
		return len(entries) != limit
	})
	return entries, next, err
}

func sameEntries(t failer, got, want []commits.Entry) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) {
			t.Fatalf("the feed has %d entries, want %d", len(got), len(want))
		}
		a, b := got[i], want[i]
		if streamIn(a) != streamIn(b) || a.Action != b.Action || a.Last != b.Last || !sameRecord(Record(a.Record), Record(b.Record)) {
			t.Fatalf("entry %d is action %d on record %d of %s, want action %d on %d of %s", i, a.Action, a.Record.Seq, streamIn(a), b.Action, b.Record.Seq, streamIn(b))
		}
	}
}

func (m *machine) checkFeed(t *rapid.T) {
	all, next, err := readFeed(m.j, commits.Cursor{}, 0)
	must(t, err)
	sameEntries(t, all, m.feed.entries)
	for i := 1; i < len(all); i++ {
		if before := all[i-1]; all[i].At < before.At || (all[i].At > before.At) != before.Last {
			t.Fatalf("entry %d has the time %d after %d", i, all[i].At, before.At)
		}
	}
	end, err := m.j.Commits().End()
	if must(t, err); end.At != next.At {
		t.Fatalf("the feed was read to %d, and ends at %d", next.At, end.At)
	}
}

func (m *machine) follow(t *rapid.T) {
	f := &m.feed.followers[rapid.IntRange(0, 1).Draw(t, "follower")]
	after, err := commits.Parse(f.cursor)
	if must(t, err); f.cursor == "" {
		f.streams, f.began = map[Stream][]Record{}, m.feed.count
	}
	limit, want := rapid.IntRange(0, 3).Draw(t, "limit"), m.feed.after(f.passed)
	got, next, err := readFeed(m.j, after, limit)
	if m.feed.forgotten > max(f.passed, f.began) {
		wantErr(t, err, commits.ErrExpired)
		*f = follower{}
		return
	}
	must(t, err)
	caughtUp := limit == 0 || len(want) < limit
	if f.cursor, f.passed = next.String(), m.feed.count; !caughtUp {
		want, f.passed = want[:limit], want[limit-1].At
	}
	sameEntries(t, got, want)
	for _, e := range got {
		if f.streams[streamIn(e)] = append(f.streams[streamIn(e)], Record(e.Record)); e.Action == commits.Deleted {
			delete(f.streams, streamIn(e))
		}
	}
	if caughtUp && !maps.EqualFunc(f.streams, m.streams, func(a, b []Record) bool { return slices.EqualFunc(a, b, sameRecord) }) {
		t.Fatalf("a follower that has caught up has other records than the store")
	}
}

// tidy sweeps, and may forget all deletions but the latest.
func (m *machine) tidy(t *rapid.T) {
	must(t, m.j.store.order.sweep())
	if !rapid.Bool().Draw(t, "forget") {
		return
	}
	must(t, m.j.Commits().ForgetDeletions(context.Background(), time.Now().Add(time.Hour)))
	deletions := slices.DeleteFunc(slices.Clone(m.feed.entries), func(e commits.Entry) bool { return e.Action != commits.Deleted })
	if len(deletions) > 1 {
		m.feed.forgotten = deletions[len(deletions)-2].At
	}
	m.feed.entries = slices.DeleteFunc(m.feed.entries, func(e commits.Entry) bool { return e.Action == commits.Deleted && e.At <= m.feed.forgotten })
}
