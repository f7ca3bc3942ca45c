package sse

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/turnlog/turnlog/journal"
)

const (
	// cacheBytes bounds a hub's cache. Only an entry of more than half of it can take it further.
	cacheBytes = 64 << 20
	// entryOverhead is about what an entry takes beside its content.
	entryOverhead = 256
	// cacheAge is how long an entry lasts unused, at least if there is room, and at most twice.
	cacheAge = 15 * time.Second
)

// recordID names a record in its stream. Its time tells it from one with the same number
// in a stream that was deleted and imported again.
type recordID struct {
	seq  uint64
	time int64
}

func idOf(r *journal.Record) recordID { return recordID{r.Seq, r.Time.UnixNano()} }

// recordRef is enough to read a record again.
type recordRef struct {
	stream journal.Stream
	recordID
	size int
}

func refTo(stream journal.Stream, r *journal.Record) recordRef {
	return recordRef{stream, idOf(r), len(r.Data)}
}

func (r recordRef) isLarge() bool { return r.size > largeBytes }

// cache holds what was made of records, so that subscribers share the work and the memory.
// Nobody can pin an entry, so there is always room and nobody waits for it.
//
// It has two generations. An entry that is used moves to the young one, and when that
// is full, or after cacheAge, the old one is dropped.
type cache struct {
	journal *journal.Journal
	bulk    throttle
	making  singleflight.Group

	mu         sync.Mutex
	limit      int
	young, old map[cacheKey]cacheEntry
	youngBytes int
	expiring   bool // a timer is set
}

type cacheKey struct {
	record recordRef
	form   string
}

type cacheEntry struct {
	value any
	size  int
}

func newCache(j *journal.Journal, bulk throttle) *cache {
	return &cache{journal: j, bulk: bulk, limit: cacheBytes, young: map[cacheKey]cacheEntry{}}
}

// get returns an entry's value. Of all who miss it at once, one makes it.
func (c *cache) get(key cacheKey, build func() (value any, size int, err error)) (any, error) {
	if value, ok := c.find(key); ok {
		return value, nil
	}
	value, err, _ := c.making.Do(fmt.Sprint(key), func() (any, error) {
		if value, ok := c.find(key); ok {
			return value, nil
		}
		value, size, err := build()
		if err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.keep(key, cacheEntry{value, size + entryOverhead})
		}
		return value, err
	})
	return value, err
}

func (c *cache) find(key cacheKey) (value any, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.young[key]
	if !ok {
		if e, ok = c.old[key]; ok {
			delete(c.old, key)
			c.keep(key, e)
		}
	}
	return e.value, ok
}

// keep adds an entry to the young generation. The caller holds mu.
func (c *cache) keep(key cacheKey, e cacheEntry) {
	if c.youngBytes+e.size > c.limit/2 {
		c.age()
	}
	c.young[key] = e
	c.youngBytes += e.size
	if !c.expiring {
		c.expiring = true
		time.AfterFunc(cacheAge, c.expire)
	}
}

func (c *cache) age() { c.old, c.young, c.youngBytes = c.young, map[cacheKey]cacheEntry{}, 0 }

func (c *cache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.age()
	if c.expiring = len(c.old) > 0; c.expiring {
		time.AfterFunc(cacheAge, c.expire)
	}
}

// read shows a record's data to take, inside a read transaction.
func (c *cache) read(ref recordRef, take func(data []byte)) error {
	found := false
	_, err := c.journal.Scan(ref.stream, ref.seq, func(r journal.Record) bool {
		if found = idOf(&r) == ref.recordID; found {
			take(r.Data)
		}
		return false
	})
	if err == nil && !found {
		return fmt.Errorf("%w: %s was deleted", journal.ErrNotFound, ref.stream)
	}
	return err
}
