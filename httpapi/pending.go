package httpapi

import (
	"io"
	"slices"

	"github.com/turnlog/turnlog/reader"
)

type gateList struct {
	Gates []reader.OpenGate `json:"gates"`
}

func (h *Handler) gates(c *call) error {
	return c.buildReply(h.gateLists, func() (any, error) {
		gates, err := h.readerExtras.Gates()
		if err != nil {
			return nil, StoreReadError{"gates", err}
		}
		return gateList{slices.DeleteFunc(gates, func(g reader.OpenGate) bool { return !c.caller.sees(g.SessionID) })}, nil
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
