package quota

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestARateRefusesUntilItsPeriodEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate := NewRate(3, time.Minute)
		take := func(owner string, n int64, want time.Duration) {
			t.Helper()
			if wait := rate.Take(owner, n); wait != want {
				t.Fatalf("%s takes %d: told to wait %s, want %s", owner, n, wait, want)
			}
		}
		take("alice", 2, 0)
		time.Sleep(20 * time.Second)
		take("alice", 2, 40*time.Second)
		take("alice", 1, 0)
		take("alice", 0, 40*time.Second)
		take("bob", 3, 0)
		rate.Add("alice", -1)
		take("alice", 1, 0)

		time.Sleep(40 * time.Second)
		rate.Add("alice", -3) // of a period that is over
		take("alice", 4, time.Minute)
		take("alice", 3, 0)
		take("bob", 1, 20*time.Second)
	})
}

func TestMemoryIsBoundedAndACrowdLocksNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate, share := NewRate(1, time.Minute), NewShare(1)
		for i := range maxWindows + 100 {
			owner := strconv.Itoa(i)
			if rate.Take(owner, 1) != 0 || !share.Take(owner, 1) || share.Take(owner, 1) {
				t.Fatalf("owner %d did not get exactly one", i)
			}
			share.Give(owner, 1)
		}
		if len(rate.windows) != maxWindows || len(share.held) != 0 {
			t.Fatalf("%d windows and %d shares are kept", len(rate.windows), len(share.held))
		}
		time.Sleep(time.Minute)
		if rate.Add("late", 1); len(rate.windows) != 1 {
			t.Fatalf("%d windows outlast their period", len(rate.windows)-1)
		}
	})
}
