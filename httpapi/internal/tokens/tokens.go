// Package tokens keeps the API's named tokens. Each is a stream of one private record, which
// holds a hash of the secret. Secrets are 130 random bits, so a fast hash is enough.
package tokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// Max is how many named tokens a store holds.
const Max = 10_000

// Errors of a [Store]. None holds a secret.
var (
	ErrUnknown  = errors.New("the token is unknown, expired or revoked")
	ErrNotFound = errors.New("no token has this name")
	ErrExists   = errors.New("a token has this name already")
	ErrTooMany  = errors.New("too many tokens")
)

// Grant is what a token allows. Its JSON is both stored and served.
type Grant struct {
	Name      string    `json:"name"`
	Scope     string    `json:"scope"`
	Session   uuid.UUID `json:"session_id,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	Owner     string    `json:"owner,omitzero"` // the end user whose token it is
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (g *Grant) hasExpired() bool { return !g.ExpiresAt.IsZero() && !time.Now().Before(g.ExpiresAt) }

// stored is a token's record.
type stored struct {
	Grant
	Hash []byte `json:"sha256"`
}

// Token is a grant in force.
type Token struct {
	Grant
	stream   journal.Stream
	hash     string
	lifetime context.Context
	end      context.CancelFunc
}

// Lifetime ends when the token is revoked. It is nil for the owner's, which cannot be.
func (t *Token) Lifetime() context.Context { return t.lifetime }

// Store answers from memory, and is safe for concurrent use.
type Store struct {
	journal *journal.Journal
	owner   *Token

	writeMu sync.Mutex // held across a commit, which must not delay checks

	mu     sync.RWMutex
	byHash map[string]*Token
	byName map[string]*Token // in lower case
}

// Open reads the tokens in j, which may be nil if none will be created. The owner's
// secret is never stored. A damaged token is left out, which only locks its holder out.
func Open(j *journal.Journal, ownerSecret string, owner Grant, log zerolog.Logger) (*Store, error) {
	s := &Store{journal: j, byHash: map[string]*Token{}, byName: map[string]*Token{}}
	s.owner = &Token{Grant: owner, hash: hash(ownerSecret)}
	s.add(s.owner)
	if j == nil {
		return s, nil
	}
	heads, _, err := j.Recent(event.TokenStream, 0, 2*Max)
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		if err := s.load(head); err != nil {
			log.Error().Err(err).Msg("a stored token cannot be read, and will not be accepted")
		}
	}
	return s, nil
}

func (s *Store) load(head journal.Head) error {
	record, err := s.journal.Get(head.Stream, head.Tip)
	if err != nil {
		return err
	}
	var content stored
	if err := json.Unmarshal(record.Data, &content); err != nil {
		return err
	}
	s.add(newToken(head.Stream, content))
	return nil
}

func newToken(stream journal.Stream, content stored) *Token {
	t := &Token{Grant: content.Grant, stream: stream, hash: string(content.Hash)}
	t.lifetime, t.end = context.WithCancel(context.Background())
	return t
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

func (s *Store) add(t *Token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHash[t.hash], s.byName[strings.ToLower(t.Name)] = t, t
}

func (s *Store) named(name string) (t *Token, count int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[strings.ToLower(name)], len(s.byName) - 1
}

// Check returns a secret's token. It looks up the hash, so its timing says nothing about any secret.
func (s *Store) Check(secret string) (*Token, error) {
	sum := hash(secret)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.byHash[sum]; t != nil && !t.hasExpired() {
		return t, nil
	}
	return nil, ErrUnknown
}

// Create stores a token, and returns its secret for the only time. Names differ by more than letter case.
func (s *Store) Create(ctx context.Context, grant Grant) (_ *Token, secret string, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := ctx.Err(); err != nil { // The caller's own token may have been revoked while it waited.
		return nil, "", err
	}
	if err := s.makeRoom(grant.Name); err != nil {
		return nil, "", err
	}
	secret, grant.CreatedAt = "tl_"+rand.Text(), time.Now().UTC()
	content := stored{grant, []byte(hash(secret))}
	data, err := json.Marshal(content)
	if err != nil {
		return nil, "", err
	}
	stream := journal.Stream{Kind: event.TokenStream, ID: uuid.New()}
	if _, err := s.journal.Append(ctx, stream, journal.Record{Private: true, Data: data}); err != nil {
		return nil, "", err
	}
	t := newToken(stream, content)
	s.add(t)
	return t, secret, nil
}

// makeRoom frees a name and a place for a token, at the cost of one that has expired.
func (s *Store) makeRoom(name string) error {
	switch taken, count := s.named(name); {
	case taken != nil && taken.hasExpired():
		return s.remove(taken)
	case taken != nil:
		return ErrExists
	case count < Max:
		return nil
	}
	if expired := s.matching((*Grant).hasExpired); len(expired) > 0 {
		return s.remove(expired[0])
	}
	return ErrTooMany
}

func (s *Store) matching(matches func(*Grant) bool) (found []*Token) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, t := range s.byName {
		if t != s.owner && matches(&t.Grant) {
			found = append(found, t)
		}
	}
	return found
}

// List returns the named tokens that are in force, by name.
func (s *Store) List() []Grant {
	grants := []Grant{}
	for _, t := range s.matching(func(g *Grant) bool { return !g.hasExpired() }) {
		grants = append(grants, t.Grant)
	}
	slices.SortFunc(grants, func(a, b Grant) int { return cmp.Compare(a.Name, b.Name) })
	return grants
}

// Revoke removes a token for good, and ends its [Token.Lifetime].
func (s *Store) Revoke(ctx context.Context, name string) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	t, _ := s.named(name)
	if t == nil || t == s.owner {
		return ErrNotFound
	}
	return s.remove(t)
}

// RevokeOwned revokes every token of an end user, and counts them.
func (s *Store) RevokeOwned(ctx context.Context, endUser string) (revoked int, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	for _, t := range s.matching(func(g *Grant) bool { return g.Owner == endUser }) {
		if err := ctx.Err(); err != nil {
			return revoked, err
		}
		if err := s.remove(t); err != nil {
			return revoked, err
		}
		revoked++
	}
	return revoked, nil
}

// remove needs writeMu held.
func (s *Store) remove(t *Token) error {
	if err := s.journal.Delete(t.stream); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byHash, t.hash)
	delete(s.byName, strings.ToLower(t.Name))
	t.end()
	return nil
}
