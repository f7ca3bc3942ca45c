package replica

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal"
)

func TestARestoredStoreJumpsAndGoesOnWithItsReplica(t *testing.T) {
	s := started(t, t.TempDir(), newSite(t))
	s.write(1, "fifth", "two")
	s.awaitCaughtUp()
	shipped, err := s.Commits().End()
	must(t, err)
	want := s.feed(all)
	s.site.setHooks(away, nil)
	s.write(1, "lost with the disk")
	lost, err := s.Commits().End()
	must(t, err)
	s.stop()
	s.site.setHooks(nil, nil)

	restored := s.site.wantRestores(t, all, want)
	must(t, restored.start())
	restored.write(1, "after")
	if head, err := restored.Head(stream(1)); err != nil || head.Tip < uint64(time.Now().Add(-time.Hour).UnixMicro()) {
		t.Errorf("the stream goes on at %d: %v", head.Tip, err)
	}
	if feed := restored.Commits(); feed.Check(shipped) != nil || !errors.Is(feed.Check(lost), commits.ErrDiverged) {
		t.Errorf("a follower's cursor gets %v, and one past the replica %v", feed.Check(shipped), feed.Check(lost))
	}
	restored.awaitCaughtUp()
	if snapshots := s.site.names("snapshots/*"); len(snapshots) != 1 {
		t.Errorf("it needed a new snapshot: %v", snapshots)
	}
	s.site.wantRestores(t, all, restored.feed(all))
}

func TestRestoringToATime(t *testing.T) {
	early := time.Now()
	s := started(t, t.TempDir(), newSite(t))
	s.awaitCaughtUp()
	var times []time.Time
	for i := range 4 {
		times = append(times, s.write(i%2, filler(400), filler(400), "end"))
	}
	s.awaitCaughtUp()
	for _, at := range times {
		s.site.wantRestores(t, at, s.feed(at))
		s.site.wantRestores(t, at.Add(-1), s.feed(at.Add(-1)))
	}
	s.site.wantRestores(t, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), s.feed(all))
	_, _, err := s.site.restore(t, Restore{At: early})
	wantError(t, err, "goes back only to")

	trial := s.site.wantRestores(t, times[1], s.feed(times[1]))
	s.write(0, "the first server goes on")
	s.awaitCaughtUp()
	wantError(t, trial.start(), "is ahead of this store")

	back, leftBehind := s.site.wantRestores(t, times[1], s.feed(times[1])), s.feed(times[3])
	must(t, back.start())
	back.awaitCaughtUp()
	eventually(t, "the first server to notice", s.isRefused)
	back.write(0, "another history")
	back.awaitCaughtUp()
	s.site.wantRestores(t, all, back.feed(all))
	s.site.wantRestores(t, times[3], leftBehind)
}

// twoSnapshots has objects of every group, and commits that span several.
func twoSnapshots(t *testing.T) *server {
	s := newServer(t, t.TempDir(), newSite(t))
	s.write(1, filler(400))
	s.write(2, filler(100))
	for i := range 2 {
		must(t, s.start())
		s.awaitCaughtUp()
		s.load(3+i, filler(400), filler(400), "end")
		s.write(1, filler(400), filler(400), "end")
		if s.replica.Close(); i == 0 {
			must(t, s.replica.keeper.takeSnapshot(t.Context(), false))
		}
	}
	return s
}

func TestDamageGivesAnErrorOrAnHonestEarlierPoint(t *testing.T) {
	s := twoSnapshots(t)
	want, names := s.feed(all), s.site.names("*/*")
	for how, spoil := range map[string]func(path string) error{
		"missing":   os.Remove,
		"cut short": func(path string) error { return os.Truncate(path, 120) },
		"another": func(path string) error {
			return errors.Join(os.Remove(path), os.Link(filepath.Join(s.site.dir, nameOf(logGroup, 1)), path))
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			var failed, passedOver int
			for _, name := range names {
				at := siteAt(t, copyOf(t, s.site.dir))
				must(t, spoil(filepath.Join(at.dir, name)))
				restored, result, err := at.restore(t, Restore{})
				if err != nil {
					failed++
					wantError(t, err, name)
					restored, result, err = at.restore(t, Restore{Salvage: true})
					must(t, err)
					wantError(t, result.Cut, name)
				} else if name != names[0] || how != "missing" { // Nothing can tell that the newest was ever there.
					wantLines(t, restored.feed(all), want)
				}
				wantLines(t, restored.feed(all), s.feed(result.UpTo))
				passedOver += len(result.PassedOver)

				must(t, restored.start())
				restored.write(1, "it goes on")
				want := restored.feed(all)
				restored.stop()
				at.wantRestores(t, all, want).stop()
			}
			if failed == 0 || passedOver == 0 {
				t.Errorf("%d restores failed, and %d took the older snapshot", failed, passedOver)
			}
		})
	}
}

func TestWhatARestoreRefuses(t *testing.T) {
	s := twoSnapshots(t)
	_, err := Restore{Dir: s.dir, Journal: folds}.From(t.Context(), s.site.dir)
	wantError(t, err, "already has a store")
	_, _, err = newSite(t).restore(t, Restore{})
	wantError(t, err, "no replica there")
	_, _, err = s.site.restore(t, Restore{Settle: func(*journal.Journal) error { return errAway }})
	wantError(t, err, errAway.Error())

	// A service that fails is not damage, so not even a salvage stops short for it.
	s.site.setHooks(func(_ context.Context, verb, name string) error {
		if verb == "read" && name == s.site.names("log/*")[1] {
			return errAway
		}
		return nil
	}, nil)
	_, err = Restore{Dir: t.TempDir(), Journal: folds, Salvage: true}.from(t.Context(), s.site, quick)
	wantError(t, err, errAway.Error())

	must(t, os.RemoveAll(filepath.Join(s.site.dir, partGroup)))
	_, _, err = s.site.restore(t, Restore{Salvage: true})
	wantError(t, err, "no whole snapshot")
	must(t, os.RemoveAll(filepath.Join(s.site.dir, snapshotGroup)))
	_, _, err = s.site.restore(t, Restore{Salvage: true})
	wantError(t, err, "has no snapshot")
}

func TestLargeCommitsComeBack(t *testing.T) {
	s := newServer(t, t.TempDir(), newSite(t))
	s.tuning.objectBytes = defaultTuning.objectBytes
	must(t, s.start())
	large := strings.Repeat("large ", 1<<19)
	s.write(1, large, large, large, "end")
	s.write(1, large, large)
	s.awaitCaughtUp()
	restored, _, err := s.site.restore(t, Restore{})
	must(t, err)
	var sizes []int
	_, err = restored.Scan(stream(1), 1, func(r journal.Record) bool { sizes = append(sizes, len(r.Data)); return true })
	if err != nil || len(sizes) != 6 || sizes[5] != len(large) {
		t.Errorf("got records of %v bytes: %v", sizes, err)
	}
}

func TestARestoredFileDoesNotKeepTheRoomOfALongLog(t *testing.T) {
	s := newServer(t, t.TempDir(), newSite(t))
	s.tuning.objectBytes = defaultTuning.objectBytes
	texts := slices.Repeat([]string{filler(4001)}, 100)
	for n := range 160 {
		s.write(n, texts...)
	}
	must(t, s.start())
	s.awaitCaughtUp()
	restored, _, err := s.site.restore(t, Restore{})
	must(t, err)
	info, err := os.Stat(filepath.Join(restored.dir, journal.FileName))
	if must(t, err); info.Size() > 20<<20 {
		t.Errorf("64 MB that compress to almost nothing take %d bytes", info.Size())
	}
}
