package httpapi

import (
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/internal/search"
	"github.com/turnlog/turnlog/reader/view"
)

const (
	defaultHits    = 20
	maxSearchBytes = 4096
)

var (
	searchParam = parameter{
		"q", "query", "The words to find, with phrases in double quotes. It may be any text of up to 4,096 bytes.", object{"type": "string"},
	}
	hitsParam = parameter{limitParam.name, "query", "The most hits to give.", object{"type": "integer", "minimum": 1, "maximum": maxLimit, "default": defaultHits}}

	errSearchOff = forbidden("search is turned off on this server")
)

func (h *Handler) search(c *call) error {
	q := search.Query{Text: c.query.Get(searchParam.name), Session: c.caller.Session}
	if len(c.query[searchParam.name]) > 1 || len(q.Text) > maxSearchBytes {
		return InvalidParamError{searchParam.name, fmt.Sprintf("must be given once, with up to %d bytes", maxSearchBytes)}
	}
	limit, err := parseNumber(hitsParam.name, c.query.Get(hitsParam.name), defaultHits, 1, maxLimit)
	if q.Limit = int(limit); err == nil {
		q.Filter, err = c.sessionFilter()
	}
	noHits := errors.Is(err, errOtherOwner)
	if err != nil && !noHits {
		return err
	}
	return c.buildReply(h.searches, func() (any, error) {
		if noHits {
			return view.Found{Hits: []view.Hit{}, Complete: true}, nil
		}
		ctx := c.request.Context()
		found, err := h.opts.Search.Find(ctx, q)
		if err != nil && ctx.Err() == nil {
			err = StoreReadError{"search", err}
		}
		return found, err
	})
}
