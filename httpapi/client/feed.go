package client

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// FeedQuery says where to read the feed of all sessions. The zero value starts at its beginning.
type FeedQuery struct {
	After string        // a page's NextCursor
	Limit int           // of a page: 100 by default, and 1,000 at most
	Wait  time.Duration // for an entry, if there is none; the server waits 25 s at most
}

// FeedPage is a part of the feed, in the order of the commits. It has no entries only at the feed's end.
type FeedPage struct {
	Entries    []FeedEntry `json:"entries"`
	NextCursor string      `json:"next_cursor"` // never empty
}

// FeedEntry is an event of a session, or the session's deletion.
type FeedEntry struct {
	SessionID  uuid.UUID       `json:"session_id"`
	JournalSeq uint64          `json:"journal_seq,omitzero"`
	Event      json.RawMessage `json:"event,omitzero"`
	Deleted    bool            `json:"deleted,omitzero"`
}

// Feed returns one page of the events and deletions of all sessions. A cursor
// from which the server cannot go on without a gap gives an [*Error] with the code "cursor_gone".
func (c *Client) Feed(ctx context.Context, q FeedQuery) (FeedPage, error) {
	query := queryOf(q.Limit, map[string]string{"after": q.After})
	if q.Wait > 0 {
		query.Set("wait", strconv.FormatFloat(q.Wait.Seconds(), 'f', -1, 64))
	}
	return get[FeedPage](ctx, c, "/v1/feed?"+query.Encode())
}
