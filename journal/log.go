package journal

import (
	"fmt"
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
		key := numberKey(end)
		value := append(make([]byte, 0, len(piece)+crcSize), piece...)
		if err := log.Put(key, seal(value, 0, key)); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// trimLog removes the pieces up to end, which is the end of a commit. It takes
// one transaction, so that the log never starts in mid-entry.
func trimLog(tx *bbolt.Tx, end uint64) error {
	log := tx.Bucket(logBucket)
	first, _ := log.Cursor().First()
	if first == nil {
		return nil
	}
	for n := bigEndian.Uint64(first); n <= end; n++ {
		if err := log.Delete(numberKey(n)); err != nil {
			return err
		}
	}
	return nil
}

// readLog returns the entries in the log and the key of its last piece.
func readLog(tx *bbolt.Tx) (run []byte, end uint64, err error) {
	err = tx.Bucket(logBucket).ForEach(func(key, value []byte) error {
		piece, ok := unseal(key, value)
		if !ok || len(key) != 8 || (end != 0 && bigEndian.Uint64(key) != end+1) {
			return fmt.Errorf("%w: piece %x of the log fails its checksum or is out of place", ErrDamaged, key)
		}
		run, end = append(run, piece...), bigEndian.Uint64(key)
		return nil
	})
	return run, end, err
}

// replayLog rebuilds the tails at open. It skips what was filed or deleted before the log could be trimmed.
func (j *Journal) replayLog(tx *bbolt.Tx) error {
	run, end, err := readLog(tx)
	if err != nil {
		return err
	}
	j.logEnd = end
	for len(run) > 0 {
		e, rest, ok := cutEntry(run)
		if !ok {
			return fmt.Errorf("%w: the log ends in mid-record", ErrDamaged)
		}
		if err := j.replayEntry(tx, e); err != nil {
			return err
		}
		run = rest
	}
	return nil
}

func (j *Journal) replayEntry(tx *bbolt.Tx, e entry) error {
	r, err := decodeRow(e.key(), e.row())
	if err != nil {
		return err
	}
	s := streamOf(e.key())
	j.clock = max(j.clock, r.Time.UnixNano())
	if _, deleted := j.hidden[s]; deleted {
		return nil
	}
	before, err := j.headForWrite(tx, s)
	if err != nil || r.Seq <= before.Tip {
		return err
	}
	records := []Record{r}
	after, err := before.after(records)
	if err == nil {
		j.publish(before, after, records, e)
	}
	return err
}
