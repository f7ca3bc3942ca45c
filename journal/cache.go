package journal

import (
	"container/list"
	"sync"
	"unsafe"
)

// cacheBytes bounds the blocks that are kept decompressed.
const cacheBytes = 64 << 20

// blockCache keeps the blocks that were read last. Its zero value is empty, and it is safe for concurrent use.
//
// Nothing in it goes stale: a block is only asked for by its stored value, and no two have the same name.
type blockCache struct {
	mu     sync.Mutex
	byName map[blockName]*list.Element
	used   list.List // of *cachedBlock, the last read first
	bytes  int
}

// blockName has a block's time, since a stream that is deleted and imported again has the same row keys.
type blockName struct {
	key    [rowKeySize]byte
	header [blockPrefix]byte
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
		const bookkeeping = 256
		c.keep(&cachedBlock{name, rows, bookkeeping + sizeOfBlock(name.header[:]) + len(rows)*int(unsafe.Sizeof(row{}))})
	}
	return rows, err
}

func (c *blockCache) find(name blockName) []row {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byName[name]
	if e == nil {
		return nil
	}
	c.used.MoveToFront(e)
	return e.Value.(*cachedBlock).rows
}

func (c *blockCache) keep(b *cachedBlock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[blockName]*list.Element{}
	}
	if c.byName[b.name] != nil { // Two readers missed it at once.
		return
	}
	c.byName[b.name] = c.used.PushFront(b)
	for c.bytes += b.bytes; c.bytes > cacheBytes; {
		oldest := c.used.Remove(c.used.Back()).(*cachedBlock)
		delete(c.byName, oldest.name)
		c.bytes -= oldest.bytes
	}
}
