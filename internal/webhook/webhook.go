// Package webhook tells receivers of gates, turns and relays. docs/webhooks.md is the guide.
//
// Each hook follows the feed of commits by itself, so none can hold up a turn or another hook. It guarantees that:
//   - a message is sent until it is accepted, refused for what it is, or four days old, also across kills;
//   - a session's messages leave one at a time and in order, and those of other sessions do not wait for them;
//   - a repeat has the same id;
//   - no text is stored, so a message about a session that is deleted before it leaves is never sent;
//   - no error, log line or status has any part of a hook's address.
package webhook

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
)

// closeGrace is how long a closing server goes on sending, so that the ends of its turns are told at once.
const closeGrace = 2 * time.Second

// ErrNotFound is for a name that no hook has.
var ErrNotFound = errors.New("no webhook has this name")

// Session is what messages say of the session that they are about.
type Session struct {
	Title, Owner, Agent string
}

// Options are what hooks need of a server.
type Options struct {
	Journal *journal.Journal
	// Describe reads a session's fold.
	Describe func(journal.Head) (Session, error)
	// PublicURL is where people reach the console. Without it, messages have no link.
	PublicURL string
	Log       zerolog.Logger

	transport http.RoundTripper // in place of the network, for tests with a fake clock
}

// Set is a server's hooks. It is safe for concurrent use.
type Set struct {
	hooks   []*hook
	finish  chan struct{} // closed once the hooks are to send what they can, and end
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns hooks that have passed [Check]. They do nothing before [Set.Start].
func New(configs []Config) *Set {
	s := &Set{finish: make(chan struct{})}
	for _, c := range configs {
		s.hooks = append(s.hooks, &hook{config: c})
	}
	return s
}

// Start lets each hook go on from its saved place. One that has none is told of every commit after Start.
func (s *Set) Start(opts Options) error {
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	for _, h := range s.hooks {
		if err := h.open(opts); err != nil {
			return err
		}
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for _, h := range s.hooks {
		s.running.Go(func() { h.run(ctx, s.finish) })
	}
	return nil
}

// Close sends what it can within two seconds, and saves the rest for the next start. The journal must still be open.
func (s *Set) Close() {
	defer s.stop()
	defer time.AfterFunc(closeGrace, s.stop).Stop()
	close(s.finish)
	s.running.Wait()
}

// Statuses are in the order in which the hooks were given.
func (s *Set) Statuses() []Status {
	all := make([]Status, len(s.hooks))
	for i, h := range s.hooks {
		all[i] = h.health.status(h.config)
	}
	return all
}

// Test sends one message, ahead of any backlog and only once. Its error is [ErrNotFound] or says why the message was not accepted.
func (s *Set) Test(ctx context.Context, name string) error {
	i := slices.IndexFunc(s.hooks, func(h *hook) bool { return h.config.Name == name })
	if i < 0 {
		return ErrNotFound
	}
	h := s.hooks[i]
	return h.receiver.post(ctx, messageID(uuid.New()), h.composer.test())
}
