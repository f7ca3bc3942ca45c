package commits

import (
	"iter"

	"github.com/google/uuid"
)

// Source is a copy of a store's feed from its beginning, of which the journal can make that store again.
type Source struct {
	StoreID   uuid.UUID
	Forgotten int64 // [Feed.Forgotten], as it was once the copy had been read
	// Entries yields them in order. Their Data must never change afterwards.
	Entries iter.Seq2[Entry, error]
}
