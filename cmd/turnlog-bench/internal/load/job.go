package load

import (
	"time"

	"github.com/google/uuid"
)

// Job is the worker program's one argument, as JSON. One of its pointers is set.
type Job struct {
	Dir     string // the store
	Seed    *Seed
	Append  *Append
	Content *struct{}
}

// Seed makes a store of real sessions, and gives a [Seeded].
type Seed struct {
	Sessions int
	Prompt   string
}

// Seeded names the sessions of a store.
type Seeded struct {
	Sessions []uuid.UUID
	Long     uuid.UUID // a session with ten events for each of the others
}

// Append appends to a store, and gives the appends a second.
type Append struct {
	Writers  int
	Duration time.Duration
	Record   []byte
}

// Content is the bytes in a store's session records.
type Content struct {
	Public, Private float64
}
