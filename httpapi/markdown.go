package httpapi

import (
	"net/http"

	"github.com/turnlog/turnlog/httpapi/internal/markdown"
)

// renderMarkdown stores nothing, so readers and a read-only handler may use it.
func (h *Handler) renderMarkdown(c *call) error {
	var body struct {
		Texts []string `json:"texts"`
	}
	if err := c.decodeBody(h.opts.MaxBodyBytes, &body); err != nil {
		return err
	}
	html, err := markdown.Render(body.Texts)
	if err != nil {
		return invalidBody(err.Error())
	}
	return c.reply(http.StatusOK, map[string]any{"html": html})
}
