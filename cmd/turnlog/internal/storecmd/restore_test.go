package storecmd

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/internal/replica"
	"github.com/turnlog/turnlog/journal"
)

// Its order of commits is derived, so its imported session looks like one append whose numbers skip.
func TestAStoreOfFormat1ComesBackFromItsReplica(t *testing.T) {
	folder, _ := fixture(t, "format1")
	from, to := t.TempDir(), t.TempDir()
	r, err := replica.Open(from, folder.Data, 0, zerolog.Nop())
	must(t, err)
	j, err := journal.Open(folder.Data, options())
	must(t, err)
	must(t, r.Start(j.Commits()))
	r.Close()
	must(t, j.Close())

	_, err = replica.Restore{Dir: to, Journal: options()}.From(t.Context(), from)
	must(t, err)
	j, err = journal.Open(to, options())
	must(t, err)
	defer j.Close()
	wantSameReplies(t, j, "format1")
}

func TestTimesAsPeopleWriteThem(t *testing.T) {
	want := time.Date(2026, 5, 17, 9, 30, 0, 0, time.UTC)
	for text, good := range map[string]bool{
		"2026-05-17T09:30:00Z": true, " 2026-05-17t09:30:00.000z\r\n": true, "2026-05-17 11:30:00+02:00": true,
		"2026-05-17 09:30:00": false, "yesterday": false, "": false,
	} {
		var m moment
		if err := m.UnmarshalText([]byte(text)); (err == nil) != good || good && !m.time.Equal(want) {
			t.Errorf("%q gave %s: %v", text, m.time, err)
		}
	}
}
