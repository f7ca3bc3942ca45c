package search

import (
	"slices"
	"sync"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
)

// contents are the index at one moment.
type contents struct {
	segments []segment      // the oldest first, and so those in files before those in memory
	cursor   commits.Cursor // They have all that comes before it,
	gaps     gaps           // but for some of these sessions' text.

	built       bool      // The follower has been at the feed's end.
	behindSince time.Time // when the oldest commit came that it has yet to index; zero if there is none
}

// release gives up a reference to each segment. A file is unmapped with its last.
func (c contents) release() {
	for _, s := range c.segments {
		_ = s.data.DecRef() // It was only read.
	}
}

// unfiled returns the segments that are only in memory.
func (c contents) unfiled() []segment {
	first := slices.IndexFunc(c.segments, func(s segment) bool { return s.file == nil })
	if first < 0 {
		return nil
	}
	return c.segments[first:]
}

func (c contents) checkUntouched() error {
	for _, s := range c.segments {
		if err := s.file.checkUntouched(); err != nil {
			return err
		}
	}
	return nil
}

func sizeOf(segments []segment) (size int64) {
	for _, s := range segments {
		size += s.size
	}
	return size
}

// shared is the contents as the follower, the keeper and searches share them. It holds a reference to each segment.
// The follower adds segments and marks passages as dead. Only the keeper takes segments out.
type shared struct {
	mu  sync.Mutex
	now contents
}

// borrow returns a copy, which the caller releases.
func (s *shared) borrow() contents {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.now
	c.segments = slices.Clone(c.segments)
	for _, held := range c.segments {
		held.data.AddRef()
	}
	return c
}

func (s *shared) change(change func(*contents)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.now)
}

func (s *shared) replace(with contents) {
	s.change(func(c *contents) { *c, with = with, *c })
	with.release()
}
