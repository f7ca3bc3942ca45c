package httpapi

import (
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
)

func (h *Handler) capabilities(c *call) error {
	features := `"journal","live_sse","ephemeral_sse","gate_response"`
	if h.rig == nil {
		features = `"journal"`
	}
	return c.send(http.StatusOK, []byte(`{"protocol":"looprig.serve","version":1,"features":[`+features+`]}`))
}

func (h *Handler) status(c *call) error {
	status, err := h.reader.Status(c.session)
	if err != nil {
		return StoreReadError{"status", err}
	}
	if err := errors.Join(checkPublic(status.LastTurn), checkPublic(status.LastStep)); err != nil {
		return err
	}
	return c.reply(http.StatusOK, &status)
}

// checkPublic is the second lock on private records: a reader should never offer one.
func checkPublic(e *reader.Entry) error {
	if e != nil && e.Type.Private() {
		return NonPublicEventError{"private", e.Type}
	}
	return nil
}

func (h *Handler) journal(c *call) error {
	from, err := c.journalSeq(fromParam, 0)
	if err != nil {
		return err
	}
	return c.sendPage("journal", h.reader.Journal, from, "next_journal_seq")
}

type pager func(session uuid.UUID, cursor uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error)

// pages holds buffers of up to maxPooledBytes.
var pages = sync.Pool{New: func() any { return new([]byte) }}

const maxPooledBytes = 2 << 20

// sendPage copies stored events into the reply as they are, and decodes nothing.
func (c *call) sendPage(op string, read pager, cursor uint64, nextKey string) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	pooled := pages.Get().(*[]byte)
	body, separator := append((*pooled)[:0], `{"events":[`...), ""
	defer func() {
		if cap(body) <= maxPooledBytes {
			*pooled = body
			pages.Put(pooled)
		}
	}()

	var refused error
	end, err := read(c.session, cursor, limit, func(e reader.Entry) {
		if refused == nil {
			refused = checkPublic(&e)
		}
		body, separator = e.AppendJSON(append(body, separator...)), ","
	})
	if err != nil {
		return StoreReadError{op, err}
	}
	if refused != nil {
		return refused
	}
	body = strconv.AppendUint(append(body, `],"`+nextKey+`":`...), end.Next, 10)
	body = append(strconv.AppendBool(append(body, `,"done":`...), end.Done), '}')
	return c.send(http.StatusOK, body)
}

// fullReader is what a reader has beyond [Reader].
type fullReader interface {
	Gates() ([]reader.OpenGate, error)
	Queue(session uuid.UUID) ([]reader.WaitingInput, error)
	History(session uuid.UUID, before uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error)
	Export(session uuid.UUID, w io.Writer) error
	ExportMarkdown(session uuid.UUID, w io.Writer) error
	Watch(changed func(session uuid.UUID)) (stop func())
}

var _ fullReader = (*reader.Reader)(nil)

// browser serves the routes that need a fullReader.
type browser struct {
	reader fullReader
}

func (b browser) gates(c *call) error {
	gates, err := b.reader.Gates()
	if err != nil {
		return StoreReadError{"gates", err}
	}
	gates = slices.DeleteFunc(gates, func(g reader.OpenGate) bool { return !c.caller.sees(g.SessionID) })
	return c.reply(http.StatusOK, map[string]any{"gates": gates})
}

func (b browser) queue(c *call) error {
	inputs, err := b.reader.Queue(c.session)
	if err != nil {
		return StoreReadError{"queue", err}
	}
	return c.reply(http.StatusOK, map[string]any{"inputs": inputs})
}

func (b browser) history(c *call) error {
	before, err := c.journalSeq("before_journal_seq", math.MaxUint64)
	if err != nil {
		return err
	}
	return c.sendPage("history", b.reader.History, before, "next_before_journal_seq")
}
