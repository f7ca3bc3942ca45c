package journal

import (
	"bytes"
	"math"

	"go.etcd.io/bbolt"
)

// Count returns how many places the list of a label has. It reads only that list's index and no stream,
// so it suits a gauge. A stream that is written to meanwhile may be counted as it was, or not at all.
func (j *Journal) Count(kind Kind, label string) (int, error) {
	m := j.store.memory
	unfiled := m.candidates(Listing{Kind: kind, Label: label, Order: OldestFirst}, math.MaxInt)
	count, counted := 0, make(map[Stream]bool, len(unfiled))
	m.mu.RLock()
	for _, c := range unfiled {
		s := Stream{kind, c.ID}
		if _, unfinished := m.unfinished[s]; unfinished || m.tails[s] != nil { // Labels that were made at the start outlast a delete.
			count, counted[s] = count+1, true
		}
	}
	m.mu.RUnlock()

	var filed []Stream
	err := j.store.disk.view(func(tx *bbolt.Tx) error {
		if tx.Bucket(labelsBucket) == nil { // Format 1 has none.
			return nil
		}
		c, prefix := tx.Bucket(labelsBucket).Cursor(), listName{kind, label}.prefix()
		for key, _ := c.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = c.Next() {
			filed = append(filed, streamOfLabel(key))
		}
		return nil
	})
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range filed {
		if m.tails[s] == nil && !counted[s] { // Otherwise memory has the last word.
			count++
		}
	}
	return count, advise(err)
}
