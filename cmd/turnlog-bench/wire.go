package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// The marks that end a wait on a stream.
const (
	turnDone     = "TurnDone"
	caughtUp     = ": caught-up"
	gateOpened   = `"GateOpened"`
	inputWaiting = `"input_queued"`
	sessionIdle  = `"SessionIdle"`
)

// readBytes is what every client reads at a time, the baselines' too.
const readBytes = 32 << 10

var readBuffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// prompt makes an input body of 200 bytes.
var prompt = strings.Repeat("x", 200-len(inputBody("")))

func inputBody(text string) string { return `{"blocks":[{"type":"text","Text":"` + text + `"}]}` }

func open(server *harness.Server, method, path string, body any, headers ...string) (io.ReadCloser, error) {
	reply, err := server.Open(context.Background(), method, path, body, headers...)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode/100 != 2 {
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		return nil, fmt.Errorf("%s %s: %s %s", method, path, reply.Status, text)
	}
	return reply.Body, nil
}

// send makes a request that must succeed, and reads its whole reply without decoding it.
func send(server *harness.Server, method, path string, body any, headers ...string) error {
	reply, err := open(server, method, path, body, headers...)
	if err != nil {
		return err
	}
	defer reply.Close()
	return discard(reply)
}

// discard reads r to its end.
func discard(r io.Reader) error {
	buf := readBuffers.Get().(*[readBytes]byte)
	defer readBuffers.Put(buf)
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, buf[:]) // Bare, Discard would use its own buffer.
	return err
}

func getter(server *harness.Server, path string, headers ...string) func(int) error {
	return func(int) error { return send(server, http.MethodGet, path, nil, headers...) }
}

// createSession returns the path of a new session.
func createSession(server *harness.Server) (string, error) {
	var created struct {
		ID string `json:"session_id"`
	}
	err := server.Call(http.MethodPost, "/v1/sessions", nil, &created)
	return "/v1/sessions/" + created.ID, err
}

// stream counts server-sent frames without decoding them, to leave the cores to the server.
type stream struct {
	body io.Reader
	buf  []byte
	rest []byte // read and not yet passed
}

func newStream(body io.Reader) *stream { return &stream{body: body, buf: make([]byte, readBytes)} }

// subscribe opens a stream that is closed [bench.later].
func (b *bench) subscribe(server *harness.Server, path string) (*stream, error) {
	body, err := open(server, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	b.later(func() { _ = body.Close() })
	return newStream(body), nil
}

// until reads up to the next mark, and counts the frames that ended on the way.
func (s *stream) until(mark string) (frames int, err error) {
	const frameEnd = "\n\n"
	for {
		if before, after, found := bytes.Cut(s.rest, []byte(mark)); found {
			s.rest = after
			return frames + bytes.Count(before, []byte(frameEnd)), nil
		}
		// What could be the start of the mark, or of a frame's end, is kept for the next read.
		passed := len(bytes.TrimRight(s.rest[:max(len(s.rest)-len(mark), 0)], "\n"))
		frames += bytes.Count(s.rest[:passed], []byte(frameEnd))
		kept := copy(s.buf, s.rest[passed:])
		n, err := s.body.Read(s.buf[kept:])
		if n == 0 && err != nil {
			return frames, err
		}
		s.rest = s.buf[:kept+n]
	}
}

// talker is a session and its stream.
type talker struct {
	server *harness.Server
	path   string
	events *stream
}

func (b *bench) talkers(server *harness.Server, count int) ([]talker, error) {
	talkers := make([]talker, count)
	for i := range talkers {
		path, err := createSession(server)
		if err != nil {
			return nil, err
		}
		events, err := b.subscribe(server, path+"/events")
		if err != nil {
			return nil, err
		}
		talkers[i] = talker{server, path, events}
	}
	return talkers, nil
}

// turn posts one input and reads its TurnDone.
func (t talker) turn(text string) error { return t.postUntil(inputBody(text), turnDone) }

// postUntil posts an input, and reads the session's stream up to mark.
func (t talker) postUntil(body, mark string) error {
	if err := send(t.server, http.MethodPost, t.path+"/input", body); err != nil {
		return err
	}
	_, err := t.events.until(mark)
	return err
}
