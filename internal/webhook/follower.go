package webhook

import (
	"context"
	"errors"
	"time"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/sleep"
)

const (
	// beat is how long a hook that had read everything lets new commits add up. It thus reads
	// many at once, and does nothing in the middle of a short turn.
	beat = 40 * time.Millisecond
	// A read ends with the commit that takes it to so many notices, or entries.
	readNotices = 256
	readEntries = 16 << 10
	// readRetry is the pause after a read that failed, as at a damaged record.
	readRetry = 5 * time.Second
)

// position is how far a hook has read the feed.
type position struct {
	Cursor commits.Cursor `json:"cursor"`
	// Passed is the time of the last commit that was read. It is the cursor's own, unless the feed is being read again.
	Passed int64 `json:"passed"`
}

// page is the notices up to a position.
type page struct {
	notices []notice
	next    position
}

// follower reads the feed for one hook.
type follower struct {
	feed   commits.Feed
	events []string
	health *health
}

// follow sends each page after a position, until ctx ends. It reads no further while nobody takes them.
func (f follower) follow(ctx context.Context, at position, pages chan<- page) {
	for pause := beat; ctx.Err() == nil; {
		p, atEnd, err := f.read(ctx, at, pause)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, commits.ErrExpired), errors.Is(err, commits.ErrDiverged), errors.Is(err, commits.ErrOtherStore):
			// Commits keep their times through a salvage, and a hook needs no deletions. So the time still says what is new.
			f.health.log.Info().AnErr("cause", err).Msg("a webhook reads the feed again to find its place")
			at.Cursor = commits.Cursor{}
			_ = sleep.For(ctx, beat)
			continue
		case err != nil:
			f.health.unread(err)
			_ = sleep.For(ctx, readRetry)
			continue
		}
		f.health.unread(nil)
		select {
		case pages <- p:
			at = p.next
		case <-ctx.Done():
		}
		if pause = 0; atEnd {
			pause = beat
		}
	}
}

// read waits for a commit after a position, and then for a pause.
func (f follower) read(ctx context.Context, after position, pause time.Duration) (p page, atEnd bool, err error) {
	if err := f.feed.Wait(ctx, after.Cursor); err != nil {
		return p, false, err
	}
	_ = sleep.For(ctx, pause)
	s, entries, atEnd := sieve{events: f.events, gates: map[string]notice{}}, 0, true
	cursor, err := f.feed.Read(ctx, after.Cursor, commits.AllKinds, func(e commits.Entry) bool {
		if entries++; e.At > after.Passed {
			s.take(e)
		}
		atEnd = !e.Last || len(s.found) < readNotices && entries < readEntries
		return atEnd
	})
	return page{s.found, position{cursor, max(after.Passed, cursor.At)}}, atEnd, err
}
