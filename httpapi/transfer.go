package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Transfers stream, but each holds a line or a page in memory, or a copy of the store on disk.
const (
	maxDownloads = 16
	maxImports   = 4
)

// endUserExporter is a reader that can leave a session's instructions out of its export.
type endUserExporter interface {
	ExportForEndUser(session uuid.UUID, w io.Writer) error
}

func (h *Handler) export(c *call) error {
	export, contentType, extension := h.readerExtras.Export, "application/x-ndjson", ".jsonl"
	switch c.query.Get(formatParam.name) {
	case "", "jsonl":
		if c.caller.EndUser {
			sessions, ok := h.readerExtras.(endUserExporter)
			if !ok {
				return errNotImplemented
			}
			export = sessions.ExportForEndUser
		}
	case "markdown":
		export, contentType, extension = h.readerExtras.ExportMarkdown, "text/markdown; charset=utf-8", ".md"
	default:
		return InvalidParamError{formatParam.name, "must be jsonl or markdown"}
	}
	return c.download(contentType, c.session.String()+extension, func(w io.Writer) error {
		if err := export(c.session, w); err != nil {
			return StoreReadError{"export", err}
		}
		return nil
	})
}

func (h *Handler) backup(c *call) error {
	file, size, err := h.opts.Journal.Backup(c.request.Context())
	if err != nil {
		return err
	}
	defer file.Close()
	c.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	return c.download("application/octet-stream", "journal.db", func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (c *call) download(contentType, name string, write func(io.Writer) error) error {
	c.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	return c.sendInPieces([]string{contentType}, write)
}

func (h *Handler) importSession(c *call) error {
	upload := &uploadReader{call: c, body: c.request.Body}
	session, err := h.registryExtras.Import(c.request.Context(), upload)
	if err != nil {
		return upload.explain(err)
	}
	return c.reply(http.StatusCreated, sessionName{session})
}

// uploadReader lets a body take any time, as long as it does not stall and its credential holds.
type uploadReader struct {
	call      *call
	body      io.Reader
	clientErr error
}

// explain blames the body for the failure of what was reading it, if the body failed.
func (r *uploadReader) explain(err error) error {
	if r.clientErr != nil {
		return fmt.Errorf("%w: %w", bodyFailure(r.clientErr), err)
	}
	return err
}

func (r *uploadReader) Read(p []byte) (int, error) {
	control := http.NewResponseController(r.call.ResponseWriter)
	_ = control.SetReadDeadline(time.Now().Add(stallTimeout)) // Test recorders have none.
	n, err := r.body.Read(p)
	if ended := r.call.checkCredential(); ended != nil {
		n, err = 0, ended
	}
	if errors.Is(err, io.EOF) {
		_ = control.SetReadDeadline(time.Time{}) // Left to run out, it would end the request's context.
	} else if err != nil {
		r.clientErr = err
	}
	return n, err
}
