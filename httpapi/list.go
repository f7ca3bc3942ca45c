package httpapi

import (
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
)

// listPage is a page of the list, or of the overview.
type listPage[Row any] struct {
	Sessions []Row `json:"sessions"`
	Skip     int   `json:"skip"`
	Limit    int   `json:"limit"`
	NextSkip int   `json:"next_skip"` // 0 when Done
	Done     bool  `json:"done"`
}

// overviewRow adds the one fact that is not in the journal.
type overviewRow struct {
	reader.Overview
	Live bool `json:"live"`
}

func (h *Handler) overviewRow(o reader.Overview) overviewRow {
	rig, ok := h.rig.(fullRig)
	return overviewRow{o, ok && rig.Live(o.SessionID)}
}

func (h *Handler) list(c *call) error {
	return sendList(c, func(o reader.Overview) reader.Summary { return o.Summary })
}

func (h *Handler) overview(c *call) error { return sendList(c, h.overviewRow) }

func (h *Handler) sessionOverview(c *call) error {
	overview, err := h.reader.Overview(c.session)
	if err != nil {
		return StoreReadError{"overview", err}
	}
	return c.reply(http.StatusOK, h.overviewRow(overview))
}

func sendList[Row any](c *call, rowOf func(reader.Overview) Row) (err error) {
	var page listPage[Row]
	if page.Skip, err = c.skip(); err != nil {
		return err
	}
	if page.Limit, err = c.limit(); err != nil {
		return err
	}
	sessions, more, err := c.handler.visibleSessions(c.caller, page.Skip, page.Limit)
	if err != nil {
		return StoreReadError{"list", err}
	}
	page.Sessions = make([]Row, len(sessions))
	for i, session := range sessions {
		page.Sessions[i] = rowOf(session)
	}
	if page.Done = !more; more {
		page.NextSkip = page.Skip + page.Limit
	}
	return c.reply(http.StatusOK, &page)
}

func (h *Handler) visibleSessions(caller Caller, skip, limit int) (page []reader.Overview, more bool, err error) {
	if caller.Session == uuid.Nil {
		return h.reader.List(skip, limit)
	}
	own, err := h.reader.Overview(caller.Session)
	if skip > 0 || errors.As(err, new(SessionNotFoundError)) {
		return nil, false, nil
	}
	return []reader.Overview{own}, false, err
}
