package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// feedPageBytes ends a page with the entry that takes it so far.
	feedPageBytes = 4 << 20
	// maxFeedWait is below the time for which common proxies let a request be silent.
	maxFeedWait = 25 * time.Second
)

var (
	afterParam = parameter{"after", "query", "A reply's next_cursor. Without it, the feed starts at its beginning.", object{"type": "string"}}
	waitParam  = parameter{"wait", "query", "Seconds to wait for an entry if there is none. More than 25 counts as 25.", object{"type": "number", "minimum": 0, "default": 0}}

	errCursorGone = define(http.StatusGone, "cursor_gone", "the feed cannot go on from this cursor without a gap")
)

// feedPage and feedEntry are what appendFeedPage writes by hand.
type feedPage struct {
	Entries    []feedEntry `json:"entries"`
	NextCursor string      `json:"next_cursor" jsonschema:"The next value of after, also when there are no entries."`
}

type feedEntry struct {
	SessionID  uuid.UUID       `json:"session_id"`
	JournalSeq uint64          `json:"journal_seq,omitzero"`
	Event      json.RawMessage `json:"event,omitzero"`
	Deleted    bool            `json:"deleted,omitzero" jsonschema:"The session is gone. There is then no journal_seq and no event."`
}

// errNothingYet is an empty page that may still wait.
var errNothingYet = errors.New("the feed has no new entry")

// feed gives the public events and the deletions of all sessions, in the order of their commits.
func (h *Handler) feed(c *call) error {
	after, err := commits.Parse(c.query.Get(afterParam.name))
	if err != nil {
		return InvalidParamError{afterParam.name, "must be a next_cursor of this route"}
	}
	limit, err := c.limit()
	if err != nil {
		return err
	}
	wait, err := parseWait(c.query.Get(waitParam.name))
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(wait); ; {
		err := c.sendAppended(func(body []byte) (_ []byte, err error) {
			var count int
			if body, after, count, err = c.appendFeedPage(body, after, limit); err == nil && count == 0 && time.Now().Before(deadline) {
				err = errNothingYet
			}
			return body, err
		})
		if !errors.Is(err, errNothingYet) {
			return feedFailure(err)
		}
		switch woken, err := c.awaitCommit(after, deadline); {
		case err != nil:
			return feedFailure(err)
		case !woken:
			deadline = time.Time{}
		}
	}
}

// parseWait takes seconds, also with a fraction or an "s".
func parseWait(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(strings.TrimSuffix(text, "s"), 64)
	if err != nil || !(seconds >= 0) { // which NaN is not
		return 0, InvalidParamError{waitParam.name, "must be a number of seconds, 0 or more"}
	}
	return time.Duration(min(seconds, maxFeedWait.Seconds()) * float64(time.Second)), nil
}

func (c *call) appendFeedPage(body []byte, after commits.Cursor, limit int) (_ []byte, next commits.Cursor, count int, refused error) {
	body = append(body, `{"entries":[`...)
	next, err := c.handler.opts.Journal.Commits().Read(c.request.Context(), after, byte(event.SessionStream), func(e commits.Entry) bool {
		if e.Record.Private {
			return true
		}
		if count++; count > 1 {
			body = append(body, ',')
		}
		if body = appendID(append(body, `{"session_id":`...), e.ID); e.Action == commits.Deleted {
			body = append(body, `,"deleted":true}`...)
			return count < limit
		}
		body = strconv.AppendUint(append(body, `,"journal_seq":`...), e.Record.Seq, 10)
		body = append(append(append(body, `,"event":`...), e.Record.Data...), '}')
		if kind := event.TypeOf(e.Record.Tag); kind.Private() {
			refused = NonPublicEventError{"private", kind}
		} else {
			refused = c.holdBuffer(body)
		}
		return refused == nil && count < limit && len(body) < feedPageBytes
	})
	if err != nil {
		return body, after, 0, StoreReadError{"feed", err}
	}
	return append(appendString(append(body, `],"next_cursor":`...), next.String()), '}'), next, count, refused
}

// awaitCommit reports whether one came before the deadline, and before the server began to shut down.
// Every commit wakes those who wait, so they share their places with the streams of changes.
func (c *call) awaitCommit(after commits.Cursor, deadline time.Time) (woken bool, err error) {
	h := c.handler
	if !h.watches.take(1) {
		return false, errOverloaded
	}
	defer h.watches.give(1)
	ctx, cancel := context.WithDeadline(c.request.Context(), deadline)
	defer cancel()
	if hub := h.opts.Hub; hub != nil {
		go func() {
			select {
			case <-hub.Done():
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	if err = h.opts.Journal.Commits().Wait(ctx, after); ctx.Err() != nil {
		return false, c.request.Context().Err()
	}
	return true, err
}

func feedFailure(err error) error {
	for _, cause := range []error{commits.ErrOtherStore, commits.ErrDiverged, commits.ErrExpired} {
		if errors.Is(err, cause) {
			return errCursorGone.saying(cause.Error() + "; drop what was built from the feed, and read it again without a cursor")
		}
	}
	return err
}
