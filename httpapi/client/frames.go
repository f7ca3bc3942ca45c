package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxFrameBytes has room for the largest event that a server can store.
const maxFrameBytes = 64<<20 + 1<<10

// The SSE library drops comments, so this one is turned into an event.
const (
	caughtUpComment = ": " + CaughtUp + "\n\n"
	caughtUpEvent   = "event: " + CaughtUp + "\n\n"
)

// wholeFrames passes on complete frames only, one to a Read. Left to itself, the SSE
// library delivers a frame that was cut short, and would resume after its id.
type wholeFrames struct {
	io.Closer
	lines  *bufio.Reader
	unread []byte
}

func newWholeFrames(body io.ReadCloser) *wholeFrames {
	return &wholeFrames{Closer: body, lines: bufio.NewReaderSize(body, 16<<10)}
}

func (w *wholeFrames) Read(p []byte) (n int, err error) {
	if len(w.unread) == 0 {
		if w.unread, err = w.next(); err != nil {
			return 0, err
		}
		if string(w.unread) == caughtUpComment {
			w.unread = []byte(caughtUpEvent)
		}
	}
	n = copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *wholeFrames) next() (frame []byte, err error) {
	for !bytes.HasSuffix(frame, []byte("\n\n")) {
		piece, err := w.lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if frame = append(frame, piece...); len(frame) > maxFrameBytes {
			return nil, fmt.Errorf("%w: a frame is over %d bytes", ErrMalformed, maxFrameBytes)
		}
	}
	return frame, nil
}
