package sse_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// session writes a stream by hand, so that a test decides where each subscriber stands.
type session struct {
	t       *testing.T
	journal *journal.Journal
	hub     *sse.Hub
	stream  journal.Stream
	tip     uint64
	step    *sse.LiveStep
	text    string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSession(t *testing.T, opts sse.Options) *session {
	j := must(journal.Open(t.TempDir(), journal.Options{}))
	t.Cleanup(func() { _ = j.Close() })
	s := &session{t: t, journal: j, hub: sse.NewHub(j, opts), stream: journal.Stream{Kind: event.SessionStream, ID: uuid.New()}}
	s.store(event.Event{Type: event.SessionStarted})
	return s
}

func (s *session) store(e event.Event) {
	record := journal.Record{Tag: e.Type.Tag(), Private: e.Type.Private(), Data: must(event.Marshal(e))}
	s.tip = must(s.journal.Append(context.Background(), s.stream, record)).Tip
}

func (s *session) say(chunks ...string) {
	if s.step == nil {
		s.step = s.hub.Begin(s.stream, event.Header{SessionID: s.stream.ID}, s.tip)
	}
	for _, chunk := range chunks {
		s.step.Block(s.tip, event.Text(chunk))
		s.text += chunk
	}
}

func (s *session) storeStep() {
	s.store(event.Event{Type: event.StepDone, Messages: []event.Message{{Role: event.RoleAssistant, Blocks: []event.Block{event.Text(s.text)}}}})
}

func (s *session) endStep() {
	s.storeStep()
	s.step.End()
	s.step, s.text = nil, ""
}

func (s *session) subscribe(cursor sse.Cursor) *sse.Subscription {
	sub := must(s.hub.Subscribe(s.stream, cursor))
	s.t.Cleanup(sub.Close)
	return sub
}

// serve puts a subscription on a socket. ended is closed when Serve returns.
func (s *session) serve(sub *sse.Subscription) (server *httptest.Server, ended chan struct{}) {
	ended = make(chan struct{})
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		if err := sub.Serve(w, r); err != nil {
			s.t.Error(err)
		}
	}))
	s.t.Cleanup(server.Close)
	return server, ended
}

type listener struct {
	t     *testing.T
	lines *bufio.Reader
}

// listen starts to read. Until then the subscriber is as slow as can be.
func (s *session) listen(sub *sse.Subscription) listener {
	server, _ := s.serve(sub)
	client := server.Client()
	client.Timeout = time.Minute
	reply := must(client.Get(server.URL)) //nolint:bodyclose // It is closed at clean-up.
	s.t.Cleanup(func() { _ = reply.Body.Close() })
	return listener{s.t, bufio.NewReader(reply.Body)}
}

// next describes the next frame: a comment, "id:Type", "~kind", or a text delta in quotes with "!" for a reset.
func (l listener) next() string {
	fields := map[string]string{}
	for {
		line, err := l.lines.ReadString('\n')
		if errors.Is(err, io.EOF) && line == "" && len(fields) == 0 {
			return "EOF"
		} else if err != nil {
			l.t.Fatal(err)
		} else if line == "\n" {
			break
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		fields[name] = value
	}
	if comment, ok := fields[""]; ok {
		return comment
	}
	var frame struct {
		event.Ephemeral
		Event event.Event
	}
	if err := json.Unmarshal([]byte(fields["data"]), &frame); err != nil || (fields["event"] == "enduring") != (fields["id"] != "") {
		l.t.Fatalf("a malformed frame: %v: %v", fields, err)
	}
	switch {
	case fields["id"] != "":
		return fields["id"] + ":" + string(frame.Event.Type)
	case frame.Delta.ChunkType != event.TextBlock:
		return "~" + frame.Kind + string(frame.Delta.ChunkType)
	case frame.Delta.Reset:
		return "!'" + frame.Delta.Text + "'"
	}
	return "'" + frame.Delta.Text + "'"
}

func (l listener) want(frames ...string) {
	l.t.Helper()
	for _, want := range frames {
		if got := l.next(); got != want {
			l.t.Fatalf("got the frame %.200q, want %q", got, want)
		}
	}
}

func TestLiveFramesKeepTheirOrder(t *testing.T) {
	s := newSession(t, sse.Options{})
	sub := s.subscribe(sse.Cursor{})
	s.say("a", "\n\nid: 9\r\n")
	s.store(event.Event{Type: event.StepSaved})
	s.store(event.Event{Type: event.InputQueued})
	s.say("b")
	l := s.listen(sub)
	l.want("'a'", "'\n\nid: 9\r\n'", "3:InputQueued", "~input_queued", "'b'")
	s.say("c")
	s.endStep()
	s.say("d")
	l.want("'c'", "4:StepDone", "'d'")
	s.endStep()
	s.hub.Close()
	l.want("5:StepDone", "EOF")
}

func TestJoiningInMidStep(t *testing.T) {
	s := newSession(t, sse.Options{})
	s.say("old")
	s.endStep()
	s.say("a", "b")
	s.store(event.Event{Type: event.InputQueued})
	s.say("c")
	use := event.Block{Type: event.ToolUseBlock, ID: "1", Name: "ls"}
	s.step.Block(s.tip, use)
	s.step.Started(s.tip, uuid.New(), use, "")

	replay, resumed, live := s.subscribe(sse.Cursor{Replay: true}), s.subscribe(sse.Cursor{Replay: true, From: 4}), s.subscribe(sse.Cursor{})
	s.say("d")
	s.endStep()
	soFar := []string{"caught-up", "!'abc'", "~token_deltatool_use", "~tool_call_started", "'d'", "4:StepDone"}
	s.listen(replay).want(append([]string{"1:SessionStarted", "2:StepDone", "3:InputQueued"}, soFar...)...)
	s.listen(resumed).want(soFar...)
	s.listen(live).want("'d'", "4:StepDone")
}

func TestStepThatIsStoredIsNotToldAgain(t *testing.T) {
	s := newSession(t, sse.Options{})
	s.say("stale")
	s.storeStep() // The writer has not yet taken the step down.
	l := s.listen(s.subscribe(sse.Cursor{Replay: true, From: 3}))
	l.want("caught-up")
	s.store(event.Event{Type: event.TurnDone})
	l.want("3:TurnDone")
}

func TestSlowSubscriberGetsTextRebuiltFromStepDone(t *testing.T) {
	s := newSession(t, sse.Options{})
	sub := s.subscribe(sse.Cursor{})
	s.say("a", "b")
	s.endStep()
	s.store(event.Event{Type: event.StepDone, Messages: []event.Message{
		{Role: event.RoleAssistant, Blocks: []event.Block{{Type: event.ThinkingBlock, Thinking: "hm"}, {Type: event.ToolUseBlock, ID: "1"}}},
		{Role: event.RoleTool, ToolUseID: "1"},
	}})
	s.say("c", "d")
	s.listen(sub).want("'ab'", "2:StepDone", "~token_deltathinking", "~token_deltatool_use",
		"~tool_call_started", "~tool_call_completed", "3:StepDone", "'c'", "'d'")
}

func TestSlowSubscriberGetsFewerAndLargerFrames(t *testing.T) {
	s := newSession(t, sse.Options{})
	sub := s.subscribe(sse.Cursor{})
	const chunks = 30_000
	for i := range chunks {
		s.say()
		s.step.Block(s.tip, event.Text(fmt.Sprintf("世%d ", i)))
	}
	s.say(strings.Repeat("界", 50_000))
	l := s.listen(sub)

	var got, want strings.Builder
	for i := range chunks {
		fmt.Fprintf(&want, "世%d ", i)
	}
	want.WriteString(s.text)
	frames := 0
	for ; got.Len() < want.Len(); frames++ {
		text := strings.Trim(l.next(), "'")
		if len(text) > 64<<10 {
			t.Fatalf("a frame has %d bytes of text", len(text))
		}
		got.WriteString(text)
	}
	if got.String() != want.String() || frames > chunks/10 {
		t.Errorf("%d frames; the text is exact: %t", frames, got.String() == want.String())
	}
}

func TestStalledSubscriberDelaysNobodyAndIsCutOff(t *testing.T) {
	for _, stallTimeout := range []time.Duration{time.Hour, time.Millisecond} {
		s := newSession(t, sse.Options{StallTimeout: stallTimeout})
		server, ended := s.serve(s.subscribe(sse.Cursor{}))
		stalled := must(net.Dial("tcp", server.Listener.Addr().String()))
		must(io.WriteString(stalled, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))

		other := s.subscribe(sse.Cursor{})
		const events = 24 // of 1 MiB: more than the sockets hold
		for range events {
			s.store(event.Event{Type: event.TurnStarted, Detail: strings.Repeat("x", 1<<20)})
		}
		if stallTimeout == time.Hour {
			l := s.listen(other)
			for i := range events {
				l.want(fmt.Sprintf("%d:TurnStarted", i+2))
			}
		} else {
			<-ended
		}
		_ = stalled.Close()
	}
}

func TestHeartbeatAndDeletion(t *testing.T) {
	s := newSession(t, sse.Options{Heartbeat: time.Millisecond})
	l := s.listen(s.subscribe(sse.Cursor{}))
	l.want("ping", "ping")
	if err := s.journal.Delete(s.stream); err != nil {
		t.Fatal(err)
	}
	for frame := l.next(); frame != "EOF"; frame = l.next() {
		if frame != "ping" {
			t.Fatalf("got %s", frame)
		}
	}
}

func TestRefusedSubscriptionsHoldNoPlace(t *testing.T) {
	s := newSession(t, sse.Options{MaxSubscribers: 1})
	_, ahead := s.hub.Subscribe(s.stream, sse.Cursor{Replay: true, From: 3})
	_, unknown := s.hub.Subscribe(journal.Stream{Kind: event.SessionStream, ID: uuid.New()}, sse.Cursor{})
	only := s.subscribe(sse.Cursor{Replay: true, From: 2})
	_, tooMany := s.hub.Subscribe(s.stream, sse.Cursor{})
	if !errors.Is(ahead, sse.ErrCursorAhead) || !errors.Is(unknown, journal.ErrNotFound) || !errors.Is(tooMany, sse.ErrTooManySubscribers) {
		t.Errorf("got %v, %v and %v", ahead, unknown, tooMany)
	}
	only.Close()
	only.Close()
	if got := s.hub.Subscribers(); got != 0 {
		t.Errorf("%d subscribers are counted", got)
	}
}

func TestTextThatComesThickAndFastNeedsNoCommitToArrive(t *testing.T) {
	s := newSession(t, sse.Options{Heartbeat: time.Hour})
	one, other := s.listen(s.subscribe(sse.Cursor{})), s.listen(s.subscribe(sse.Cursor{}))
	for range 100 {
		s.say("a")
		one.want("'a'")
		other.want("'a'")
	}
}
