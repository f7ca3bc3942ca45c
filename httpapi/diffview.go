package httpapi

import (
	"errors"

	"github.com/turnlog/turnlog/httpapi/internal/diffview"
)

type diffRequest struct {
	Patch   string `json:"patch,omitzero" jsonschema:"A unified diff, in place of the other fields."`
	Path    string `json:"path,omitzero" jsonschema:"Tells the language of the two texts."`
	OldText string `json:"old_text,omitzero"`
	NewText string `json:"new_text,omitzero"`
}

type diffReply struct {
	Files []diffview.File `json:"files"`
}

// renderDiff stores nothing, so readers and a read-only handler may use it.
func (h *Handler) renderDiff(c *call) error {
	var body diffRequest
	if err := c.decodeBody(h.opts.MaxBodyBytes, &body); err != nil {
		return err
	}
	if body.Patch != "" && body != (diffRequest{Patch: body.Patch}) {
		return invalidBody("patch comes without path, old_text and new_text")
	}
	return c.buildReply(h.renderings, func() (any, error) {
		files, err := body.layOut()
		if errors.Is(err, diffview.ErrBadPatch) || errors.Is(err, diffview.ErrTooLong) {
			return nil, invalidBody(err.Error())
		}
		return diffReply{files}, err
	})
}

func (r diffRequest) layOut() ([]diffview.File, error) {
	if r.Patch != "" {
		return diffview.Read(r.Patch)
	}
	file, err := diffview.Compare(r.Path, r.OldText, r.NewText)
	return []diffview.File{file}, err
}
