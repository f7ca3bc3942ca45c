package journal

import (
	"bytes"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/journal/internal/pages"
)

// sealCheck checks the checksums of a bucket whose values have them.
type sealCheck struct {
	*scrubber
	bucket []byte
}

var sealedBuckets = [][]byte{purgeBucket, headsBucket, commitsBucket, deletionsBucket, lineageBucket, followersBucket}

func (c sealCheck) check(_ *pages.File, key, value []byte) {
	if key == nil || !slices.ContainsFunc(sealedBuckets, func(name []byte) bool { return bytes.Equal(name, c.bucket) }) {
		return
	}
	if _, ok := unseal(key, value); !ok {
		c.report(Stream{}, damaged("the entry %.40x of the bucket %q fails its checksum", key, c.bucket))
	}
}

func (sealCheck) settle() {}

// rowCheck decodes every record, and follows each stream's links up to its head. Between its steps streams are
// filed, purged and imported, so what looks wrong is only a suspicion, until a usual read of that place fails.
type rowCheck struct {
	*scrubber
	stream   Stream
	last     uint64 // of its records so far
	suspects []span
}

func (c *rowCheck) check(file *pages.File, key, value []byte) {
	if key != nil && len(key) != rowKeySize {
		c.report(Stream{}, damaged("a row has a key of %d bytes", len(key)))
		return
	}
	if key == nil || streamOf(key) != c.stream {
		if h, _, ok := decodeHead(c.stream.key(), file.Get(headsBucket, c.stream.key())); ok && h.Tip > c.last {
			c.suspect(h.Tip)
		}
		if key == nil {
			return
		}
		c.stream, c.last = streamOf(key), 0
	}
	if rows, err := decodeValue(key, value); err != nil || rows[0].prev != c.last {
		c.suspect(seqOf(key))
	}
	c.last = seqOf(key)
}

func (c *rowCheck) suspect(upTo uint64) {
	c.suspects = append(c.suspects, span{stream: c.stream, first: min(c.last+1, upTo), last: upTo})
}

func (c *rowCheck) settle() {
	rd := reader{c.store}
	for _, s := range c.suspects {
		t, err := rd.lookup(s.stream)
		if err == nil {
			err = rd.skim(&t, s.first, func(r Record) bool { return r.Seq < s.last })
		}
		if errors.Is(err, ErrDamaged) {
			c.report(s.stream, blame(s.stream, err))
		}
	}
	c.suspects = nil
}
