package httpapi

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/files"
)

// linkLifetime is how long a signed link holds, unless its maker's credential ends sooner.
const linkLifetime = 15 * time.Minute

var (
	errFileNotFound = define(http.StatusNotFound, "file_not_found", "the session has no such file, or the link is not valid any more")

	fileNameParam = parameter{"name", "query", "The file's name, in up to 255 bytes.", object{"type": "string", "maxLength": 255}}
)

// fileSource is what downloads need of a reader.
type fileSource interface{ Files() files.Reader }

type fileLink struct {
	URL       string    `json:"url" jsonschema:"A path on this server, which needs no credential."`
	ExpiresAt time.Time `json:"expires_at"`
}

func (h *Handler) fileRoutes() []route {
	_, stores := h.registryExtras.(fileSink)
	_, reads := h.readerExtras.(fileSource)
	noRegistry, noReader := when(h.rig != nil && !stores, errNotImplemented), when(!reads, errNotImplemented)
	content := raw("The bytes, as an attachment. A type that a browser could run is sent as application/octet-stream.", "*/*")
	return []route{{
		pattern: "POST /v1/sessions/{sid}/files", scope: Write, owners: ownSession, serve: h.upload, unavailable: noRegistry,
		id: "uploadFile", summary: "Store a file, which the session's input can then name",
		params: []parameter{fileNameParam, keyParam}, takes: raw("The file's bytes, with its own Content-Type.", "application/octet-stream", "*/*"),
		status: http.StatusCreated, gives: jsonOf[fileReceipt]("Stored."), fails: []failure{errKeyConflict, errStoreFull},
	}, {
		pattern: "GET /v1/sessions/{sid}/files/{file_id}", scope: Read, owners: ownSession, serve: h.file, unavailable: noReader,
		id: "getFile", summary: "Get a file of a session",
		gives: content, fails: []failure{errFileNotFound},
	}, {
		pattern: "GET /v1/sessions/{sid}/files/{file_id}/link", scope: Read, owners: ownSession, serve: h.linkToFile, unavailable: noReader,
		id: "linkToFile", summary: "Make a signed link to a file, for up to 15 minutes",
		gives: jsonOf[fileLink]("Whoever holds it can get this one file."), fails: []failure{errFileNotFound},
	}, {
		pattern: "GET /v1/files/{link}", serve: h.linkedFile, unavailable: noReader,
		id: "getLinkedFile", summary: "Get a file by a signed link",
		gives: content, fails: []failure{errFileNotFound},
	}}
}

func (h *Handler) files() files.Reader { return h.readerExtras.(fileSource).Files() }

// fileID reads the path's {file_id}, in a session that exists.
func (h *Handler) fileID(c *call) (uuid.UUID, error) {
	id, err := parseID("file_id", c.request.PathValue("file_id"))
	if err == nil {
		_, err = h.reader.Overview(c.session)
	}
	return id, err
}

func (h *Handler) file(c *call) error {
	id, err := h.fileID(c)
	if err != nil {
		return err
	}
	return h.sendFile(c, c.session, id)
}

func (h *Handler) linkToFile(c *call) error {
	id, err := h.fileID(c)
	if err != nil {
		return err
	}
	until := c.linkExpiry()
	link, err := h.files().Link(c.session, id, until)
	if err != nil {
		return fileFailure(err)
	}
	return c.reply(http.StatusOK, fileLink{"/v1/files/" + link, until.UTC().Truncate(time.Second)})
}

func (c *call) linkExpiry() time.Time {
	until := time.Now().Add(linkLifetime)
	if lifetime := c.caller.Lifetime; lifetime != nil {
		if end, expires := lifetime.Deadline(); expires && end.Before(until) {
			return end
		}
	}
	return until
}

func (h *Handler) linkedFile(c *call) error {
	session, id, err := h.files().Follow(c.request.PathValue("link"), time.Now())
	if err != nil {
		return fileFailure(err)
	}
	return h.sendFile(c, session, id)
}

func fileFailure(err error) error {
	if errors.Is(err, files.ErrNotFound) {
		return errFileNotFound
	}
	return err
}

// sendFile keeps a file from running as a page in three ways, of which each would do: it
// is an attachment, it is in a sandbox, and its type is harmless and may not be guessed at.
func (h *Handler) sendFile(c *call, session, id uuid.UUID) error {
	file, content, err := h.files().Open(session, id)
	if err != nil {
		return fileFailure(err)
	}
	header := c.Header()
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(file.Name, id.String())}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	return c.sendInPieces([]string{harmlessType(file.MediaType)}, func(w io.Writer) error {
		if c.request.Method == http.MethodHead {
			return nil
		}
		_, err := io.Copy(w, content)
		return fileFailure(err)
	})
}

var harmlessTypes = []string{"application/json", "application/pdf", "text/csv", "text/markdown", "text/plain"}

// harmlessType is one that runs nothing, also as a script's source or after a page has made a blob of it.
func harmlessType(mediaType string) string {
	kind, subtype, _ := strings.Cut(mediaType, "/")
	isMedia := kind == "image" || kind == "audio" || kind == "video"
	if isMedia && !strings.Contains(subtype, "xml") || slices.Contains(harmlessTypes, mediaType) {
		return mediaType
	}
	return "application/octet-stream"
}
