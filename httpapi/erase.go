package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
)

// parallelDeletes lets one session's agent be slow to let go without holding up the rest.
const parallelDeletes = 16

func (h *Handler) ownerRoutes() []route {
	noRegistry := when(h.rig != nil && h.registryExtras == nil, errNotImplemented)
	return []route{{
		pattern: "DELETE /v1/owners/{owner}", scope: Admin, serve: h.eraseOwner,
		unavailable: cmp.Or(noRegistry, when(h.plainReader == nil, errNotImplemented)),
		id:          "eraseOwner", summary: "Remove all of an owner's sessions and tokens for good",
		gives: jsonOf[erased]("How many there were."), fails: []failure{errStoreFull},
	}}
}

type erased struct {
	Sessions int64 `json:"sessions"`
	Tokens   int   `json:"tokens"`
}

// eraseOwner takes the tokens first, so that they make no more sessions. If it is cut short, a repeat does the rest.
func (h *Handler) eraseOwner(c *call) error {
	owner := c.request.PathValue("owner")
	if !fitsOwner(owner) { // Whatever a store holds can be erased.
		return InvalidParamError{"owner", "must be 1 to 255 bytes of percent-encoded UTF-8"}
	}
	revoked, err := h.revokeOwned(c.request.Context(), owner)
	if err != nil {
		return err
	}
	reply := erased{Tokens: revoked}
	for { // again, for a session or a fork that was being made meanwhile
		deleted, err := h.deleteOwned(c.request.Context(), owner)
		if err != nil {
			return err
		}
		if reply.Sessions += deleted; deleted == 0 {
			return c.reply(http.StatusOK, reply)
		}
	}
}

func (h *Handler) deleteOwned(ctx context.Context, owner string) (int64, error) {
	sessions, err := h.plainReader.SessionsOf(owner)
	if err != nil {
		return 0, StoreReadError{"list", err}
	}
	var deleted atomic.Int64
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(parallelDeletes)
	for _, session := range sessions {
		deletes.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err := h.registryExtras.Delete(ctx, session)
			if err == nil {
				deleted.Add(1)
			}
			return when(!errors.As(err, new(SessionNotFoundError)), err)
		})
	}
	err = deletes.Wait()
	return deleted.Load(), err
}

// revokeOwned also reaches the stored tokens while authentication is off, since they would hold again once it is on.
func (h *Handler) revokeOwned(ctx context.Context, owner string) (revoked int, err error) {
	store := h.tokens
	if store == nil {
		if store, err = tokens.Open(h.opts.Journal, "", tokens.Grant{}, h.opts.Log); err != nil {
			return 0, err
		}
	}
	return store.RevokeOwned(ctx, owner)
}
