package storecmd

import (
	"testing"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal"
)

// The first half is read from the store as it is, and the rest once it has format 2 and is compacted.
func TestFeedHasAllThatAStoreOfFormat1Held(t *testing.T) {
	folder, _ := fixture(t, "format1")
	var (
		cursor commits.Cursor
		latest int64
		tips   = map[journal.Stream]uint64{}
	)
	read := func(readOnly bool, limit int) *journal.Journal {
		opts := options()
		opts.ReadOnly = readOnly
		j, err := journal.Open(folder.Data, opts)
		must(t, err)
		var entries []commits.Entry
		cursor, err = j.Commits().Read(t.Context(), cursor, commits.AllKinds, func(e commits.Entry) bool {
			entries = append(entries, e)
			return len(entries) != limit
		})
		must(t, err)
		for _, e := range entries {
			s := journal.Stream{Kind: journal.Kind(e.Kind), ID: e.ID}
			var next uint64
			_, err := j.Scan(s, tips[s]+1, func(r journal.Record) bool { next = r.Seq; return false })
			if must(t, err); e.Record.Seq != next || e.Record.Time.UnixNano() < latest {
				t.Fatalf("record %d of %s came in place of %d, or too late", e.Record.Seq, s, next)
			}
			tips[s], latest = next, e.Record.Time.UnixNano()
		}
		return j
	}
	must(t, read(true, 20).Close())
	must(t, read(false, 5).Close())
	must(t, journal.Compact(t.Context(), folder.Data, options(), journal.CompactOptions{}))
	j := read(false, 0)
	defer j.Close()
	if len(tips) != 6 {
		t.Errorf("the feed has %d streams, want four sessions, a relay and a token", len(tips))
	}
	for s, tip := range tips {
		if head, err := j.Head(s); err != nil || head.Tip != tip {
			t.Errorf("the feed has %s up to %d of %d: %v", s, tip, head.Tip, err)
		}
	}
}
