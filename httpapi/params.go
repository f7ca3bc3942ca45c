package httpapi

import (
	"fmt"
	"math"
	"net/url"
	"strconv"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	maxKeyBytes  = 255
)

// parameter is a query parameter or a header, as /openapi.json describes it.
type parameter struct {
	name, in, about string
	schema          object
}

var (
	journalSeq = object{"type": "integer", "minimum": 0, "maximum": uint64(math.MaxUint64)}

	skipParam       = parameter{"skip", "query", "How many sessions to pass over.", object{"type": "integer", "minimum": 0, "maximum": math.MaxInt, "default": 0}}
	limitParam      = parameter{"limit", "query", "The most that a page holds.", object{"type": "integer", "minimum": 1, "maximum": maxLimit, "default": defaultLimit}}
	fromParam       = parameter{"from_journal_seq", "query", "The first number to send.", journalSeq}
	beforeParam     = parameter{"before_journal_seq", "query", "Only lower numbers are sent. Without it, the page starts at the end.", journalSeq}
	clearQueueParam = parameter{"clear_queue", "query", "Cancel waiting input too.", object{"type": "boolean", "default": false}}
	turnParam       = parameter{"turn_id", "query", "Do nothing unless this is the open turn, which makes the request safe to repeat.", object{"type": "string", "format": "uuid"}}
	formatParam     = parameter{"format", "query", "Only jsonl can be imported.", object{"type": "string", "enum": []string{"jsonl", "markdown"}, "default": "jsonl"}}

	lastEventIDParam = parameter{"Last-Event-ID", "header", "The last number that was received. It wins over from_journal_seq.", journalSeq}
	keyParam         = parameter{"Idempotency-Key", "header", "For 24 hours, a repeat gets the first reply and has no effect.", object{"type": "string", "maxLength": maxKeyBytes}}
)

// parseURL reads what all routes share: the path's {sid}, if it has one, and the query's form.
func (c *call) parseURL() (err error) {
	if sid := c.request.PathValue("sid"); sid != "" {
		if c.session, err = parseID("sid", sid); err != nil {
			return err
		}
	}
	if raw := c.request.URL.RawQuery; raw != "" {
		if c.query, err = url.ParseQuery(raw); err != nil {
			return InvalidParamError{"the query", "must be URL-encoded pairs joined by &"}
		}
	}
	return nil
}

// parseID takes the 8-4-4-4-12 form alone, of the four that [uuid.Parse] knows.
func parseID(param, text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil || len(text) != len("01234567-0123-0123-0123-0123456789ab") {
		return uuid.Nil, InvalidParamError{param, "must be a UUID of 8-4-4-4-12 hex digits"}
	}
	return id, nil
}

// parseNumber gives fallback for empty text.
func parseNumber(param, text string, fallback, least, most uint64) (uint64, error) {
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, InvalidParamError{param, fmt.Sprintf("must be an integer from %d to %d", least, most)}
	}
	return n, nil
}

func (c *call) limit() (int, error) {
	limit, err := parseNumber(limitParam.name, c.query.Get(limitParam.name), defaultLimit, 1, maxLimit)
	return int(limit), err
}

func (c *call) skip() (int, error) {
	skip, err := parseNumber(skipParam.name, c.query.Get(skipParam.name), 0, 0, math.MaxInt)
	return int(skip), err
}

func (c *call) journalSeq(param string, fallback uint64) (uint64, error) {
	return parseNumber(param, c.query.Get(param), fallback, 0, math.MaxUint64)
}

func (c *call) flag(param string) (bool, error) {
	text := c.query.Get(param)
	set, err := strconv.ParseBool(text)
	if err != nil && c.query.Has(param) {
		return false, InvalidParamError{param, "must be true or false"}
	}
	return set, nil
}

// cursor returns where a stream starts, and the parameter that said so.
func (c *call) cursor() (cursor sse.Cursor, param string, err error) {
	if cursor.From, err = c.journalSeq(fromParam.name, 0); err != nil {
		return cursor, "", err
	}
	lastID := c.request.Header.Get(lastEventIDParam.name)
	if lastID == "" {
		cursor.Replay = c.query.Get(fromParam.name) != ""
		return cursor, fromParam.name, nil
	}
	last, err := parseNumber(lastEventIDParam.name, lastID, 0, 0, math.MaxUint64-1)
	return sse.Cursor{Replay: true, From: last + 1}, lastEventIDParam.name, err
}

// origin reads the body of a request that may be repeated, and returns how to know the request again.
func (c *call) origin() (origin registry.Origin, err error) {
	if origin, err = c.originWithoutBody(); err != nil {
		return origin, err
	}
	if origin.Body, err = c.readBody(c.handler.opts.MaxBodyBytes); err != nil {
		return origin, err
	}
	c.mayRepeat = origin.Key != "" && c.handler.registryExtras != nil
	return origin, c.admitUpload(int64(len(origin.Body)) + writeBytes)
}

func (c *call) originWithoutBody() (registry.Origin, error) {
	origin := registry.Origin{Caller: c.caller.Name, Owner: c.caller.Owner, Key: c.request.Header.Get(keyParam.name)}
	if len(origin.Key) > maxKeyBytes {
		return origin, InvalidParamError{keyParam.name, fmt.Sprintf("must be at most %d bytes", maxKeyBytes)}
	}
	return origin, nil
}
