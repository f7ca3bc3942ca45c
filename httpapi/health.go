package httpapi

import (
	"fmt"
	"net/http"
)

type health struct {
	Status string `json:"status"`
}

func healthy(c *call) error { return c.reply(http.StatusOK, health{"ok"}) }

// ready holds for a read-only handler, which was never meant to write.
func (h *Handler) ready(c *call) error {
	if h.rig != nil && h.opts.Journal != nil {
		if err := h.opts.Journal.Err(); err != nil {
			return fmt.Errorf("%w: %w", errNotReady, err)
		}
	}
	return healthy(c)
}
