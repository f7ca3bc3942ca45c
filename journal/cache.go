package journal

import (
	"cmp"
	"container/list"
	"sync"
	"unsafe"
)

// The bounds of the blocks that are kept decompressed. The feed has a cache of its own, as a follower reads everything once.
const (
	cacheBytes     = 64 << 20
	feedCacheBytes = 8 << 20
)

// blockCache keeps the blocks that were read last. Its zero value is empty, and it is safe for concurrent use.
//
// It never answers with a stale one: a block is asked for by its stored value, and no two have the same name.
type blockCache struct {
	limit int // cacheBytes if 0

	mu sync.Mutex
	// byStream has a stream's blocks by the record before them, so that one which is topped up replaces itself.
	byStream map[Stream]map[uint64]*list.Element
	used     list.List // of *cachedBlock, the last read first
	bytes    int
}

// blockName has a block's time, since a stream that is deleted and imported again has the same row keys.
type blockName struct {
	key    [rowKeySize]byte
	header [blockPrefix]byte
}

func (n *blockName) place() (s Stream, prev uint64) {
	return streamOf(n.key[:]), bigEndian.Uint64(n.header[blockPrevAt:])
}

type cachedBlock struct {
	name  blockName
	rows  []row // never changed, so readers can share them
	bytes int
}

// read is [decodeBlock] through the cache, which may be nil.
func (c *blockCache) read(key, value []byte) ([]row, error) {
	if c == nil || len(key) != rowKeySize {
		return decodeBlock(key, value)
	}
	name := blockName{[rowKeySize]byte(key), [blockPrefix]byte(value)}
	if rows := c.find(name); rows != nil {
		return rows, nil
	}
	rows, err := decodeBlock(key, value)
	if err == nil {
		const bookkeeping = 512
		c.keep(&cachedBlock{name, rows, bookkeeping + sizeOfBlock(name.header[:]) + len(rows)*int(unsafe.Sizeof(row{}))})
	}
	return rows, err
}

func (c *blockCache) find(name blockName) []row {
	s, prev := name.place()
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byStream[s][prev]
	if e == nil || e.Value.(*cachedBlock).name != name {
		return nil
	}
	c.used.MoveToFront(e)
	return e.Value.(*cachedBlock).rows
}

func (c *blockCache) keep(b *cachedBlock) {
	s, prev := b.name.place()
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.byStream[s][prev]; earlier != nil {
		c.drop(earlier)
	}
	if c.byStream == nil {
		c.byStream = map[Stream]map[uint64]*list.Element{}
	}
	if c.byStream[s] == nil {
		c.byStream[s] = map[uint64]*list.Element{}
	}
	c.byStream[s][prev] = c.used.PushFront(b)
	for c.bytes += b.bytes; c.bytes > cmp.Or(c.limit, cacheBytes); {
		c.drop(c.used.Back())
	}
}

// forget drops the blocks of a stream that is deleted.
func (c *blockCache) forget(s Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.byStream[s] {
		c.drop(e)
	}
}

// drop is for a caller that holds mu.
func (c *blockCache) drop(e *list.Element) {
	b := c.used.Remove(e).(*cachedBlock)
	c.bytes -= b.bytes
	s, prev := b.name.place()
	if delete(c.byStream[s], prev); len(c.byStream[s]) == 0 {
		delete(c.byStream, s)
	}
}
