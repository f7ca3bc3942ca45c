package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const keyLifetime = 24 * time.Hour

// Origin says who made a request, and how to know it again. The zero value is an anonymous, unrepeatable one.
type Origin struct {
	Caller string // the authenticated name, recorded with a gate's answer
	// Key makes the request take effect once in 24 hours, per caller, operation and session.
	Key string
	// Body is the request as it was sent. A repeat with another one is [ErrIdempotencyConflict].
	Body []byte
	// Owner is the end user that the request is bound to, if any. It keeps their keys apart from others',
	// and grants nothing: whether the session is theirs is for the caller to check.
	Owner string
}

// Receipt is the result of a request, which a repeat gets again.
type Receipt struct {
	SessionID uuid.UUID `json:"session_id"`
	CommandID uuid.UUID `json:"command_id,omitzero"` // set if there was input
}

// usedKey is the content of a KeyUsed record.
type usedKey struct {
	Receipt
	BodyHash []byte `json:"body_sha256"`
}

// claim is a request's hold on its idempotency key. The zero value is for a request with none.
type claim struct {
	key      string
	bodyHash []byte
}

// record puts the key into the commit of its effect.
func (c claim) record(b *batch, receipt Receipt) {
	if c.key != "" {
		b.addPrivate(event.KeyUsed, c.key, b.encode(usedKey{receipt, c.bodyHash}))
	}
}

// keyLocks make concurrent repeats wait for the first, in fixed memory.
type keyLocks [1 << 12]sync.Mutex

// once runs do, unless origin's key has been used in scope: then it returns the receipt of that use.
func (r *Registry) once(origin Origin, scope string, do func(claim) (Receipt, error)) (Receipt, error) {
	if origin.Key == "" {
		return do(claim{})
	}
	if origin.Owner != "" {
		scope += " for " + origin.Owner
	}
	// Hashed, because a key may be a secret, and to keep the index small.
	key, body := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", scope, origin.Caller, origin.Key)), sha256.Sum256(origin.Body)
	c := claim{string(key[:16]), body[:]}
	lock := &r.keyLocks[(int(key[0])<<8|int(key[1]))%len(r.keyLocks)]
	lock.Lock()
	defer lock.Unlock()

	_, record, err := r.journal.Find(event.SessionStream, c.key)
	if errors.Is(err, journal.ErrNotFound) || (err == nil && time.Since(record.Time) >= keyLifetime) {
		return do(c)
	}
	if err != nil {
		return Receipt{}, err
	}
	var used usedKey
	if err := json.Unmarshal(record.Data, &used); err != nil {
		return Receipt{}, err
	}
	if !bytes.Equal(used.BodyHash, c.bodyHash) {
		return Receipt{}, ErrIdempotencyConflict
	}
	return used.Receipt, nil
}
