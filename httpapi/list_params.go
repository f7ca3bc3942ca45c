package httpapi

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/reader"
)

const metadataParamPrefix = "metadata."

var (
	someText = object{"type": "string", "minLength": 1}
	phases   = []reader.Phase{reader.Idle, reader.Running, reader.WaitingOnGate, reader.Failed, reader.Interrupted}

	ownerFilter    = parameter{"owner", "query", "Only this owner's sessions.", someText}
	agentFilter    = parameter{"agent", "query", "Only this agent's sessions.", someText}
	nameFilter     = parameter{"name", "query", "Only sessions with this name.", someText}
	stateFilter    = parameter{"state", "query", "Only sessions in this state.", object{"type": "string", "enum": phases}}
	archivedFilter = parameter{"archived", "query", "Whether the sessions are archived.", object{"type": "string", "enum": []string{"true", "false", "all"}, "default": "false"}}
	metadataFilter = parameter{metadataParamPrefix + "KEY", "query", "Only sessions with this value under KEY, for any keys.", object{"type": "string"}}
	idPrefixFilter = parameter{"id_prefix", "query", "Only sessions whose id starts so. The order then holds only within a page.", someText}
	cursorParam    = parameter{"cursor", "query", "The next_cursor of the page before, which had the same filters.", object{"type": "string"}}
)

// errOtherOwner stands for an empty list: a bound caller has asked for the sessions of somebody else.
var errOtherOwner = errors.New("another owner's sessions were asked for")

// filter is empty only if the parameter is absent. An empty one may come from an unset variable, and must not widen a list.
func (c *call) filter(p parameter) (string, error) {
	values := c.query[p.name]
	switch {
	case values == nil:
		return "", nil
	case len(values) > 1 || values[0] == "":
		return "", InvalidParamError{p.name, "must be given once, and not be empty"}
	}
	return values[0], nil
}

// listedOwner is the owner that a list is limited to, by the caller's credential or by the query.
func (c *call) listedOwner() (string, error) {
	asked, err := c.filter(ownerFilter)
	if bound := c.caller.Owner; bound != "" && asked != "" && asked != bound {
		return bound, errOtherOwner
	}
	return cmp.Or(c.caller.Owner, asked), err
}

func (c *call) paging() (q reader.Query, err error) {
	if q.Skip, err = c.skip(); err == nil {
		q.Limit, err = c.limit()
	}
	return q, err
}

// overviewQuery reads the parameters of GET /v1/overview. plain is set if they are no more than [Reader.List] takes.
func (c *call) overviewQuery() (q reader.Query, plain bool, err error) {
	if q, err = c.paging(); err != nil {
		return q, false, err
	}
	if q.Filter, err = c.sessionFilter(); err != nil {
		return q, false, err
	}
	q.Cursor, q.WithSettings = c.query.Get(cursorParam.name), true
	plain = q.Cursor+q.Owner+q.Agent+q.Name+q.IDPrefix+string(q.State) == "" && q.Metadata == nil && (q.Archived == nil || !*q.Archived)
	q.NeverEmpty = plain || c.query.Has(skipParam.name) // for clients that know of no cursor
	return q, plain, nil
}

func (c *call) sessionFilter() (f reader.Filter, err error) {
	text := func(p parameter) string {
		value, refused := c.filter(p)
		err = cmp.Or(err, refused)
		return value
	}
	f.Agent, f.Name, f.IDPrefix = text(agentFilter), text(nameFilter), strings.ToLower(text(idPrefixFilter))
	if f.State = reader.Phase(text(stateFilter)); f.State != "" && !slices.Contains(phases, f.State) {
		return f, InvalidParamError{stateFilter.name, "must be idle, running, waiting_on_gate, failed or interrupted"}
	}
	switch archived := strings.ToLower(text(archivedFilter)); archived {
	case "", "false", "true":
		f.Archived = new(archived == "true")
	case "all":
	default:
		return f, InvalidParamError{archivedFilter.name, "must be true, false or all"}
	}
	for param, values := range c.query {
		key, isMetadata := strings.CutPrefix(param, metadataParamPrefix)
		switch {
		case !isMetadata:
			continue
		case key == "" || len(values) > 1:
			return f, InvalidParamError{metadataFilter.name, "must have a key, and be given once for it"}
		case f.Metadata == nil:
			f.Metadata = map[string]string{}
		}
		f.Metadata[key] = values[0]
	}
	if err == nil {
		f.Owner, err = c.listedOwner()
	}
	return f, err
}
