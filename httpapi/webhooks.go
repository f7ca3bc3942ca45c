package httpapi

import (
	"errors"
	"net/http"

	"github.com/turnlog/turnlog/internal/webhook"
)

var (
	errWebhookNotFound = define(http.StatusNotFound, "webhook_not_found", webhook.ErrNotFound.Error())
	errWebhookFailed   = define(http.StatusBadGateway, "webhook_failed", "the receiver did not accept the message")
)

type webhookList struct {
	Webhooks []webhook.Status `json:"webhooks"`
}

func (h *Handler) webhookRoutes() []route {
	return []route{{
		pattern: "GET /v1/webhooks", scope: Admin, serve: h.listWebhooks,
		id: "listWebhooks", summary: "List the webhooks, each with its backlog and its last error",
		gives: jsonOf[webhookList]("In the order of the config file, and without their addresses."),
	}, {
		pattern: "POST /v1/webhooks/{name}/test", scope: Admin, serve: h.testWebhook,
		id: "testWebhook", summary: "Send a test message to a webhook's receiver",
		status: http.StatusNoContent, gives: raw("The receiver accepted it."), fails: []failure{errWebhookNotFound, errWebhookFailed},
	}}
}

func (h *Handler) webhooks() *webhook.Set {
	if h.opts.Webhooks == nil {
		return new(webhook.Set)
	}
	return h.opts.Webhooks
}

func (h *Handler) listWebhooks(c *call) error {
	return c.reply(http.StatusOK, webhookList{h.webhooks().Statuses()})
}

func (h *Handler) testWebhook(c *call) error {
	switch err := h.webhooks().Test(c.request.Context(), c.request.PathValue("name")); {
	case errors.Is(err, webhook.ErrNotFound):
		return errWebhookNotFound
	case err != nil:
		return errWebhookFailed.saying(err.Error())
	}
	return c.noContent()
}
