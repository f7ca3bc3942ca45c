package httpapi

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

type rewindRequest struct {
	TurnID string        `json:"turn_id" jsonschema:"The first turn to set aside."`
	Blocks []event.Block `json:"blocks,omitzero" jsonschema:"The new input. Without it, that turn's own runs again."`
}

type forkRequest struct {
	TurnID *string `json:"turn_id,omitzero" jsonschema:"The last turn to take. Without it, the last that has ended."`
	createRequest
}

func (h *Handler) rewind(c *call) error {
	origin, err := c.origin()
	if err != nil {
		return err
	}
	var body rewindRequest
	if err := parseStrictly(origin.Body, &body, &body.Blocks); err != nil {
		return err
	}
	to := registry.Rewind{Blocks: body.Blocks}
	if to.TurnID, err = parseTurnID(body.TurnID); err != nil {
		return err
	}
	if err := c.admitRewind(to); err != nil {
		return err
	}
	command, err := h.editor().Rewind(c.request.Context(), c.session, to, origin)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, inputReceipt{command})
}

func (h *Handler) fork(c *call) error {
	if c.caller.Session != uuid.Nil {
		return forbidden("this token is limited to one session, and cannot make another")
	}
	origin, err := c.origin()
	if err != nil {
		return err
	}
	var body forkRequest
	if err := parseStrictly(origin.Body, &body, &body.Blocks); err != nil {
		return err
	}
	wanted := registry.Fork{NewSession: body.session()}
	if body.TurnID != nil {
		if wanted.TurnID, err = parseTurnID(*body.TurnID); err != nil {
			return err
		}
	}
	if err := c.admitSession(&wanted.NewSession); err != nil {
		return err
	}
	receipt, err := h.editor().Fork(c.request.Context(), c.session, wanted, origin)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, receipt)
}

// parseTurnID never returns the nil id, which would mean that none was given.
func parseTurnID(text string) (uuid.UUID, error) {
	id, err := parseID("turn_id", text)
	switch {
	case err != nil:
		return id, invalidBody(err.Error())
	case id == uuid.Nil:
		return id, errTurnNotFound
	}
	return id, nil
}
