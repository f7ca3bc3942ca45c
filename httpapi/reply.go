package httpapi

import (
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/turnlog/turnlog/journal/event"
)

const (
	// maxBytesInFlight bounds the large bodies and replies of all requests together.
	maxBytesInFlight = 256 << 20
	// smallBytes is the size up to which a body or reply is bounded by the limit on connections alone.
	smallBytes = 16 << 10

	maxBuildSlots  = 4
	maxPooledBytes = 2 << 20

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

// buildSlots has an entry for each reply of one route that is being built. Routes do not share them, so none waits for another.
type buildSlots chan struct{}

// buildReply answers 200 with a value that can be large, and whose size is not known until it is built.
// It waits for a free slot, which is brief, as building never waits for a client.
func (c *call) buildReply(slots buildSlots, build func() (any, error)) error {
	body, err := func() ([]byte, error) {
		slots <- struct{}{}
		defer func() { <-slots }()
		v, err := build()
		if err != nil {
			return nil, err
		}
		return event.Marshal(v)
	}()
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, body)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// sendAppended answers 200 with the JSON that build appends to a borrowed buffer.
func (c *call) sendAppended(build func(body []byte) ([]byte, error)) (err error) {
	buf := buffers.Get().(*[]byte)
	if *buf, err = build((*buf)[:0]); err == nil {
		err = c.send(http.StatusOK, *buf)
	}
	if cap(*buf) <= maxPooledBytes {
		buffers.Put(buf)
	}
	return err
}

func (c *call) holdBuffer(buf []byte) error {
	if len(buf) <= smallBytes {
		return nil
	}
	return c.hold(cap(buf))
}

// send answers with encoded JSON. A client that has gone away is no error.
func (c *call) send(status int, body []byte) error {
	if err := c.holdBuffer(body); err != nil {
		return err
	}
	c.setContentType(jsonType)
	c.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.WriteHeader(status)
	_, _ = pacedWriter{c}.Write(body)
	return nil
}

// sendInPieces answers 200 with what write writes, as it comes. A failure after the
// first byte cuts the connection, so that no client takes a part for the whole.
func (c *call) sendInPieces(contentType []string, write func(io.Writer) error) error {
	c.setContentType(contentType)
	out := &pieceWriter{call: c}
	err := write(out)
	if err == nil || c.status == 0 {
		return err
	}
	if out.clientErr == nil {
		c.fail(err)
	}
	panic(http.ErrAbortHandler)
}

// pieceWriter stops when the client goes away or its credential ends.
type pieceWriter struct {
	call      *call
	clientErr error
	unpaid    int // bytes since its last pause
}

// Long replies take turns to pause after each megabyte. A fast client would otherwise keep a core
// for as long as its reply lasts, and the small requests of other sessions would wait for one.
const (
	bulkBytes = 1 << 20
	bulkPause = 2 * time.Millisecond
)

var bulkTurns = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

func (w *pieceWriter) Write(p []byte) (n int, err error) {
	for w.unpaid += len(p); w.unpaid >= bulkBytes; w.unpaid -= bulkBytes {
		bulkTurns <- struct{}{}
		time.Sleep(bulkPause)
		<-bulkTurns
	}
	if w.clientErr = w.call.request.Context().Err(); w.clientErr == nil {
		n, w.clientErr = pacedWriter{w.call}.Write(p)
	}
	return n, w.clientErr
}

func (c *call) setContentType(contentType []string) {
	header := c.Header()
	header["Content-Type"], header["Cache-Control"], header["X-Content-Type-Options"] = contentType, noStore, noSniff
}

func (c *call) noContent() error {
	c.renewWriteDeadline()
	c.WriteHeader(http.StatusNoContent)
	return nil
}

// pacedWriter gives each piece of a reply its own deadline, so that a slow line is served and a stalled one is not.
type pacedWriter struct {
	call *call
}

func (w pacedWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, pieceBytes) {
		w.call.renewWriteDeadline()
		n, err := w.call.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *call) renewWriteDeadline() {
	_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)) // Test recorders have none.
}
