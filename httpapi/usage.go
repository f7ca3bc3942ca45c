package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

var (
	groupings  = []view.Grouping{view.BySession, view.ByOwner, view.ByAgent, view.ByModel, view.ByDay}
	dateOrTime = object{"type": "string", "anyOf": []object{{"format": "date"}, {"format": "date-time"}}}

	byParam        = parameter{"by", "query", "What each row stands for. Days are in UTC.", object{"type": "string", "enum": groupings, "default": view.BySession}}
	firstDayParam  = parameter{"from", "query", "Only turns that ended on this date or later, or at this RFC 3339 time or later.", dateOrTime}
	lastDayParam   = parameter{"to", "query", "Only turns that ended on this date or earlier, or before this RFC 3339 time.", dateOrTime}
	rowsParam      = parameter{"limit", "query", "The most rows.", object{"type": "integer", "minimum": 1, "maximum": maxLimit, "default": maxLimit}}
	anyArchivedToo = parameter{"archived", "query", "Whether the sessions are archived.", object{"type": "string", "enum": []string{"true", "false", "all"}, "default": "all"}}
)

// usageReader is what usage needs of a reader. Only [New] can be given one that lacks it.
type usageReader interface {
	Usage(context.Context, reader.UsageQuery) (view.Usage, error)
}

func (h *Handler) usageRoute() route {
	_, able := h.readerExtras.(usageReader)
	return route{
		pattern: "GET /v1/usage", scope: Read, filters: true, owners: ownOnly, serve: h.usage, unavailable: when(!able, errNotImplemented),
		id: "getUsage", summary: "Add up the tokens and the cost of turns",
		params: []parameter{byParam, firstDayParam, lastDayParam, ownerFilter, agentFilter, nameFilter, stateFilter, anyArchivedToo, metadataFilter, idPrefixFilter, rowsParam},
		gives:  jsonOf[view.Usage]("Days come oldest first, and any other rows costliest first."),
	}
}

func (h *Handler) usage(c *call) error {
	report := view.Usage{Rows: []view.UsageRow{}}
	q, err := c.usageQuery()
	if own := c.caller.Session; err == nil && own != uuid.Nil {
		if !strings.HasPrefix(own.String(), q.IDPrefix) {
			err = errOtherOwner
		}
		q.IDPrefix = own.String()
	}
	switch {
	case errors.Is(err, errOtherOwner):
	case err != nil:
		return err
	default:
		if report, err = h.readerExtras.(usageReader).Usage(c.request.Context(), q); err != nil {
			return StoreReadError{"usage", err}
		}
	}
	return c.reply(http.StatusOK, report)
}

func (c *call) usageQuery() (q reader.UsageQuery, err error) {
	by, err := c.filter(byParam)
	if q.By = view.Grouping(strings.ToLower(cmp.Or(by, string(view.BySession)))); err != nil || !slices.Contains(groupings, q.By) {
		return q, InvalidParamError{byParam.name, "must be session, owner, agent, model or day"}
	}
	if q.From, err = c.bound(firstDayParam, 0); err != nil {
		return q, err
	}
	if q.To, err = c.bound(lastDayParam, 1); err != nil {
		return q, err
	}
	if q.Limit = maxLimit; c.query.Has(rowsParam.name) {
		if q.Limit, err = c.limit(); err != nil {
			return q, err
		}
	}
	if q.Filter, err = c.sessionFilter(); !c.query.Has(anyArchivedToo.name) {
		q.Archived = nil
	}
	return q, err
}

// bound reads a time, or a date, which stands for the midnight so many days after its start.
func (c *call) bound(p parameter, days int) (time.Time, error) {
	text, err := c.filter(p)
	if text == "" {
		return time.Time{}, err
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.AddDate(0, 0, days), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, InvalidParamError{p.name, "must be a date such as 2027-01-31, or a time such as 2027-01-31T09:00:00Z, with any + written as %2B"}
	}
	return at, nil
}
