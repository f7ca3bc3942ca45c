package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"mime"
	"net/http"
	"strconv"
	"time"

	r3labs "github.com/r3labs/sse/v2"
	"gopkg.in/cenkalti/backoff.v1"
)

// The names of frames. Other routes may have names of their own.
const (
	Enduring  = "enduring"
	Ephemeral = "ephemeral"
	CaughtUp  = "caught-up" // the replay is over; it comes again after each reconnect
	Lost      = "lost"      // the connection broke, and the client is reconnecting
)

// Frame is one server-sent event, or a mark of the stream's progress.
type Frame struct {
	Name string
	Seq  uint64          // of an enduring frame
	Data json.RawMessage // of an enduring frame, the event without its wrapper
}

// StreamOptions configure a stream. The zero value gives the defaults.
type StreamOptions struct {
	// Silence is how long a connection may bring nothing, not even a heartbeat, before it counts as lost; 45 s.
	Silence time.Duration

	noReplay bool // so each connection is caught up at once
}

// Follow yields the frames of any stream route, and resumes after the last id
// whenever the connection breaks. It ends with an error: ctx's, a refusal that will
// not pass (the session was deleted), or the failure to reach the server at all.
func (c *Client) Follow(ctx context.Context, path string, opts StreamOptions) iter.Seq2[Frame, error] {
	opts.Silence = cmp.Or(opts.Silence, 45*time.Second)
	return func(yield func(Frame, error) bool) {
		s := &stream{client: c, path: path, opts: opts, yield: yield}
		if err := s.run(ctx); !s.left {
			yield(Frame{}, err)
		}
	}
}

type stream struct {
	client *Client
	path   string
	opts   StreamOptions
	yield  func(Frame, error) bool

	lastID   string
	failures int  // short connections in a row that brought nothing new
	lost     bool // the caller knows of the outage
	left     bool // the caller wants no more
}

func (s *stream) run(ctx context.Context) error {
	for {
		start := time.Now()
		err := s.connect(ctx)
		if s.left || ctx.Err() != nil {
			return ctx.Err()
		}
		if !s.client.isPassing(err) {
			return err
		}
		if time.Since(start) > longestPause {
			s.failures = 0
		}
		if !s.lost && !s.emit(Frame{Name: Lost}) {
			return nil
		}
		if !sleep(ctx, pauseAfter(s.failures, err)) {
			return ctx.Err()
		}
		s.failures++
	}
}

func (s *stream) emit(f Frame) bool {
	s.lost, s.left = f.Name == Lost, !s.yield(f, nil)
	return !s.left
}

// connect reads one connection to its end, which is always an error. The library's
// own reconnection is off: it ignores ctx, gives up at a clean end and retries a 404.
func (s *stream) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancel(s.client.traced(ctx))
	defer cancel()
	watchdog := time.AfterFunc(s.opts.Silence, cancel)
	defer watchdog.Stop()

	source := r3labs.NewClient(s.client.base+s.path, r3labs.ClientMaxBufferSize(2*maxFrameBytes))
	source.Connection, source.ReconnectStrategy = s.client.opts.HTTP, &backoff.StopBackOff{}
	s.client.identify(func(header, value string) { source.Headers[header] = value })
	if s.lastID != "" {
		source.LastEventID.Store([]byte(s.lastID))
	}
	source.ResponseValidator = func(_ *r3labs.Client, resp *http.Response) error {
		if err := checkStream(resp); err != nil {
			return err
		}
		frames := newWholeFrames(watched{resp.Body, watchdog, s.opts.Silence})
		if resp.Body = frames; s.opts.noReplay {
			frames.unread = []byte(caughtUpEvent)
		}
		return nil
	}

	var malformed error
	err := source.SubscribeRawWithContext(ctx, func(e *r3labs.Event) {
		if ctx.Err() != nil { // The library goes on until its buffer is empty.
			return
		}
		if malformed = s.deliver(e); malformed != nil || s.left {
			cancel()
		}
	})
	return cmp.Or(malformed, err, io.ErrUnexpectedEOF)
}

func checkStream(resp *http.Response) error {
	if err := refusal(resp); err != nil {
		return err
	}
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind != "text/event-stream" {
		return errors.Join(fmt.Errorf("%w: it is no event stream", ErrMalformed), resp.Body.Close())
	}
	return nil
}

func (s *stream) deliver(e *r3labs.Event) error {
	f := Frame{Name: string(e.Event), Data: e.Data}
	if f.Name == Enduring { // The library stamps the other frames with the last id too.
		seq, err := strconv.ParseUint(string(e.ID), 10, 64)
		stored, opened := bytes.CutPrefix(e.Data, []byte(`{"v":1,"event":`))
		stored, closed := bytes.CutSuffix(stored, []byte("}"))
		if err != nil || !opened || !closed {
			return fmt.Errorf("%w: an enduring frame lacks its id or its event", ErrMalformed)
		}
		f.Seq, f.Data = seq, stored
	}
	if id := string(e.ID); id != s.lastID {
		s.lastID, s.failures = id, 0
	}
	s.emit(f)
	return nil
}

// watched runs the watchdog only while it waits for the server, so that a slow caller is no silence.
type watched struct {
	io.ReadCloser
	watchdog *time.Timer
	silence  time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.silence)
	defer w.watchdog.Stop()
	return w.ReadCloser.Read(p)
}
