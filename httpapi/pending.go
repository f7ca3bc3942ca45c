package httpapi

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/turnlog/turnlog/reader"
)

type gateList struct {
	Gates      []reader.OpenGate `json:"gates"`
	NextCursor string            `json:"next_cursor,omitzero" jsonschema:"Absent on the last page."`
}

func (h *Handler) gates(c *call) error {
	q, err := c.gateQuery()
	switch {
	case errors.Is(err, errOtherOwner):
		return c.reply(http.StatusOK, gateList{Gates: []reader.OpenGate{}})
	case err != nil:
		return err
	case q.Owner == "" && q.Limit == 0:
		return h.allGates(c)
	}
	f, err := h.finder()
	if err != nil {
		return err
	}
	return c.buildReply(h.gateLists, func() (any, error) {
		gates, next, err := f.GatePage(q)
		if err != nil {
			return nil, pageError("gates", err)
		}
		return gateList{gates, next}, nil
	})
}

func (c *call) gateQuery() (q reader.GateQuery, err error) {
	q.Session, q.Cursor = c.caller.Session, c.query.Get(cursorParam.name)
	if c.query.Has(limitParam.name) || c.query.Has(cursorParam.name) {
		if q.Limit, err = c.limit(); err != nil {
			return q, err
		}
	} else if c.caller.Owner != "" { // One owner must not be able to have a reply of any size built.
		q.Limit = maxLimit
	}
	q.Owner, err = c.listedOwner()
	return q, err
}

func (h *Handler) allGates(c *call) error {
	return c.buildReply(h.gateLists, func() (any, error) {
		gates, err := h.readerExtras.Gates()
		if err != nil {
			return nil, StoreReadError{"gates", err}
		}
		return gateList{Gates: slices.DeleteFunc(gates, func(g reader.OpenGate) bool { return !c.caller.sees(g.SessionID) })}, nil
	})
}

type inputList struct {
	Inputs []reader.WaitingInput `json:"inputs"`
}

// queue sends an inputList. All of it can be larger than the memory budget, so it holds one large input at a time.
func (h *Handler) queue(c *call) error {
	if h.plainReader == nil {
		return h.embeddersQueue(c)
	}
	_, state, err := h.plainReader.State(c.session)
	if err != nil {
		return StoreReadError{"queue", err}
	}
	return c.sendInPieces(jsonType, func(w io.Writer) error {
		piece, separator := []byte(`{"inputs":[`), ""
		for _, input := range state.Queue {
			if len(piece) > smallBytes {
				if _, err := w.Write(piece); err != nil {
					return err
				}
				piece = piece[:0]
			}
			if piece, err = h.plainReader.AppendInput(append(piece, separator...), c.session, input); err != nil {
				return StoreReadError{"queue", err}
			}
			if err := c.holdBuffer(piece); err != nil {
				return err
			}
			separator = ","
		}
		_, err := w.Write(append(piece, "]}"...))
		return err
	})
}

func (h *Handler) embeddersQueue(c *call) error {
	return c.buildReply(h.inputLists, func() (any, error) {
		inputs, err := h.readerExtras.Queue(c.session)
		if err != nil {
			return nil, StoreReadError{"queue", err}
		}
		return inputList{inputs}, nil
	})
}
