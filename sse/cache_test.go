package sse

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheKeepsWhatIsUsedAndThenEmptiesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, builds := newCache(nil, nil), 0
		get := func(fault error) error {
			_, err := c.get(cacheKey{form: "used"}, func() (any, int, error) { builds++; return "value", 1, fault })
			return err
		}
		if err := get(io.ErrClosedPipe); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
		for range 10 {
			if err := get(nil); err != nil {
				t.Fatalf("a failure was kept: %v", err)
			}
			time.Sleep(cacheAge - time.Second)
		}
		time.Sleep(2 * cacheAge)
		c.mu.Lock()
		defer c.mu.Unlock()
		if left := len(c.young) + len(c.old); builds != 2 || left != 0 || c.expiring {
			t.Errorf("%d builds, %d entries left; a timer is set: %t", builds, left, c.expiring)
		}
	})
}
