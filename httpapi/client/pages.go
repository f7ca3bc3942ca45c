package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// SessionQuery picks sessions. A field that is zero leaves none out, but for Archived.
type SessionQuery struct {
	Owner, Agent, Name string
	State              view.Phase
	Archived           string            // "true" or "all"; otherwise archived sessions are left out
	Metadata           map[string]string // values that must all be there
	IDPrefix           string            // the start of the id

	Cursor string // a page's NextCursor
	Limit  int    // of a page: 100 by default, and 1,000 at most
}

// SessionPage is a part of the overview, the latest active first. It can be short, or empty, without being the last.
type SessionPage struct {
	Sessions   []Session `json:"sessions"`
	NextCursor string    `json:"next_cursor"` // empty on the last page
}

// Sessions returns one page of the sessions that match.
func (c *Client) Sessions(ctx context.Context, q SessionQuery) (SessionPage, error) {
	return get[SessionPage](ctx, c, "/v1/overview?"+q.values().Encode())
}

func (q SessionQuery) values() url.Values {
	query := queryOf(q.Limit, map[string]string{
		"owner": q.Owner, "agent": q.Agent, "name": q.Name, "state": string(q.State),
		"archived": q.Archived, "id_prefix": q.IDPrefix, "cursor": q.Cursor,
	})
	for key, value := range q.Metadata {
		query.Set("metadata."+key, value)
	}
	return query
}

// AllSessions yields the sessions that match, reading pages as they are needed. It ends after an error.
func (c *Client) AllSessions(ctx context.Context, q SessionQuery) iter.Seq2[Session, error] {
	return func(yield func(Session, error) bool) {
		for next := q; ; {
			page, err := c.Sessions(ctx, next)
			if err != nil {
				yield(Session{}, err)
				return
			}
			for _, session := range page.Sessions {
				if !yield(session, nil) {
					return
				}
			}
			if next.Cursor = page.NextCursor; next.Cursor == "" {
				return
			}
		}
	}
}

// GateQuery picks open gates. With neither Cursor nor Limit, a page has them all, unless the client is bound to an owner.
type GateQuery struct {
	Owner  string // only this end user's, if set
	Cursor string // a page's NextCursor
	Limit  int
}

// GatePage is a part of the open gates, oldest first.
type GatePage struct {
	Gates      []view.OpenGate `json:"gates"`
	NextCursor string          `json:"next_cursor"` // empty on the last page
}

// OpenGates is [Client.Gates] in pages.
func (c *Client) OpenGates(ctx context.Context, q GateQuery) (GatePage, error) {
	return get[GatePage](ctx, c, "/v1/gates?"+queryOf(q.Limit, map[string]string{"owner": q.Owner, "cursor": q.Cursor}).Encode())
}

// MessageQuery picks turns. The zero value asks for the latest 100.
type MessageQuery struct {
	Before uuid.UUID // a turn's id: only earlier turns are given
	Limit  int
}

// MessagePage is a part of a conversation, in the order in which it happened.
type MessagePage struct {
	Turns      []view.Turn `json:"turns"`
	NextBefore uuid.UUID   `json:"next_before"` // for the page of earlier turns, unless Done
	Done       bool        `json:"done"`
}

// Messages reads a session's conversation as it stands, from its end. What a rewind has set aside is not in it.
func (c *Client) Messages(ctx context.Context, session uuid.UUID, q MessageQuery) (MessagePage, error) {
	query := queryOf(q.Limit, nil)
	if q.Before != uuid.Nil {
		query.Set("before", q.Before.String())
	}
	return get[MessagePage](ctx, c, sessionPath(session, "/messages?%s", query.Encode()))
}

// queryOf leaves out what is zero.
func queryOf(limit int, params map[string]string) url.Values {
	query := url.Values{}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	for name, value := range params {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
