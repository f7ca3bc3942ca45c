package journal

import (
	"bytes"
	"cmp"
	"container/list"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
)

// logPieceBytes keeps the log's values small. bbolt never splits a leaf of four
// keys or fewer, so a large value would be written again with each of its next neighbours.
const logPieceBytes = 8000

// appendLog writes a run of entries after the piece end, and returns its last piece.
// An entry may span pieces; a commit starts a new piece.
func appendLog(tx *bbolt.Tx, end uint64, run []byte) (uint64, error) {
	log := packed(tx, logBucket)
	for piece := range slices.Chunk(run, logPieceBytes) {
		end++
		if err := log.Put(numberKey(end), piece); err != nil {
			return 0, err
		}
	}
	return end, log.SetSequence(end)
}

// trimLog removes the pieces up to end, which is the end of a commit. It takes
// one transaction, so that the log never starts in mid-entry.
func trimLog(tx *bbolt.Tx, end uint64) error {
	trimmed, err := metaNumber(tx, trimmedName)
	if err != nil {
		return err
	}
	log := tx.Bucket(logBucket)
	for n := trimmed + 1; n <= end; n++ {
		if err := log.Delete(numberKey(n)); err != nil {
			return err
		}
	}
	return setMetaNumber(tx, trimmedName, end)
}

// readLog returns the log's bytes and the number of its last piece. With an error come the bytes that could be read.
func readLog(tx *bbolt.Tx) (run []byte, end uint64, err error) {
	var pieces [][]byte
	err = guard(func() error {
		log := tx.Bucket(logBucket)
		end = log.Sequence()
		last, err := metaNumber(tx, trimmedName)
		inPlace := true
		c := log.Cursor()
		for key, piece := c.First(); key != nil; key, piece = c.Next() {
			last++
			if inPlace = inPlace && bytes.Equal(key, numberKey(last)); len(piece) <= logPieceBytes {
				pieces = append(pieces, bytes.Clone(piece))
			} else {
				inPlace = false
			}
		}
		if err == nil && (!inPlace || last != end) {
			return damaged("a piece of the log is missing or malformed, so any stream may have lost its latest records")
		}
		return err
	})
	return bytes.Join(pieces, nil), end, err
}

// replayLog rebuilds the tails at open. A damaged row costs only its stream. An error
// is for damage that could be any stream's, and comes after all that is whole has been replayed.
func (j *Journal) replayLog(tx *bbolt.Tx) error {
	run, end, err := readLog(tx)
	j.logEnd = end
	unreadable := 0
	for len(run) > 0 {
		if e, rest, ok := cutEntry(run); ok {
			j.replayEntry(tx, e)
			run = rest
		} else {
			unreadable, run = unreadable+1, run[1:]
		}
	}
	j.indexTails()
	if unreadable > 0 && err == nil {
		return damaged("%d bytes of the log are unreadable, so any stream may have lost its latest records", unreadable)
	}
	return err
}

// replayEntry skips what was filed or deleted before the log could be trimmed.
func (j *Journal) replayEntry(tx *bbolt.Tx, e entry) {
	s := streamOf(e.key())
	r, rowErr := decodeRow(e.key(), e.row())
	j.clock = max(j.clock, unixNano(r.Time))
	if _, deleted := j.hidden[s]; deleted {
		return
	}
	before, err := j.headForWrite(tx, s)
	if err == nil && seqOf(e.key()) <= before.Tip {
		return
	}
	var after Head
	if err = cmp.Or(err, rowErr); err == nil {
		after, err = before.with(r)
	}
	if err == nil {
		j.publish(before, after, e)
		return
	}
	// The entry is filed like any other, so that the damage stays in sight.
	j.publish(Head{Stream: s}, Head{Stream: s}, e)
	if t := j.tails[s]; t.damage == nil {
		t.damage = err
		j.opts.Log.Error().Err(advise(err)).Stringer("stream", s).Msg("a stream is damaged; the others are not affected")
	}
}

// indexTails lists every replayed stream by its head. What is on disk about one may be of any age.
func (j *Journal) indexTails() {
	j.recent = map[Kind]*list.List{}
	for _, t := range slices.SortedFunc(maps.Values(j.tails), func(a, b *tail) int { return a.head.Active.Compare(b.head.Active) }) {
		t.recent = nil
		j.touch(t)
		j.markUnfinished(t.head.Stream, t.head.unfinished)
	}
}
