package client

import (
	"context"

	"github.com/turnlog/turnlog/reader/view"
)

// Search finds the words and quoted phrases of text in the titles, messages and tool inputs of the sessions
// that match. among's Limit is the most hits, 20 by default. There are no pages, so its Cursor counts for nothing.
func (c *Client) Search(ctx context.Context, text string, among SessionQuery) (view.Found, error) {
	query := among.values()
	query.Set("q", text)
	return get[view.Found](ctx, c, "/v1/search?"+query.Encode())
}
