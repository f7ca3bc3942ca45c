package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/registry"
)

const (
	defaultFileBytes = 32 << 20
	// uploadBytes is what an upload holds in memory, whatever its size.
	uploadBytes = 512 << 10
)

// fileSink is what uploads need of a registry.
type fileSink interface {
	AddFile(ctx context.Context, session uuid.UUID, upload registry.Upload, origin registry.Origin) (uuid.UUID, int64, error)
}

type fileReceipt struct {
	FileID uuid.UUID `json:"file_id"`
	Size   int64     `json:"size"`
}

func (h *Handler) maxFileBytes() int64 { return cmp.Or(h.opts.MaxFileBytes, defaultFileBytes) }

func (h *Handler) upload(c *call) error {
	origin, err := c.originWithoutBody()
	if err != nil {
		return err
	}
	body, err := c.fileBody(h.maxFileBytes())
	if err != nil {
		return err
	}
	content := bufio.NewReader(body)
	start, _ := content.Peek(512) // A failure is in body.clientErr.
	if body.clientErr != nil {
		return bodyFailure(body.clientErr)
	} else if len(start) == 0 {
		return invalidBody("the body must be the file's bytes, and it is empty")
	}
	upload := registry.Upload{Name: c.query.Get(fileNameParam.name), Content: content}
	if upload.MediaType, err = mediaTypeOf(c.request.Header.Get("Content-Type"), start); err != nil {
		return err
	}

	var receipt fileReceipt
	receipt.FileID, receipt.Size, err = h.registryExtras.(fileSink).AddFile(c.request.Context(), c.session, upload, origin)
	if field, ok := errors.AsType[registry.FieldError](err); ok && field.Field == fileNameParam.name {
		return InvalidParamError{fileNameParam.name, "must be at most 255 bytes of UTF-8"}
	} else if err != nil {
		return body.explain(err)
	}
	return c.reply(http.StatusCreated, receipt)
}

// fileBody returns the body under its limit and its owner's quota. One of a known length is refused before it is read.
func (c *call) fileBody(limit int64) (*uploadReader, error) {
	r := c.request
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, InvalidParamError{"Content-Encoding", "must be absent, as a file is stored as it comes"}
	}
	if r.ContentLength > limit {
		return nil, bodyFailure(&http.MaxBytesError{Limit: limit})
	}
	if err := c.hold(uploadBytes); err != nil {
		return nil, err
	}
	body := http.MaxBytesReader(c.ResponseWriter, r.Body, limit)
	if r.ContentLength < 0 {
		return &uploadReader{call: c, body: &chargedReader{c, body, writeBytes}}, nil
	}
	return &uploadReader{call: c, body: body}, c.admitUpload(r.ContentLength + writeBytes)
}

// chargedReader charges a body to its owner as it arrives.
type chargedReader struct {
	call *call
	body io.Reader
	owed int64
}

func (r *chargedReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if r.owed += int64(n); r.owed >= uploadBytes || err != nil {
		if refused := r.call.admitUpload(r.owed); refused != nil {
			return 0, refused
		}
		r.owed = 0
	}
	return n, err
}

// mediaTypeOf is a file's type, without parameters. The file's start decides if the client gave none, or curl's default.
func mediaTypeOf(contentType string, start []byte) (string, error) {
	if contentType == "" || strings.HasPrefix(contentType, "application/x-www-form-urlencoded") {
		contentType = http.DetectContentType(start)
	}
	bare, _, _ := strings.Cut(contentType, ";")
	mediaType, _, err := mime.ParseMediaType(bare)
	switch {
	case err != nil || !strings.Contains(mediaType, "/") || len(mediaType) > 255:
		return "", InvalidParamError{"Content-Type", "must be a media type, such as image/png"}
	case mediaType == "multipart/form-data":
		return "", invalidBody("the body must be the file's own bytes, not a form; with curl, use --data-binary @FILE")
	}
	return mediaType, nil
}
