package journal

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// Recent returns a page of a kind's streams, the latest active first, and whether more follow.
// A stream that is too damaged to have a head is left out, so that it costs only itself.
func (j *Journal) Recent(kind Kind, skip, limit int) (page []Head, more bool, err error) {
	wanted := skip + limit + 1
	if wanted < 0 {
		return nil, false, nil
	}
	// Memory is asked first, as in reader.lookup. A stream's entry on disk is never
	// newer than its place in memory, so one that is cut here cannot surface there.
	fresh := j.store.memory.recentKeys(kind, wanted)
	inMemory := make(map[Stream]bool, len(fresh))
	for _, key := range fresh {
		inMemory[streamOfRecent(key)] = true
	}

	var streams []Stream
	err = j.store.disk.view(func(tx *bbolt.Tx) error {
		c := tx.Bucket(recentBucket).Cursor()
		filed, _ := seekBefore(c, []byte{byte(kind), 0xff})
		for n := 0; n < wanted; n++ {
			for isRecentKey(filed, kind) && inMemory[streamOfRecent(filed)] {
				filed, _ = c.Prev()
			}
			var next []byte
			switch {
			case isRecentKey(filed, kind) && (len(fresh) == 0 || bytes.Compare(filed, fresh[0]) > 0):
				next = filed
				filed, _ = c.Prev()
			case len(fresh) > 0:
				next, fresh = fresh[0], fresh[1:]
			default:
				return nil
			}
			if n >= skip {
				streams = append(streams, streamOfRecent(next))
			}
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	page, err = j.reader.heads(streams[:min(limit, len(streams))])
	return page, len(streams) > limit, err
}

// Idle returns the streams of a kind that have not been active since a time, the longest idle first.
func (j *Journal) Idle(kind Kind, since time.Time) ([]Head, error) {
	var streams []Stream
	seen, end := map[Stream]bool{}, Stream{Kind: kind}.recentKey(since)
	add := func(key []byte) {
		if s := streamOfRecent(key); !seen[s] && bytes.Compare(key, end) < 0 {
			seen[s], streams = true, append(streams, s)
		}
	}
	for _, key := range j.store.memory.recentKeys(kind, -1) {
		add(key)
	}
	err := j.store.disk.view(func(tx *bbolt.Tx) error {
		c := tx.Bucket(recentBucket).Cursor()
		for key, _ := c.Seek([]byte{byte(kind)}); isRecentKey(key, kind) && bytes.Compare(key, end) < 0; key, _ = c.Next() {
			add(key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	heads, err := j.reader.heads(streams)
	heads = slices.DeleteFunc(heads, func(h Head) bool { return !h.Active.Before(since) })
	slices.Reverse(heads)
	return heads, err
}

// Unfinished returns the streams of a kind whose folds say that they are, the latest active first.
// It takes time for those alone.
func (j *Journal) Unfinished(kind Kind) ([]Head, error) {
	return j.reader.heads(j.store.memory.unfinishedStreams(kind))
}

// heads looks up those of streams that still exist, and returns them the latest active first.
func (rd reader) heads(streams []Stream) ([]Head, error) {
	heads, filed := rd.memory.heads(streams)
	err := rd.disk.view(func(tx *bbolt.Tx) error {
		for _, s := range filed {
			h, err := rd.folds.filedHead(tx, s)
			switch {
			case errors.Is(err, ErrDamaged):
				rd.log.Error().Err(advise(err)).Msg("a damaged stream is left out of a list")
			case err != nil:
				return err
			case h.Tip > 0:
				heads = append(heads, h)
			}
		}
		return nil
	})
	slices.SortStableFunc(heads, func(a, b Head) int { return b.Active.Compare(a.Active) })
	return heads, advise(err)
}

func isRecentKey(key []byte, kind Kind) bool { return len(key) == rowKeySize && Kind(key[0]) == kind }

func streamOfRecent(key []byte) Stream { return Stream{Kind(key[0]), [16]byte(key[1+8:])} }
