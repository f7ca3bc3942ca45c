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

// overviewList is a sessionList with the one field that the protocol's list must not have.
type overviewList struct {
	sessionList[liveOverview]
	NextCursor string `json:"next_cursor,omitzero" jsonschema:"Absent when done. Until then a page may be short, or empty."`
}

// liveOverview is what appendOverview writes by hand.
type liveOverview struct {
	reader.Session
	Live bool `json:"live"`
}

// finder is what descriptions, filters and cursors need of a reader. Only [New] can be given one that lacks it.
type finder interface {
	Session(id uuid.UUID) (reader.Session, error)
	Sessions(reader.Query) (page []reader.Session, next string, err error)
	GatePage(reader.GateQuery) (gates []reader.OpenGate, next string, err error)
	WatchOwner(owner string, changed func(session uuid.UUID)) (stop func())
}

func (h *Handler) finder() (finder, error) {
	if f, ok := h.readerExtras.(finder); ok {
		return f, nil
	}
	return nil, errNotImplemented
}

// hasOwnReads reports whether an embedder's type stands in for the reader. It gets the calls that [Reader] can express.
func (h *Handler) hasOwnReads() bool {
	_, plain := h.reader.(*reader.Reader)
	return !plain
}

// sessionPage is a page of either list.
type sessionPage struct {
	sessions   []reader.Session
	nextSkip   int // 0 on the last page, as the protocol has it
	nextCursor string
	more       bool
}

func (h *Handler) list(c *call) error {
	q, err := c.paging()
	if err != nil {
		return err
	}
	q.NeverEmpty = true
	if q.Owner = c.caller.Owner; q.Owner == "" && c.caller.Session == uuid.Nil {
		rows, more, err := h.reader.List(q.Skip, q.Limit)
		if err != nil {
			return StoreReadError{"list", err}
		}
		return sendList(c, q, rows, appendRow, listedPage(q, more))
	}
	page, err := h.find(c.caller, q)
	if err != nil {
		return err
	}
	page.nextCursor = ""
	return sendList(c, q, page.sessions, func(buf []byte, s reader.Session) []byte { return appendRow(buf, s.Overview) }, page)
}

func (h *Handler) overview(c *call) error {
	q, plain, err := c.overviewQuery()
	var page sessionPage
	switch {
	case errors.Is(err, errOtherOwner):
		err = nil
	case err != nil:
	case plain && h.hasOwnReads() && c.caller.Session == uuid.Nil:
		page, err = h.listByOwnReads(q)
	default:
		page, err = h.find(c.caller, q)
	}
	if err != nil {
		return err
	}
	return sendList(c, q, page.sessions, func(buf []byte, s reader.Session) []byte { return h.appendOverview(buf, c.caller, s) }, page)
}

// sessionOverview answers with the row of the call's session.
func (h *Handler) sessionOverview(c *call) error {
	session, err := h.describe(c.session)
	if err != nil {
		return StoreReadError{"overview", err}
	}
	return c.send(http.StatusOK, h.appendOverview(nil, c.caller, session))
}

// appendOverview writes every row of an overview. It adds the one fact that is not in the journal, and keeps instructions and the folder from end users.
func (h *Handler) appendOverview(buf []byte, caller Caller, s reader.Session) []byte {
	if caller.EndUser {
		s.Settings.Instructions, s.Dir = "", ""
	}
	return appendOverview(buf, s, h.registryExtras != nil && h.registryExtras.Live(s.SessionID))
}

func (h *Handler) describe(id uuid.UUID) (reader.Session, error) {
	if plain, ok := h.reader.(*reader.Reader); ok {
		return plain.Session(id)
	}
	row, err := h.reader.Overview(id)
	if err != nil {
		return reader.Session{}, err
	}
	return h.addDescription(row), nil
}

// addDescription leaves an embedder's row as it is if there is none to be read.
func (h *Handler) addDescription(row reader.Overview) (session reader.Session) {
	if f, err := h.finder(); err == nil {
		session, _ = f.Session(row.SessionID)
	}
	session.Overview = row
	return session
}

func (h *Handler) find(caller Caller, q reader.Query) (page sessionPage, err error) {
	if caller.Session != uuid.Nil {
		switch own, err := h.describe(caller.Session); {
		case errors.As(err, new(SessionNotFoundError)):
		case err != nil:
			return page, StoreReadError{"list", err}
		case q.Skip == 0 && q.Matches(&own):
			page.sessions = []reader.Session{own}
		}
		return page, nil
	}
	f, err := h.finder()
	if err != nil {
		return page, err
	}
	if page.sessions, page.nextCursor, err = f.Sessions(q); err != nil {
		return page, pageError("list", err)
	}
	if page.more = page.nextCursor != ""; page.more {
		page.nextSkip = q.Skip + len(page.sessions)
	}
	return page, nil
}

func (h *Handler) listByOwnReads(q reader.Query) (sessionPage, error) {
	rows, more, err := h.reader.List(q.Skip, q.Limit)
	if err != nil {
		return sessionPage{}, StoreReadError{"list", err}
	}
	page := listedPage(q, more)
	for _, row := range rows {
		if session := h.addDescription(row); q.Matches(&session) {
			page.sessions = append(page.sessions, session)
		}
	}
	if _, err := h.finder(); err == nil && more && len(rows) > 0 {
		page.nextCursor = reader.CursorAfter(rows[len(rows)-1])
	}
	return page, nil
}

// listedPage says how to go on after a page of [Reader.List].
func listedPage(q reader.Query, more bool) sessionPage {
	if !more {
		return sessionPage{}
	}
	return sessionPage{more: true, nextSkip: q.Skip + q.Limit}
}

func pageError(op string, err error) error {
	if errors.Is(err, reader.ErrCursor) {
		return InvalidParamError{cursorParam.name, "must be a next_cursor from the same list"}
	}
	return StoreReadError{op, err}
}

func sendList[Row any](c *call, q reader.Query, rows []Row, appendRow func([]byte, Row) []byte, page sessionPage) error {
	return c.sendAppended(func(body []byte) ([]byte, error) {
		body, separator := append(body, `{"sessions":[`...), ""
		for _, row := range rows {
			body, separator = appendRow(append(body, separator...), row), ","
		}
		body = fmt.Appendf(body, `],"skip":%d,"limit":%d,"next_skip":%d,"done":%t`, q.Skip, q.Limit, page.nextSkip, !page.more)
		if page.nextCursor != "" {
			body = appendString(append(body, `,"next_cursor":`...), page.nextCursor)
		}
		return append(body, '}'), nil
	})
}
