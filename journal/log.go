package journal

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"
)

// bbolt writes a leaf whole and never splits one of four keys or fewer, so a piece is written again with its next
// neighbours. A commit that fits in a small piece lives with that. A longer one is cut in large pieces, of which two make one
// write, and ends with enough empty ones that the next commit finds a leaf of its own.
const (
	smallPieceBytes = 8000
	logPieceBytes   = 32<<10 - 64
	emptyPieces     = 4
)

// appendLog writes a run of entries after the piece end, and returns its last piece.
// An entry may span pieces; a commit starts a new piece.
func appendLog(tx *bbolt.Tx, end uint64, run []byte) (uint64, error) {
	pieces := slices.Collect(slices.Chunk(run, logPieceBytes))
	if len(run) > smallPieceBytes {
		pieces = append(pieces, make([][]byte, emptyPieces)...)
	}
	log := packed(tx, logBucket)
	for _, piece := range pieces {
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
