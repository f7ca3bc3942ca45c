package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func chunks(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "c%d ", i)
	}
	return text.String()
}

func TestStreamCutAtRandomBytes(t *testing.T) {
	const awkward = "naïve \"🙂\"\n\ndata: x\r\nid: 9\n\n日本語"
	inputs, want := []string{}, ""
	for range 4 {
		inputs = append(inputs, "/slow 20", awkward, "/burst 150", "/tool")
		want += chunks(20) + awkward + chunks(150) + "tool said: deploy ok"
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newStack(t)
			session := must(s.Create(s.ctx, "", nil))(t).SessionID
			var mu sync.Mutex
			var cuts atomic.Int64
			random := rand.New(rand.NewPCG(seed, 1))
			cutting := s.faulty(client.Options{}, func(conn net.Conn) net.Conn {
				mu.Lock()
				defer mu.Unlock()
				return &cutConn{conn, random.IntN(3000), []error{io.EOF, syscall.ECONNRESET}[random.IntN(2)], &cuts}
			})

			var seen []reader.Entry
			var said strings.Builder
			sent, deltas := 0, 0
			for u, err := range cutting.Events(s.ctx, session, 0, client.StreamOptions{}) {
				check(t, err)
				said.WriteString(event.TextOf(u.Fresh))
				if u.Event == nil {
					deltas += len(u.Fresh)
					continue
				}
				seen = append(seen, reader.Entry{JournalSeq: u.Seq, Event: u.Data})
				if u.Event.Type == event.GateOpened {
					check(t, s.Answer(s.ctx, session, u.Event.Gate.ID, event.GateResponse{Action: event.ActionApprove}))
				}
				if u.Event.Type == event.LoopStarted || u.Event.Type == event.SessionIdle {
					if sent == len(inputs) {
						break
					}
					must(s.Input(s.ctx, session, text(inputs[sent])))(t)
					sent++
				}
			}

			stored := must(s.Journal(s.ctx, session, 0, 1000))(t).Events
			if !slices.EqualFunc(seen, stored, func(a, b reader.Entry) bool { return a.JournalSeq == b.JournalSeq && bytes.Equal(a.Event, b.Event) }) {
				t.Errorf("the stream's %d events are not the journal's %d", len(seen), len(stored))
			}
			if said.String() != want {
				t.Errorf("text:\n got %q\nwant %q", said.String(), want)
			}
			if cuts.Load() < 30 || deltas == 0 {
				t.Errorf("only %d cuts and %d live pieces of text: the test proves too little", cuts.Load(), deltas)
			}
		})
	}
}

// A proxy can end a reply cleanly in mid-frame, which no HTTP error gives away.
func TestStreamDropsAFrameCutAtAnyByte(t *testing.T) {
	frame := func(seq int) string {
		return fmt.Sprintf("event: enduring\nid: %d\ndata: {\"v\":1,\"event\":{\"n\":%d}}\n\n", seq, seq)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last := 100
		_, _ = fmt.Sscan(r.Header.Get("Last-Event-ID"), &last)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, frame(last+1), frame(last + 2)[:(last-100)%len(frame(100))])
	}))
	defer server.Close()

	next := uint64(101)
	for f, err := range must(client.New(server.URL, client.Options{}))(t).Follow(t.Context(), "/", client.StreamOptions{}) {
		if check(t, err); f.Name == client.Lost {
			continue
		}
		if f.Seq != next || string(f.Data) != fmt.Sprintf(`{"n":%d}`, next) {
			t.Fatalf("got event %d, %s; want %d", f.Seq, f.Data, next)
		}
		if next++; next > uint64(101+len(frame(100))) {
			break
		}
	}
}

func TestStreamLeavesASilentConnection(t *testing.T) {
	s := newStack(t)
	session := s.create("hi")
	s.await(session, event.SessionIdle)
	var names []string
	for u, err := range s.Events(s.ctx, session, 0, client.StreamOptions{Silence: 300 * time.Millisecond}) {
		if check(t, err); u.Name == client.Enduring && slices.Contains(names, client.CaughtUp) {
			t.Fatalf("event %d came after the end", u.Seq)
		}
		if names = append(names, u.Name); strings.HasSuffix(strings.Join(names, " "), "caught-up lost caught-up") {
			break
		}
	}
}

// endOf follows a stream to its error, and calls caughtUp on the way.
func endOf(ctx context.Context, c *client.Client, session uuid.UUID, caughtUp func()) error {
	for u, err := range c.Events(ctx, session, 0, client.StreamOptions{}) {
		if err != nil {
			return err
		}
		if u.Name == client.CaughtUp {
			caughtUp()
		}
	}
	return nil
}

func TestStreamEnds(t *testing.T) {
	s := newStack(t)
	session := s.create("hi")

	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	if err := endOf(ctx, s.Client, session, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	guest := must(client.New(s.url, client.Options{Token: must(s.CreateToken(s.ctx, "guest", "read", session))(t).Secret}))(t)
	if err := endOf(s.ctx, guest, session, func() { check(t, s.RevokeToken(s.ctx, "guest")) }); client.Code(err) != "unauthorized" {
		t.Errorf("revoked: %v", err)
	}
	if err := endOf(s.ctx, s.Client, session, func() { check(t, s.Delete(s.ctx, session)) }); client.Code(err) != "session_not_found" {
		t.Errorf("deleted: %v", err)
	}

	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	if err := endOf(s.ctx, must(client.New(page.URL, client.Options{}))(t), session, nil); !errors.Is(err, client.ErrMalformed) {
		t.Errorf("not a stream: %v", err)
	}
	page.Close()
	if err := endOf(s.ctx, must(client.New(page.URL, client.Options{}))(t), session, nil); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("no server: %v", err)
	}
}

func TestChanges(t *testing.T) {
	s := newStack(t)
	var session uuid.UUID
	deleting := sync.OnceFunc(func() { check(t, s.Delete(s.ctx, session)) })
	for f, err := range s.Changes(s.ctx, client.StreamOptions{}) {
		if check(t, err); f.Name == client.CaughtUp {
			session = s.create("hi")
			continue
		}
		if !strings.Contains(string(f.Data), session.String()) {
			t.Fatalf("%s %s is not about %s", f.Name, f.Data, session)
		}
		if deleting(); f.Name == "deleted" {
			break
		}
	}
}
