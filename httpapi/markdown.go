package httpapi

import "github.com/turnlog/turnlog/httpapi/internal/markdown"

type markdownRequest struct {
	Texts []string `json:"texts,omitzero"`
}

type markdownReply struct {
	HTML []string `json:"html"`
}

// renderMarkdown stores nothing, so readers and a read-only handler may use it.
func (h *Handler) renderMarkdown(c *call) error {
	var body markdownRequest
	if err := c.decodeBody(h.opts.MaxBodyBytes, &body); err != nil {
		return err
	}
	return c.buildReply(h.renderings, func() (any, error) {
		html, err := markdown.Render(body.Texts)
		if err != nil {
			return nil, invalidBody(err.Error())
		}
		return markdownReply{html}, nil
	})
}
