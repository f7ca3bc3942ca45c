package httpapi

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

func (h *Handler) events(c *call) error {
	cursor, param, err := c.cursor()
	if err != nil {
		return err
	}
	sub, err := h.subscribe(c.request.Context(), c.session, cursor)
	if errors.Is(err, sse.ErrCursorAhead) {
		return InvalidParamError{param, "must not be past the end of the journal"}
	}
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.Serve(c, c.request)
}

// subscribe can only replay in a read-only handler, where no session is live.
func (h *Handler) subscribe(ctx context.Context, session uuid.UUID, cursor sse.Cursor) (*sse.Subscription, error) {
	if h.rig != nil {
		return h.rig.Subscribe(ctx, session, cursor)
	}
	if cursor.Replay && h.opts.Hub != nil {
		sub, err := h.opts.Hub.Subscribe(reader.Stream(session), cursor)
		if !errors.Is(err, journal.ErrNotFound) {
			return sub, err
		}
	}
	return nil, SessionNotFoundError{SessionID: session}
}
