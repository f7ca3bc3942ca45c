package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/journal/event"
)

const (
	// maxBytesInFlight bounds the large bodies and replies of all requests together.
	maxBytesInFlight = 256 << 20
	// smallBytes is the size up to which a body or reply is bounded by the limit on connections alone.
	smallBytes = 16 << 10

	// A client that takes longer than stallTimeout over one piece of a reply is cut off.
	stallTimeout = 30 * time.Second
	pieceBytes   = 512 << 10
)

// Header values that every reply shares, to spare allocating them.
var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
	noSniff  = []string{"nosniff"}
)

// reply answers with v as JSON.
func (c *call) reply(status int, v any) error {
	body, err := event.Marshal(v)
	if err != nil {
		return err
	}
	return c.send(status, body)
}

// send answers with encoded JSON. A client that has gone away is no error.
func (c *call) send(status int, body []byte) error {
	if len(body) > smallBytes {
		if err := c.hold(cap(body)); err != nil {
			return err
		}
	}
	c.describe(jsonType)
	c.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.WriteHeader(status)
	_, _ = pacedWriter{c}.Write(body)
	return nil
}

func (c *call) describe(contentType []string) {
	header := c.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = contentType, noStore, noSniff
}

func (c *call) noContent() error {
	c.WriteHeader(http.StatusNoContent)
	return nil
}

// pacedWriter gives each piece of a reply its own deadline, so that a slow line is served and a stalled one is not.
type pacedWriter struct {
	call *call
}

func (w pacedWriter) Write(p []byte) (written int, err error) {
	control := http.NewResponseController(w.call.ResponseWriter)
	for piece := range slices.Chunk(p, pieceBytes) {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // Test recorders have none.
		n, err := w.call.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
