package httpapi

import (
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader/view"
)

// differ is the part of a registry that knows the sessions' worktrees.
type differ interface {
	Diff(ctx context.Context, session uuid.UUID) (view.Diff, error)
}

func (h *Handler) diffRoutes() []route {
	_, canDiff := h.registryExtras.(differ)
	return []route{{
		pattern: "GET /v1/sessions/{sid}/diff", scope: Read, owners: ownSession, serve: h.diff, places: &h.downloads,
		unavailable: when(h.rig != nil && !canDiff, errNotImplemented),
		id:          "readDiff", summary: "Compare the files in a session's worktree with its base",
		gives: jsonOf[view.Diff]("What has changed, committed or not."), fails: []failure{errNoWorktree},
	}}
}

func (h *Handler) diff(c *call) error {
	worktrees, ok := h.registryExtras.(differ)
	if !ok {
		return errNoWorktree.saying("a read-only server does not look into worktrees")
	}
	diff, err := worktrees.Diff(c.request.Context(), c.session)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, diff)
}
