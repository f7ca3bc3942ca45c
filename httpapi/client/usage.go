package client

import (
	"context"

	"github.com/turnlog/turnlog/reader/view"
)

// UsageQuery says which turns to add up. The zero value gives a row for each session.
type UsageQuery struct {
	By           view.Grouping
	From, To     string // dates such as "2027-01-31", which both count, or RFC 3339 times, of which To does not
	Owner, Agent string
	Limit        int // of the rows: 1,000 by default and at most
}

// Usage returns the tokens and the cost of the turns that have ended.
func (c *Client) Usage(ctx context.Context, q UsageQuery) (view.Usage, error) {
	query := queryOf(q.Limit, map[string]string{"by": string(q.By), "from": q.From, "to": q.To, "owner": q.Owner, "agent": q.Agent})
	return get[view.Usage](ctx, c, "/v1/usage?"+query.Encode())
}
