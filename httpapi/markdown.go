package httpapi

import "github.com/turnlog/turnlog/httpapi/internal/markdown"

// renderMarkdown stores nothing, so readers and a read-only handler may use it.
func (h *Handler) renderMarkdown(c *call) error {
	var body struct {
		Texts []string `json:"texts"`
	}
	if err := c.decodeBody(h.opts.MaxBodyBytes, &body); err != nil {
		return err
	}
	return c.buildReply(h.renderings, func() (any, error) {
		html, err := markdown.Render(body.Texts)
		if err != nil {
			return nil, invalidBody(err.Error())
		}
		return map[string]any{"html": html}, nil
	})
}
