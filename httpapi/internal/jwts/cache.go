package jwts

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	maxCacheBytes = 32 << 20
	entryBytes    = 512 // what an entry costs beside its claims, which are smaller than its token
	sweepInterval = time.Minute
)

type tokenHash = [sha256.Size]byte

// cache keeps verified tokens until they expire. When it is full, it drops some at random.
type cache struct {
	mu      sync.RWMutex
	entries map[tokenHash]*verified
	bytes   int
	swept   time.Time
}

func (c *cache) get(hash tokenHash) *verified {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[hash]
}

func (c *cache) put(hash tokenHash, token *verified) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[tokenHash]*verified{}
	}
	if now := time.Now(); now.Sub(c.swept) >= sweepInterval {
		c.swept = now
		for hash, known := range c.entries {
			if !now.Before(known.Expires) {
				c.drop(hash)
			}
		}
	}
	c.drop(hash)
	c.bytes += entryBytes + token.bytes
	for other := range c.entries {
		if c.bytes <= maxCacheBytes {
			break
		}
		c.drop(other)
	}
	c.entries[hash] = token
}

func (c *cache) drop(hash tokenHash) {
	if known := c.entries[hash]; known != nil {
		c.bytes -= entryBytes + known.bytes
		delete(c.entries, hash)
	}
}
