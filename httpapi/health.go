package httpapi

import (
	"fmt"
	"net/http"
)

var errNotReady = refuse(http.StatusServiceUnavailable, "not_ready", "the store does not take writes").retryable()

func healthy(c *call) error { return c.reply(http.StatusOK, map[string]string{"status": "ok"}) }

// ready holds for a read-only handler, which was never meant to write.
func (h *Handler) ready(c *call) error {
	if h.rig != nil && h.opts.Journal != nil {
		if err := h.opts.Journal.Err(); err != nil {
			return fmt.Errorf("%w: %w", errNotReady, err)
		}
	}
	return healthy(c)
}
