package httpapi

import (
	"cmp"
	"fmt"
	"math"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
)

const (
	protocolName    = "looprig.serve"
	protocolVersion = 1
)

type capabilities struct {
	Protocol string   `json:"protocol"`
	Version  int      `json:"version"`
	Features []string `json:"features"`
}

func (h *Handler) capabilities(c *call) error {
	features := []string{"journal", "live_sse", "ephemeral_sse", "gate_response"}
	if h.rig == nil {
		features = []string{"journal"}
	}
	return c.reply(http.StatusOK, capabilities{protocolName, protocolVersion, features})
}

func (h *Handler) status(c *call) error {
	status, err := h.reader.Status(c.session)
	if err != nil {
		return StoreReadError{"status", err}
	}
	if err := cmp.Or(checkPublic(status.LastTurn), checkPublic(status.LastStep)); err != nil {
		return err
	}
	return c.sendAppended(func(body []byte) ([]byte, error) { return appendStatus(body, status), nil })
}

// checkPublic is the second lock on private records: a reader should never offer one.
func checkPublic(e *reader.Entry) error {
	if e != nil && e.Type.Private() {
		return NonPublicEventError{"private", e.Type}
	}
	return nil
}

func (h *Handler) journal(c *call) error {
	from, err := c.journalSeq(fromParam.name, 0)
	if err != nil {
		return err
	}
	return c.sendPage("journal", h.reader.Journal, from, "next_journal_seq")
}

// journalPage and historyPage are what sendPage writes by hand.
type journalPage struct {
	Events []reader.Entry `json:"events"`
	Next   uint64         `json:"next_journal_seq" jsonschema:"The next cursor, also when done."`
	Done   bool           `json:"done"`
}

type historyPage struct {
	Events []reader.Entry `json:"events"`
	Next   uint64         `json:"next_before_journal_seq" jsonschema:"The next cursor, also when done."`
	Done   bool           `json:"done"`
}

type pager func(session uuid.UUID, cursor uint64, limit int, visit func(reader.Entry)) (reader.PageEnd, error)

// sendPage copies stored events into the reply as they are, and decodes nothing.
func (c *call) sendPage(op string, read pager, cursor uint64, nextKey string) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	return c.sendAppended(func(body []byte) (_ []byte, refused error) {
		body, separator := append(body, `{"events":[`...), ""
		end, err := read(c.session, cursor, limit, func(e reader.Entry) {
			if refused == nil {
				body, separator = e.AppendJSON(append(body, separator...)), ","
				refused = cmp.Or(checkPublic(&e), c.holdBuffer(body))
			}
		})
		if err != nil {
			return body, StoreReadError{op, err}
		}
		return fmt.Appendf(body, `],"%s":%d,"done":%t}`, nextKey, end.Next, end.Done), refused
	})
}

func (h *Handler) history(c *call) error {
	before, err := c.journalSeq(beforeParam.name, math.MaxUint64)
	if err != nil {
		return err
	}
	return c.sendPage("history", h.readerExtras.History, before, "next_before_journal_seq")
}
