package relay

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/turnlog/turnlog/relay/internal/rules"
	"github.com/turnlog/turnlog/sse"
)

// eventsRoute is the one route that is no operation, as MCP has nothing like it.
var eventsRoute = &operation{audience: rules.ForParticipants, readOnly: true, path: inRelay + "/events"}

func serveEvents(w http.ResponseWriter, r *request) error {
	if r.http.Method != http.MethodGet {
		return wrongMethod(w, http.MethodGet)
	}
	if err := r.admit(eventsRoute); err != nil {
		return err
	}
	cursor, err := cursorOf(r.http)
	if err != nil {
		return err
	}
	if err := r.locked(func(*room) error { return nil }); err != nil {
		return err
	}
	sub, err := r.hub.Subscribe(streamOf(r.relay), cursor)
	if err != nil {
		return err
	}
	defer sub.Close()

	ctx, cancel := context.WithCancel(r.http.Context())
	var guard sync.WaitGroup
	defer guard.Wait()
	defer cancel()
	guard.Go(func() {
		r.whileAdmitted(ctx)
		cancel()
	})
	if err := sub.Serve(w, r.http.WithContext(ctx)); err != nil {
		r.opts.Log.Error().Err(err).Stringer("relay", r.relay).Msg("a relay's stream failed")
	}
	return nil
}

// whileAdmitted returns when ctx ends, or the caller's credentials stop being good.
func (r *request) whileAdmitted(ctx context.Context) {
	// The room is kept, so that the changes are announced in the one that is watched.
	defer r.rooms.leave(r.rooms.enter(r.relay))
	var (
		expired <-chan time.Time
		changed <-chan struct{}
	)
	if !r.caller.expires.IsZero() {
		expired = time.After(time.Until(r.caller.expires))
	}
	for r.locked(func(room *room) error { changed = room.changed; return nil }) == nil {
		select {
		case <-changed:
		case <-r.caller.Revoked:
		case <-expired:
			return
		case <-ctx.Done():
			return
		}
	}
}

// cursorOf reads where a stream starts. Last-Event-ID is exclusive, and wins over the query.
func cursorOf(r *http.Request) (sse.Cursor, error) {
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		n, err := number("Last-Event-ID", last)
		return sse.Cursor{Replay: true, From: n + 1}, err
	}
	if query := r.URL.Query(); query.Has("from_journal_seq") {
		n, err := number("from_journal_seq", query.Get("from_journal_seq"))
		return sse.Cursor{Replay: true, From: n}, err
	}
	return sse.Cursor{}, nil
}
