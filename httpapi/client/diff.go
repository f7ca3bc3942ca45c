package client

import (
	"context"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// Diff compares the files in a session's worktree with its base. A session that has none is refused as no_worktree.
func (c *Client) Diff(ctx context.Context, session uuid.UUID) (view.Diff, error) {
	return get[view.Diff](ctx, c, sessionPath(session, "/diff"))
}
