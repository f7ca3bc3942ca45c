package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

type inputRequest struct {
	Blocks []event.Block `json:"blocks"`
}

type createRequest struct {
	Agent  string        `json:"agent"`
	Blocks []event.Block `json:"blocks"`
}

func (h *Handler) create(c *call) error {
	var body createRequest
	origin, err := c.command(&body)
	if err != nil {
		return err
	}
	if err := checkBlocks(body.Blocks); err != nil {
		return err
	}
	receipt, err := h.rig.Create(c.request.Context(), body.Agent, body.Blocks, origin)
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, receipt)
}

func (h *Handler) restore(c *call) error {
	if err := h.rig.Restore(c.request.Context(), c.session); err != nil {
		return err
	}
	return c.reply(http.StatusOK, registry.Receipt{SessionID: c.session})
}

func (h *Handler) input(c *call) error {
	var body inputRequest
	origin, err := c.command(&body)
	if err != nil {
		return err
	}
	if len(body.Blocks) == 0 {
		return invalidBody("blocks must hold at least one block")
	}
	if err := checkBlocks(body.Blocks); err != nil {
		return err
	}
	command, err := h.rig.Submit(c.request.Context(), c.session, body.Blocks, origin)
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, []byte(`{"command_id":"`+command.String()+`"}`))
}

func (h *Handler) interrupt(c *call) error {
	clearQueue, err := c.flag("clear_queue")
	if err != nil {
		return err
	}
	interrupted, err := h.rig.Interrupt(c.request.Context(), c.session, clearQueue)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]bool{"interrupted": interrupted})
}

func (h *Handler) answer(c *call) error {
	gate, err := parseID("gid", c.request.PathValue("gid"))
	if err != nil {
		return err
	}
	var response event.GateResponse
	origin, err := c.command(&response)
	if err != nil {
		return err
	}
	if err := h.rig.Answer(c.request.Context(), c.session, gate, response, origin); err != nil {
		return err
	}
	return c.reply(http.StatusAccepted, struct{}{})
}

// fullRig is what a registry has beyond [Rig].
type fullRig interface {
	Agents() []registry.Agent
	Live(session uuid.UUID) bool
	Withdraw(ctx context.Context, session, command uuid.UUID) error
	Delete(ctx context.Context, session uuid.UUID) error
	Import(ctx context.Context, export io.Reader) (uuid.UUID, error)
}

var _ fullRig = (*registry.Registry)(nil)

// manager serves the routes that need a fullRig. A read-only handler's has none.
type manager struct {
	rig fullRig
}

func (m manager) agents(c *call) error {
	agents := []registry.Agent{}
	if m.rig != nil {
		agents = m.rig.Agents()
	}
	return c.reply(http.StatusOK, map[string]any{"agents": agents})
}

func (m manager) withdraw(c *call) error {
	command, err := parseID("command_id", c.request.PathValue("command_id"))
	if err != nil {
		return err
	}
	if err := m.rig.Withdraw(c.request.Context(), c.session, command); err != nil {
		return err
	}
	return c.noContent()
}

func (m manager) delete(c *call) error {
	if err := m.rig.Delete(c.request.Context(), c.session); err != nil {
		return err
	}
	return c.noContent()
}
