package replica

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
)

// Snapshots and pruning run all the time, and a tenth of the requests or of their answers are lost.
func TestRandomHistoriesComeBackWhole(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, at := rand.New(rand.NewPCG(seed, 0)), newSite(t)
			var requests atomic.Int64
			lossy := func(context.Context, string, string) error {
				if rand.New(rand.NewPCG(seed, uint64(requests.Add(1)))).IntN(20) == 0 {
					return errAway
				}
				return nil
			}
			s, next := newServer(t, t.TempDir(), at), 0
			var live, deleted []int
			texts := func() (texts []string) {
				for range 1 + random.IntN(5) {
					texts = append(texts, filler(random.IntN(250)))
				}
				return texts
			}
			for range 4 {
				s.retention = 40 * time.Millisecond
				must(t, s.start())
				at.setHooks(lossy, lossy)
				for range 30 {
					switch choice := random.IntN(10); {
					case choice == 0 && len(deleted) > 0:
						s.load(deleted[0], texts()...)
						live, deleted = append(live, deleted[0]), deleted[1:]
					case choice == 1:
						s.load(next, texts()...)
						live, next = append(live, next), next+1
					case choice < 4 || len(live) == 0:
						s.write(next, texts()...)
						live, next = append(live, next), next+1
					case choice < 6:
						i := random.IntN(len(live))
						must(t, s.Delete(stream(live[i])))
						deleted, live = append(deleted, live[i]), slices.Delete(live, i, i+1)
					default:
						s.write(live[random.IntN(len(live))], texts()...)
					}
				}
				at.setHooks(nil, nil)
				want := s.feed(all)
				s.stop()
				if restored := at.wantRestores(t, all, want); random.IntN(2) == 0 {
					s = restored
				} else {
					s = newServer(t, s.dir, at)
				}
			}
		})
	}
}

func TestAnAbsentReplicaDelaysNothingAndCatchesUp(t *testing.T) {
	at := newSite(t)
	stuck := make(chan struct{})
	free := sync.OnceFunc(func() { close(stuck) })
	defer free()
	at.setHooks(func(context.Context, string, string) error { <-stuck; return errAway }, nil) // as a dead mount does
	s := newServer(t, t.TempDir(), at)
	s.tuning.startWait, s.tuning.stopWait = time.Millisecond, time.Millisecond
	must(t, s.start())
	s.write(1, "while it hangs")
	if s.replica.lag() == 0 {
		t.Error("there is no lag")
	}
	s.stop()

	at.setHooks(away, nil)
	free()
	s = started(t, s.dir, at)
	eventually(t, "the failure to show", func() bool { return !s.replica.health.isUp() })
	at.setHooks(nil, nil)
	s.awaitCaughtUp()

	at.setHooks(away, nil)
	wrote := s.write(1, "while it fails")
	if least := time.Since(wrote); s.replica.lag() < least {
		t.Errorf("the lag is less than the %s since the commit", least)
	}
	at.setHooks(nil, nil)
	s.awaitCaughtUp()
	eventually(t, "the recovery to show", s.replica.health.isUp)
	at.wantRestores(t, all, s.feed(all))
}

func TestAStopShipsTheRest(t *testing.T) {
	s := newServer(t, t.TempDir(), newSite(t))
	s.tuning.shipEvery = time.Hour
	must(t, s.start())
	s.awaitCaughtUp()
	s.write(1, filler(500), "last")
	want := s.feed(all)
	s.stop()
	s.site.wantRestores(t, all, want)
}

func TestAnIdleServerOnlyLooks(t *testing.T) {
	s := started(t, t.TempDir(), newSite(t))
	s.write(1, "text")
	s.awaitCaughtUp()
	var looks, others atomic.Int64
	s.site.setHooks(func(_ context.Context, verb, name string) error {
		if verb == "list" && name == logGroup {
			looks.Add(1)
		} else if verb != "list" || name != snapshotGroup {
			others.Add(1)
		}
		return nil
	}, nil)
	began := time.Now()
	eventually(t, "ten looks", func() bool { return looks.Load() >= 10 })
	if took := time.Since(began); others.Load() > 0 || took < 8*quick.lookEvery {
		t.Errorf("ten looks took %s, with %d other requests", took, others.Load())
	}
}

func TestDeletedTextLeavesAnIdleReplica(t *testing.T) {
	s := started(t, t.TempDir(), newSite(t))
	s.write(1, "kept")
	s.write(2, "to forget")
	s.stop()
	must(t, os.WriteFile(filepath.Join(s.site.dir, logGroup, "notes.txt"), nil, 0o600))
	if !s.site.holds(t, "to forget") {
		t.Fatal("the text never reached the replica")
	}

	s = newServer(t, s.dir, s.site)
	s.retention = 100 * time.Millisecond
	must(t, s.start())
	must(t, s.Delete(stream(2)))
	eventually(t, "one snapshot, its part, its mark and the stranger's file to be all", func() bool {
		return s.replica.lag() == 0 && len(s.site.names("*/*")) == 4 && !s.site.holds(t, "to forget")
	})
	if len(s.site.names("log/notes.txt")) != 1 {
		t.Error("a file that is not the replica's was deleted")
	}
	want := s.feed(all)
	s.stop()
	s.site.wantRestores(t, all, want)
}

func TestNothingIsPrunedBeforeItsReplacementIsWhole(t *testing.T) {
	for name, spoil := range map[string]func(s *site, name string) error{
		"a snapshot is refused": func(s *site, name string) error {
			if !strings.HasPrefix(name, snapshotGroup) {
				return nil
			}
			_ = os.Remove(filepath.Join(s.dir, name))
			return errAway
		},
		"its parts are cut short": func(s *site, name string) error {
			if !strings.HasPrefix(name, partGroup) {
				return nil
			}
			return os.Truncate(filepath.Join(s.dir, name), 50)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t, t.TempDir(), newSite(t))
			s.awaitCaughtUp()
			s.write(1, "text")
			s.stop()

			s = newServer(t, s.dir, s.site)
			var attempts atomic.Int64
			s.site.setHooks(nil, func(_ context.Context, verb, name string) error {
				if verb != "create" {
					return nil
				} else if strings.HasPrefix(name, partGroup) {
					attempts.Add(1)
				}
				return spoil(s.site, name)
			})
			s.retention = 2 * time.Millisecond
			must(t, s.start())
			eventually(t, "several attempts", func() bool { return attempts.Load() >= 5 && !s.replica.health.isUp() })
			want := s.feed(all)
			s.stop()
			s.site.wantRestores(t, all, want)
		})
	}
}

func TestAStreamThatIsDeletedDuringASnapshotLeavesNoHole(t *testing.T) {
	s := newServer(t, t.TempDir(), newSite(t))
	s.write(1, filler(400))
	s.write(2, "the snapshot never gets this")
	reached, goOn := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(reached); <-goOn })
	s.site.setHooks(func(_ context.Context, verb, name string) error {
		if verb == "create" && strings.HasPrefix(name, partGroup) {
			hold()
		}
		return nil
	}, nil)
	must(t, s.start())
	<-reached
	s.write(2, "but the log gets this")
	eventually(t, "the log to go on", func() bool { return s.site.holds(t, "but the log") })
	must(t, s.Delete(stream(2)))
	close(goOn)
	s.awaitCaughtUp()
	s.site.wantRestores(t, all, s.feed(all))

	s.stop()
	must(t, os.Remove(filepath.Join(s.site.dir, s.site.names("log/*")[0]))) // with the deletion
	restored, result, err := s.site.restore(t, Restore{})
	must(t, err)
	if _, err := restored.Head(stream(2)); err == nil || result.DeletedUpTo.IsZero() {
		t.Errorf("the stream is there, or the restore does not say that it may be missing: %v, %+v", err, result)
	}
}

func TestALossInTheReplicaIsMended(t *testing.T) {
	for name, lose := range map[string]func(s *site) error{
		"a part":                    func(s *site) error { return os.Remove(filepath.Join(s.dir, s.names("parts/*")[0])) },
		"the snapshot":              func(s *site) error { return os.Truncate(filepath.Join(s.dir, s.names("snapshots/*")[0]), 99) },
		"the log's end":             func(s *site) error { return os.Remove(filepath.Join(s.dir, s.names("log/*")[0])) },
		"the log's last bytes":      func(s *site) error { return os.Truncate(filepath.Join(s.dir, s.names("log/*")[0]), 99) },
		"the log's middle":          func(s *site) error { return os.Remove(filepath.Join(s.dir, s.names("log/*")[1])) },
		"bytes of the log's middle": func(s *site) error { return os.Truncate(filepath.Join(s.dir, s.names("log/*")[1]), 99) },
		"the whole log":             func(s *site) error { return os.RemoveAll(filepath.Join(s.dir, logGroup)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, t.TempDir(), newSite(t))
			s.write(1, "in the snapshot")
			must(t, s.start())
			for range 3 {
				s.awaitCaughtUp()
				s.write(1, "in the log")
			}
			s.stop()
			must(t, lose(s.site))
			s = started(t, s.dir, s.site)
			s.awaitCaughtUp()
			s.site.wantRestores(t, all, s.feed(all))
		})
	}
}

func TestAReplicaThatIsEmptiedUnderAServerIsFilledAgain(t *testing.T) {
	s := started(t, t.TempDir(), newSite(t))
	s.write(1, "text")
	s.awaitCaughtUp()
	for _, group := range []string{snapshotGroup, partGroup, logGroup} {
		_ = os.Rename(filepath.Join(s.site.dir, group), filepath.Join(t.TempDir(), group)) // There may be no parts.
	}
	eventually(t, "a new snapshot", func() bool {
		restored, _, err := s.site.restore(t, Restore{})
		return err == nil && slices.Equal(restored.feed(all), s.feed(all))
	})
}

// strangers are stores that must not write to the replica of one that has gone on since they were made.
func strangers(t *testing.T) (at *site, dirs map[string]string, want []string) {
	s := started(t, t.TempDir(), newSite(t))
	s.write(1, "shared")
	backup, _, err := s.Backup(t.Context())
	must(t, err)
	data, err := io.ReadAll(backup)
	must(t, err)
	must(t, backup.Close())
	s.stop()
	dirs = map[string]string{"another store": t.TempDir(), "a backup": t.TempDir(), "a plain copy": copyOf(t, s.dir)}
	must(t, os.WriteFile(filepath.Join(dirs["a backup"], journal.FileName), data, 0o600))
	s = started(t, s.dir, s.site)
	s.write(1, "only in the replica")
	want = s.feed(all)
	s.stop()
	return s.site, dirs, want
}

func TestAReplicaOfAnotherStoreOrAheadIsLeftAlone(t *testing.T) {
	at, dirs, want := strangers(t)
	before := at.names("*/*")

	_, err := open(at, t.TempDir(), time.Hour, quick, zerolog.Nop())
	wantError(t, err, "holds another store")
	for name, dir := range dirs {
		s := newServer(t, dir, at)
		s.retention = time.Millisecond
		s.write(7, "later than all that the replica has")
		if name == "another store" {
			wantError(t, s.start(), "holds another store")
		} else {
			wantError(t, s.start(), "is ahead of this store")
		}

		at.setHooks(away, nil)
		must(t, s.start())
		at.setHooks(nil, nil)
		eventually(t, name+" to be refused once the replica answers", s.isRefused)
		s.write(7, "more")
		s.stop()
	}
	if after := at.names("*/*"); !slices.Equal(before, after) {
		t.Errorf("the replica went from %v to %v", before, after)
	}
	at.wantRestores(t, all, want)
}

func TestAReplicaThatCannotBeReadIsLeftAlone(t *testing.T) {
	at, dirs, _ := strangers(t)
	for _, name := range at.names("*/*") {
		must(t, os.Truncate(filepath.Join(at.dir, name), 10))
	}
	wantError(t, newServer(t, dirs["another store"], at).start(), "none of its newest objects can be read")
}

func TestOfTwoServersOneGoesOn(t *testing.T) {
	for _, overwrites := range []bool{false, true} {
		t.Run(fmt.Sprint("overwrites=", overwrites), func(t *testing.T) {
			at := newSite(t)
			at.overwrites = overwrites
			first := started(t, t.TempDir(), at)
			first.write(1, "shared")
			first.stop()
			both := []*server{newServer(t, copyOf(t, first.dir), at), newServer(t, first.dir, at)}
			for _, s := range both {
				s.tuning.lookEvery = time.Hour // so that it is the write that notices
				must(t, s.start())
				s.awaitCaughtUp()
			}
			winner, loser := both[0], both[1]
			winner.write(1, "one's")
			winner.awaitCaughtUp()
			loser.write(1, "the other's")
			eventually(t, "the refusal", loser.isRefused)
			winner.write(1, "one's again")
			winner.awaitCaughtUp()
			at.wantRestores(t, all, winner.feed(all))
		})
	}
}

func TestARivalBetweenALookAndAWriteIsNoticed(t *testing.T) {
	s := newServer(t, t.TempDir(), newSite(t))
	s.tuning.lookEvery = time.Hour
	must(t, s.start())
	s.write(1, "shared")
	s.awaitCaughtUp()
	rival := s.site.wantRestores(t, all, s.feed(all))
	must(t, rival.start())
	rival.write(1, "the rival's")
	rival.awaitCaughtUp()

	s.write(1, "too late")
	eventually(t, "the refusal", s.isRefused)
	s.site.wantRestores(t, all, rival.feed(all))
}

// As when a disk is mounted over the empty folder in which a server has begun a replica.
func TestAnotherStoresSnapshotIsNeverPruned(t *testing.T) {
	owner := newServer(t, t.TempDir(), newSite(t))
	owner.write(1, "the only copy")
	must(t, owner.start())
	owner.awaitCaughtUp()
	want := owner.feed(all)
	owner.stop()

	stray := started(t, t.TempDir(), newSite(t))
	for len(stray.site.names("log/*")) < 2+len(owner.site.names("log/*")) {
		stray.write(1, "text")
		stray.awaitCaughtUp()
	}
	stray.stop()
	newest := stray.site.names("log/*")[0]
	must(t, os.Link(filepath.Join(stray.site.dir, newest), filepath.Join(owner.site.dir, newest)))

	stray = newServer(t, stray.dir, owner.site)
	stray.retention = time.Millisecond
	must(t, stray.start())
	eventually(t, "a failure, or the loss", func() bool { return !stray.replica.health.isUp() || !owner.site.holds(t, "the only copy") })
	stray.stop()
	restored, _, err := owner.site.restore(t, Restore{Salvage: true})
	must(t, err)
	wantLines(t, restored.feed(all), want)
}
