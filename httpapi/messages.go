package httpapi

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

// maxTurnPageBytes ends a page early, though not before its first turn.
const maxTurnPageBytes = 8 << 20

var beforeTurnParam = parameter{"before", "query", "A turn_id. Only earlier turns are sent; without it, the latest.", object{"type": "string", "format": "uuid"}}

type turnPage[Turn any] struct {
	Turns []Turn    `json:"turns"`
	Next  uuid.UUID `json:"next_before,omitzero" jsonschema:"Unless done, the value of before for the page of earlier turns."`
	Done  bool      `json:"done" jsonschema:"There are no earlier turns."`
}

func (h *Handler) messages(c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	var before uuid.UUID
	if c.query.Has(beforeTurnParam.name) {
		if before, err = parseID(beforeTurnParam.name, c.query.Get(beforeTurnParam.name)); err != nil {
			return err
		} else if before == uuid.Nil {
			return errTurnNotFound
		}
	}
	return c.buildReply(h.turnLists, func() (any, error) { return pageOfTurns(h.conversations().Messages(c.session, before), limit) })
}

// pageOfTurns takes as many of the newest turns as fit, and puts them in the order in which they happened.
func pageOfTurns(newestFirst iter.Seq2[view.Turn, error], limit int) (turnPage[json.RawMessage], error) {
	page, size := turnPage[json.RawMessage]{Turns: []json.RawMessage{}, Done: true}, 0
	var oldest uuid.UUID
	for turn, err := range newestFirst {
		if err != nil {
			return page, StoreReadError{"messages", err}
		}
		encoded, err := event.Marshal(turn)
		if err != nil {
			return page, err
		}
		if size += len(encoded); len(page.Turns) == limit || (size > maxTurnPageBytes && len(page.Turns) > 0) {
			page.Next, page.Done = oldest, false
			break
		}
		page.Turns, oldest = append(page.Turns, encoded), turn.TurnID
	}
	slices.Reverse(page.Turns)
	return page, nil
}
