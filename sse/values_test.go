package sse_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

func collect(values *[]feed.Value) feed.Translator {
	return func(buf []byte, v feed.Value) ([]byte, error) {
		if v.Execution, v.Result = uuid.Nil, nil; v.Kind != feed.Rest { // No frame has these.
			*values = append(*values, v)
		}
		return buf, nil
	}
}

// decodeFrames reads a stream as a client would.
func decodeFrames(t *testing.T, stream string) (values []feed.Value) {
	for frame := range strings.SplitSeq(stream, "\n\n") {
		head, data, _ := strings.Cut(frame, "\ndata: ")
		var v feed.Value
		var err error
		switch id, enduring := strings.CutPrefix(head, "event: enduring\nid: "); {
		case frame == "":
			continue
		case frame == ": caught-up":
			v.Kind = feed.CaughtUp
		case enduring:
			v.Kind, v.Seq = feed.Stored, must(strconv.ParseUint(id, 10, 64))
			err = json.Unmarshal([]byte(data), &v)
		default:
			v.Kind = feed.Live
			err = json.Unmarshal([]byte(data), &v.Frame)
		}
		if err != nil {
			t.Fatalf("%.200q: %v", frame, err)
		}
		values = append(values, v)
	}
	return values
}

// writer does to a session, at random, what a registry does.
type writer struct {
	*session
	random   *rand.Rand
	header   event.Header
	messages []event.Message
}

func (w *writer) text() string {
	pieces := []string{"a", "word ", "世界", "\n\ndata: x\n\n", `"\`, "<&>", "\u2028", "\x00", "😀", "\xff"}
	piece := pieces[w.random.IntN(len(pieces))]
	if w.random.IntN(60) == 0 {
		return strings.Repeat(piece, 70_000/len(piece))
	}
	return piece
}

func (w *writer) block(b event.Block) {
	if w.step == nil {
		w.header = event.Header{SessionID: w.stream.ID, LoopID: uuid.New(), TurnID: uuid.New(), StepID: uuid.New()}
		w.step, w.messages = w.hub.Begin(w.stream, w.header, w.tip), []event.Message{{Role: event.RoleAssistant}}
	}
	w.step.Block(w.tip, b)
	blocks := &w.messages[0].Blocks
	if last := len(*blocks) - 1; last >= 0 && b.Type == event.TextBlock && (*blocks)[last].Type == b.Type {
		(*blocks)[last].Text += b.Text
	} else {
		*blocks = append(*blocks, b)
	}
}

func (w *writer) act() {
	switch n := w.random.IntN(100); {
	case n < 45:
		w.block(event.Text(w.text()))
	case n < 46:
		for range 1100 { // enough to be merged for whoever is behind
			w.block(event.Text("x"))
		}
	case n < 55:
		w.block(event.Block{Type: event.ThinkingBlock, Thinking: w.text()})
	case n < 65:
		use := event.Block{Type: event.ToolUseBlock, ID: uuid.NewString(), Name: "ls", Input: must(event.Marshal(w.text()))}
		result := event.Message{Role: event.RoleTool, ToolUseID: use.ID, ToolExecutionID: uuid.New(), IsError: n%2 == 0, Blocks: []event.Block{event.Text(w.text())}}
		w.block(use)
		w.step.Started(w.tip, result.ToolExecutionID, use, "listing")
		w.step.Completed(w.tip, result)
		w.messages = append(w.messages, result)
	case n < 75:
		message := &event.Message{Role: event.RoleUser, Blocks: []event.Block{event.Text(w.text())}}
		w.store(event.Event{Type: event.InputQueued, SessionID: w.stream.ID, Cause: event.Cause{CommandID: uuid.New(), Agency: 1}, Message: message})
	case n < 82:
		w.store(event.Event{Type: event.StepSaved})
	case n < 88:
		w.store(event.Event{Type: event.GateOpened, Detail: w.text()})
	default:
		w.finishStep()
	}
}

func (w *writer) finishStep() {
	if h := w.header; w.step != nil {
		w.store(event.Event{Type: event.StepDone, SessionID: h.SessionID, LoopID: h.LoopID, TurnID: h.TurnID, StepID: h.StepID, Messages: w.messages})
		w.step.End()
		w.step = nil
	}
}

// checkPromises checks the values of a follower that resumed at from against the journal:
// each public event once and in order, and before each live StepDone exactly its text.
func (s *session) checkPromises(values []feed.Value, from uint64) {
	var want, got []uint64
	must(s.journal.Scan(s.stream, from, func(r journal.Record) bool {
		if !r.Private {
			want = append(want, r.Seq)
		}
		return true
	}))
	var text strings.Builder
	live := false
	for _, v := range values {
		live = live || v.Kind == feed.CaughtUp
		text.WriteString(v.Frame.Delta.Text)
		if v.Kind != feed.Stored {
			continue
		}
		if got = append(got, v.Seq); live && v.Event.Type == event.StepDone {
			if whole := event.TextOf(v.Event.Messages[0].Blocks); text.String() != whole {
				s.t.Errorf("before StepDone %d came %.60q, want %.60q", v.Seq, text.String(), whole)
			}
			text.Reset()
		}
	}
	if !live || !reflect.DeepEqual(got, want) {
		s.t.Errorf("got the events %v, want %v; caught up: %t", got, want, live)
	}
}

// twins are two subscribers that join and move together, one for frames and one for values.
type twins struct {
	cursor        sse.Cursor
	frames, typed *sse.Subscription
	pace          int
	stream        *httptest.ResponseRecorder
	values        []feed.Value
}

func (p *twins) move(t *testing.T) {
	if err := errors.Join(p.frames.Drain(p.stream, nil), p.typed.Drain(newClient(), collect(&p.values))); err != nil {
		t.Fatal(err)
	}
}

func TestValuesEqualTheDecodedFrames(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := &writer{session: newSession(t, sse.Options{}), random: random}
			if seed%2 == 0 {
				w.hub.LimitCache(1)
			}
			var all []*twins
			for i := range 100 {
				if i%17 == 0 {
					cursor := sse.Cursor{Replay: random.IntN(4) > 0, From: random.Uint64N(w.tip + 2)}
					all = append(all, &twins{cursor, w.subscribe(cursor), w.subscribe(cursor), 1 << random.IntN(7), httptest.NewRecorder(), nil})
				}
				w.act()
				for _, p := range all {
					if random.IntN(p.pace) == 0 {
						p.move(t)
					}
				}
			}
			w.finishStep()
			for _, p := range all {
				p.move(t)
				want := decodeFrames(t, p.stream.Body.String())
				if len(p.values) != len(want) {
					t.Fatalf("%d values for %d frames", len(p.values), len(want))
				}
				for i, v := range p.values {
					if !reflect.DeepEqual(v, want[i]) {
						t.Fatalf("value %d is %.900s, want %.900s", i, must(json.Marshal(v)), must(json.Marshal(want[i])))
					}
				}
				if p.cursor.Replay {
					w.checkPromises(p.values, p.cursor.From)
				}
			}
		})
	}
}

func TestValuesHaveNoGapBesideARunningWriter(t *testing.T) {
	w := &writer{session: newSession(t, sse.Options{}), random: rand.New(rand.NewPCG(1, 1))}
	values, from := make([][]feed.Value, 10), make([]uint64, 10)
	var followers sync.WaitGroup
	for i := range values {
		from[i] = w.random.Uint64N(w.tip + 2)
		sub := w.subscribe(sse.Cursor{Replay: true, From: from[i]})
		followers.Go(func() {
			if err := sub.ServeTranslated(newClient(), httptest.NewRequest(http.MethodGet, "/", nil), collect(&values[i])); err != nil {
				t.Error(err)
			}
		})
		for range 20 {
			w.act()
		}
	}
	w.finishStep()
	w.hub.Close()
	followers.Wait()
	for i := range values {
		w.checkPromises(values[i], from[i])
	}
}

func TestEachValueIsDecodedOnce(t *testing.T) {
	s := newSession(t, sse.Options{})
	subs, _ := s.crowd(50, sse.Cursor{})
	s.say("a step that \"nobody\" saw run")
	s.endStep()
	s.store(event.Event{Type: event.InputQueued, Message: image(1)})
	s.say("one that \"runs\"")
	s.step.Block(s.tip, event.Block{Type: event.ToolUseBlock, Name: "list"})

	// Values that were decoded apart would not lie at one address.
	type address struct {
		event      *event.Event
		text, name *byte
	}
	seen := make([][]address, len(subs))
	var followers sync.WaitGroup
	for i, sub := range subs {
		followers.Go(func() {
			_ = sub.Drain(newClient(), func(buf []byte, v feed.Value) ([]byte, error) {
				at := address{event: v.Event}
				if d := v.Frame.Delta; d.Text != "" {
					at.text = unsafe.StringData(d.Text)
				} else if d.Name != "" {
					at.name = unsafe.StringData(d.Name)
				}
				if v.Kind != feed.Rest {
					seen[i] = append(seen[i], at)
				}
				return buf, nil
			})
		})
	}
	followers.Wait()
	for i := range seen {
		if len(seen[i]) != 6 || !slices.Equal(seen[i], seen[0]) {
			t.Fatalf("follower %d saw %v, and the first %v", i, seen[i], seen[0])
		}
	}
}

func TestAdapterSpeaksItsOwnProtocolAndEndsTheStream(t *testing.T) {
	s := newSession(t, sse.Options{})
	s.say("so ", "far")
	sub := s.subscribe(sse.Cursor{Replay: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := sub.ServeTranslated(w, r, func(buf []byte, v feed.Value) ([]byte, error) {
			switch {
			case v.Kind == feed.Live:
				return fmt.Appendf(buf, "data: %q %t\n\n", v.Frame.Delta.Text, v.Frame.Delta.Reset), nil
			case v.Kind == feed.Stored && v.Event.Type == event.TurnDone:
				return append(buf, "data: [DONE]\n\n"...), io.EOF
			}
			return buf, nil
		})
		if err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	reply := must(server.Client().Get(server.URL)) //nolint:bodyclose // It is, on the next line.
	defer reply.Body.Close()
	const soFar, rest = "data: \"so far\" true\n\n", "data: \"!\" false\n\ndata: [DONE]\n\n"
	got := must(io.ReadAll(io.LimitReader(reply.Body, int64(len(soFar)))))

	s.say("!")
	s.endStep()
	s.store(event.Event{Type: event.TurnDone})
	s.say("the next turn")
	if got = append(got, must(io.ReadAll(reply.Body))...); string(got) != soFar+rest {
		t.Errorf("got %q", got)
	}
}

func TestFaultsEndAStreamOfValues(t *testing.T) {
	s := newSession(t, sse.Options{})
	serve := func(sub *sse.Subscription, translate feed.Translator) error {
		return sub.ServeTranslated(newClient(), httptest.NewRequest(http.MethodGet, "/", nil), translate)
	}
	fault := errors.New("no translation")
	if err := serve(s.subscribe(sse.Cursor{Replay: true}), func([]byte, feed.Value) ([]byte, error) { return nil, fault }); !errors.Is(err, fault) {
		t.Errorf("a translator's fault gave %v", err)
	}

	var values []feed.Value
	must(s.journal.Append(t.Context(), s.stream, journal.Record{Data: []byte("[]")}))
	if err := serve(s.subscribe(sse.Cursor{Replay: true}), collect(&values)); len(values) != 1 || !strings.Contains(fmt.Sprint(err), "decoding record 2") {
		t.Errorf("a record that is no event gave %v after %d values", err, len(values))
	}

	s.stream.Kind = event.RelayStream
	s.store(event.Event{})
	if err := serve(s.subscribe(sse.Cursor{}), collect(&values)); err == nil {
		t.Error("a relay's stream was followed as values")
	}
}
