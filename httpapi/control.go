package httpapi

import (
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

type inputRequest struct {
	Blocks []event.Block `json:"blocks"`
}

type sessionName struct {
	SessionID uuid.UUID `json:"session_id"`
}

type inputReceipt struct {
	CommandID uuid.UUID `json:"command_id"`
}

type interruptReply struct {
	Interrupted bool `json:"interrupted"`
}

func (h *Handler) restore(c *call) error {
	if err := h.rig.Restore(c.request.Context(), c.session); err != nil {
		return err
	}
	return c.reply(http.StatusOK, sessionName{c.session})
}

func (h *Handler) input(c *call) error {
	origin, err := c.origin()
	if err != nil {
		return err
	}
	blocks, err := parseInput(origin.Body, nil)
	if err != nil {
		return err
	}
	if len(blocks) == 0 {
		return invalidBody("blocks must hold at least one block")
	}
	if err := c.admitTurn(); err != nil {
		return err
	}
	command, err := h.rig.Submit(c.request.Context(), c.session, blocks, origin)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, inputReceipt{command})
}

func (h *Handler) interrupt(c *call) error {
	clearQueue, err := c.flag(clearQueueParam.name)
	if err != nil {
		return err
	}
	interrupted, err := h.stopTurn(c, clearQueue)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, interruptReply{interrupted})
}

func (h *Handler) stopTurn(c *call, clearQueue bool) (bool, error) {
	if !c.query.Has(turnParam.name) {
		return h.rig.Interrupt(c.request.Context(), c.session, clearQueue)
	}
	turn, err := parseID(turnParam.name, c.query.Get(turnParam.name))
	if err != nil {
		return false, err
	}
	stopper := h.turnStopper()
	if stopper == nil {
		return false, InvalidParamError{turnParam.name, "must be absent, as this server's rig cannot stop a turn by its id"}
	}
	return stopper.InterruptTurn(c.request.Context(), c.session, turn, clearQueue)
}

func (h *Handler) answer(c *call) error {
	gate, err := parseID("gid", c.request.PathValue("gid"))
	if err != nil {
		return err
	}
	origin, err := c.origin()
	if err != nil {
		return err
	}
	var response event.GateResponse
	if err := decode(origin.Body, &response); err != nil {
		return err
	}
	if err := c.admitAnswer(response); err != nil {
		return err
	}
	if err := h.rig.Answer(c.request.Context(), c.session, gate, response, origin); err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, struct{}{})
}

func (h *Handler) withdraw(c *call) error {
	command, err := parseID("command_id", c.request.PathValue("command_id"))
	if err != nil {
		return err
	}
	if err := h.registryExtras.Withdraw(c.request.Context(), c.session, command); err != nil {
		return err
	}
	return c.noContent()
}

func (h *Handler) delete(c *call) error {
	if err := h.registryExtras.Delete(c.request.Context(), c.session); err != nil {
		return err
	}
	return c.noContent()
}
