// Package relay lets two coding agents agree on a contract, over REST and MCP, while its owner watches.
//
// A relay is one journal stream. The package guarantees that:
//   - a write is on disk before its reply, and a refused one stores nothing;
//   - a restart changes nothing that a participant can see, but for who is idle;
//   - codes and tokens are stored only as hashes;
//   - a hosted seat that owes something is woken, or the relay pauses and says why.
//
// Both transports, and the OpenAPI document, are made from one table of operations.
package relay

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
	"github.com/turnlog/turnlog/sse"
)

// Prefix starts the path of every route.
const Prefix = "/relay/v1/"

// Options configure a [Service]. The zero value has no auth and the default limits.
type Options struct {
	// Owner reports whether a request has the server's own credentials. If it is
	// nil, every request without an Authorization header is the owner's.
	Owner func(*http.Request) (Grant, bool)

	// Requests allowed in 60 seconds.
	TokenRate   int // for each token; 600
	AddressRate int // for each address, with no valid credentials; 60
	RedeemRate  int // redemptions for each address; 10

	// TrustedProxies are the peers whose X-Forwarded-For and X-Forwarded-Proto count.
	TrustedProxies []netip.Prefix
	// PublicURL is the server's address in invitations. By default it is the one that the owner used.
	PublicURL string
	Log       zerolog.Logger
}

// Grant is what the owner's credentials allow, beside reading.
type Grant struct {
	Write   bool
	Delete  bool
	Revoked <-chan struct{} // if set, its closing ends the request's stream or long poll
}

// Service serves every relay of a journal. It leaves the checks of Host and
// Origin to the server that mounts it at [Prefix].
type Service struct {
	journal *journal.Journal
	hub     *sse.Hub
	opts    Options
	started time.Time

	rest                       *http.ServeMux
	mcp                        http.Handler
	tokens, addresses, redeems *limiter

	createMu sync.Mutex // held by a create that has a request_id
	rooms    rooms
	seats    seats

	closing context.Context
	stop    context.CancelFunc
}

var errNoFold = errors.New("the journal was opened without relay.Fold for event.RelayStream; add it to journal.Options.Folds, or use turnlog.Open")

// Open returns a service over j, which must have been opened with [Fold].
func Open(j *journal.Journal, hub *sse.Hub, opts Options) (*Service, error) {
	if !j.HasFold(event.RelayStream) {
		return nil, errNoFold
	}
	return newService(j, hub, opts), nil
}

// New is [Open], but can only log that j lacks the fold.
//
// Deprecated: Use [Open].
func New(j *journal.Journal, hub *sse.Hub, opts Options) *Service {
	if j != nil && !j.HasFold(event.RelayStream) {
		opts.Log.Error().Err(errNoFold).Msg("relays cannot be listed, deleted or taken up after a restart")
	}
	return newService(j, hub, opts)
}

func newService(j *journal.Journal, hub *sse.Hub, opts Options) *Service {
	s := &Service{
		journal: j, hub: hub, opts: opts, started: time.Now(),
		tokens:    newLimiter(cmp.Or(opts.TokenRate, 600)),
		addresses: newLimiter(cmp.Or(opts.AddressRate, 60)),
		redeems:   newLimiter(cmp.Or(opts.RedeemRate, 10)),
		rooms:     rooms{byID: map[uuid.UUID]*room{}},
		seats:     seats{lent: map[string]seat{}, driven: map[seatKey]bool{}},
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.rest, s.mcp = s.newMux(), newMCPHandler()
	return s
}

// ServeHTTP serves the routes under [Prefix].
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.rest.ServeHTTP(w, r)
}

// Close answers the long polls and stops waking seats. Other
// requests are still served, so call it before the HTTP server and the sessions shut down.
func (s *Service) Close() {
	s.stop()
	s.seats.close()
}

// Expire deletes the closed relays that have not changed since a time, and counts them.
func (s *Service) Expire(ctx context.Context, since time.Time) (deleted int, err error) {
	heads, err := s.journal.Idle(event.RelayStream, since)
	if err != nil {
		return 0, err
	}
	for _, head := range heads {
		if ctx.Err() != nil {
			return deleted, ctx.Err()
		}
		if sum, ok := head.Summary.(summary); !ok || sum.Status != rules.Closed {
			continue
		}
		if err := s.remove(caller{}, head.Stream.ID); err == nil {
			deleted++
		} else if !errors.Is(err, journal.ErrNotFound) {
			return deleted, err
		}
	}
	return deleted, nil
}

func streamOf(id uuid.UUID) journal.Stream { return journal.Stream{Kind: event.RelayStream, ID: id} }
