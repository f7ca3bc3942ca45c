package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
)

// sessionList is what sendList writes by hand.
type sessionList[Row any] struct {
	Sessions []Row `json:"sessions"`
	Skip     uint  `json:"skip"`
	Limit    uint  `json:"limit"`
	NextSkip uint  `json:"next_skip" jsonschema:"0 when done."`
	Done     bool  `json:"done"`
}

// liveOverview is what appendOverview writes by hand.
type liveOverview struct {
	reader.Overview
	Live bool `json:"live"`
}

func (h *Handler) list(c *call) error { return h.sendList(c, appendRow) }

func (h *Handler) overview(c *call) error { return h.sendList(c, h.appendOverview) }

func (h *Handler) sessionOverview(c *call) error {
	overview, err := h.reader.Overview(c.session)
	if err != nil {
		return StoreReadError{"overview", err}
	}
	return c.send(http.StatusOK, h.appendOverview(nil, overview))
}

// appendOverview adds to an overview the one fact that is not in the journal.
func (h *Handler) appendOverview(buf []byte, o reader.Overview) []byte {
	return appendOverview(buf, o, h.registryExtras != nil && h.registryExtras.Live(o.SessionID))
}

func (h *Handler) sendList(c *call, appendSession func([]byte, reader.Overview) []byte) error {
	skip, err := c.skip()
	if err != nil {
		return err
	}
	limit, err := c.limit()
	if err != nil {
		return err
	}
	sessions, more, err := h.visibleSessions(c.caller, skip, limit)
	if err != nil {
		return StoreReadError{"list", err}
	}
	next := 0 // as the protocol has it on the last page
	if more {
		next = skip + limit
	}
	return c.sendAppended(func(body []byte) ([]byte, error) {
		body, separator := append(body, `{"sessions":[`...), ""
		for _, session := range sessions {
			body, separator = appendSession(append(body, separator...), session), ","
		}
		return fmt.Appendf(body, `],"skip":%d,"limit":%d,"next_skip":%d,"done":%t}`, skip, limit, next, !more), nil
	})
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
