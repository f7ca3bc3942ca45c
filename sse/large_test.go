package sse_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

const imageBytes = 700_000

func image(seed byte) *event.Message {
	data := make([]byte, imageBytes)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return &event.Message{Role: event.RoleUser, Blocks: []event.Block{{Type: event.ImageBlock, Source: event.ImageSource{Data: data}}}}
}

// client keeps only a checksum of what it is sent. It can stop reading at an exact byte, which a socket cannot.
type client struct {
	http.ResponseWriter
	size int
	sum  uint32

	stallAt int
	stall   func() // called once, in the write that passes stallAt
}

func newClient() *client { return &client{ResponseWriter: httptest.NewRecorder()} }

func (c *client) Flush() {}

func (c *client) Write(p []byte) (int, error) {
	if c.size += len(p); c.stall != nil && c.size > c.stallAt {
		c.stall()
		c.stall = nil
	}
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p)
	return len(p), nil
}

// drainAll has the subscribers read at the same time.
func drainAll(t *testing.T, subs []*sse.Subscription, clients []*client, translate feed.Translator) {
	var all sync.WaitGroup
	for i, sub := range subs {
		all.Go(func() {
			if err := sub.Drain(clients[i], translate); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func (s *session) crowd(count int, cursor sse.Cursor) (subs []*sse.Subscription, clients []*client) {
	for range count {
		subs, clients = append(subs, s.subscribe(cursor)), append(clients, newClient())
	}
	return subs, clients
}

func memory() (held, allocated int) {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc), int(stats.TotalAlloc)
}

func TestLargeContentIsNotCopiedOrDecodedForEachSubscriber(t *testing.T) {
	long := strings.Repeat("界", imageBytes/3)
	cases := map[string]func(*session){
		"a waiting image": func(s *session) { s.store(event.Event{Type: event.InputQueued, Message: image(1)}) },
		"a step that ended unseen": func(s *session) {
			s.store(event.Event{Type: event.StepDone, Messages: []event.Message{{Role: event.RoleTool, Blocks: []event.Block{event.Text(long)}}}})
		},
		"a running step's tool call": func(s *session) {
			s.say()
			s.step.Block(s.tip, event.Block{Type: event.ToolUseBlock, Input: json.RawMessage(`"` + long + `"`)})
		},
	}
	forms := map[string]feed.Translator{"frames": nil, "values": func(buf []byte, _ feed.Value) ([]byte, error) { return append(buf, '.'), nil }}
	for name, happen := range cases {
		for form, translate := range forms {
			t.Run(name+" as "+form, func(t *testing.T) {
				const subscribers = 1000
				s := newSession(t, sse.Options{})
				subs, clients := s.crowd(subscribers, sse.Cursor{})
				happen(s)
				_, before := memory()
				drainAll(t, subs, clients, translate)
				_, after := memory()
				if each := (after - before) / subscribers; each > imageBytes/20 {
					t.Errorf("%d bytes were allocated for each subscriber", each)
				}
				for _, c := range clients {
					if c.size == 0 || (translate == nil && c.size < imageBytes) || c.sum != clients[0].sum {
						t.Fatalf("a client got %d bytes, and the first %d", c.size, clients[0].size)
					}
				}
			})
		}
	}
}

// stallAll makes each client stop at a byte of its own, and returns once all have. resume lets them finish.
func stallAll(t *testing.T, subs []*sse.Subscription, clients []*client, translate feed.Translator, stallAt func(i int) int) (resume func()) {
	var stalled, finished sync.WaitGroup
	resumed := make(chan struct{})
	for i, c := range clients {
		stalled.Add(1)
		c.stallAt, c.stall = stallAt(i), func() { stalled.Done(); <-resumed }
	}
	finished.Go(func() { drainAll(t, subs, clients, translate) })
	stalled.Wait()
	return func() { close(resumed); finished.Wait() }
}

func TestClientsThatStopInAReplayOfImagesShareOneCopy(t *testing.T) {
	const images, subscribers = 4, 1000
	s := newSession(t, sse.Options{})
	for i := range images {
		s.store(event.Event{Type: event.TurnStarted, Message: image(byte(i))})
	}
	subs, clients := s.crowd(subscribers, sse.Cursor{Replay: true})
	before, _ := memory()
	resume := stallAll(t, subs, clients, nil, func(i int) int { return i * images * imageBytes / subscribers })
	defer resume()
	if after, _ := memory(); after-before > 2*images*imageBytes+subscribers<<10 {
		t.Errorf("they hold %d bytes", after-before)
	}
}

func TestStalledClientsOfAnAdapterShareItsTranslation(t *testing.T) {
	const subscribers, pieceBytes = 100, 128 << 10
	s := newSession(t, sse.Options{})
	s.store(event.Event{Type: event.TurnStarted, Message: image(1)})
	subs, clients := s.crowd(subscribers, sse.Cursor{Replay: true})
	before, _ := memory()
	resume := stallAll(t, subs, clients, func(buf []byte, v feed.Value) ([]byte, error) {
		if v.Kind == feed.Stored && v.Event.Type == event.TurnStarted {
			buf = hex.AppendEncode(buf, v.Event.Blocks()[0].Source.Data)
		}
		return buf, nil
	}, func(int) int { return imageBytes / 2 })
	if after, _ := memory(); after-before > 4*imageBytes+subscribers*(pieceBytes+8<<10) {
		t.Errorf("they hold %d bytes", after-before)
	}
	resume()
	for i, c := range clients {
		if want := 2 * len(image(1).Blocks[0].Source.Data); c.size != want {
			t.Fatalf("client %d got %d bytes, want %d", i, c.size, want)
		}
	}
}

func TestStalledClientsNeitherFillTheCacheNorStarveOthers(t *testing.T) {
	const images, cacheBytes, pieceBytes = 16, 2 << 20, 128 << 10
	s := newSession(t, sse.Options{})
	s.hub.LimitCache(cacheBytes)
	for i := range images {
		s.store(event.Event{Type: event.TurnStarted, Message: image(byte(i))})
	}
	subs, clients := make([]*sse.Subscription, images), make([]*client, images)
	for i := range subs { // Each is stuck in another image, and together those are seven times the cache.
		subs[i], clients[i] = s.subscribe(sse.Cursor{Replay: true, From: uint64(i + 2)}), newClient()
	}
	before, _ := memory()
	resume := stallAll(t, subs, clients, nil, func(int) int { return imageBytes / 2 })
	if after, _ := memory(); after-before > cacheBytes+images*(pieceBytes+8<<10) {
		t.Errorf("they hold %d bytes", after-before)
	}

	healthy := s.listen(s.subscribe(sse.Cursor{Replay: true, From: 2}))
	for i := range images {
		healthy.want(fmt.Sprintf("%d:TurnStarted", i+2))
	}
	resume()
	for i, c := range clients {
		want := newClient()
		must(s.journal.Scan(s.stream, uint64(i+2), func(r journal.Record) bool {
			must(fmt.Fprintf(want, "event: enduring\nid: %d\ndata: {\"v\":1,\"event\":%s}\n\n", r.Seq, r.Data))
			return true
		}))
		if must(fmt.Fprint(want, ": caught-up\n\n")); c.sum != want.sum {
			t.Errorf("client %d got %d bytes that differ from the %d stored", i, c.size, want.size)
		}
	}
}

func TestStalledClientHoldsNoTransaction(t *testing.T) {
	s := newSession(t, sse.Options{})
	s.store(event.Event{Type: event.TurnStarted, Message: image(1)})
	s.reimport(func(data []byte) []byte { return data }) // which files it, so that it is read in a transaction
	subs, clients := s.crowd(1, sse.Cursor{Replay: true})
	clients[0].stallAt, clients[0].stall = imageBytes/2, func() {
		if err := s.journal.Close(); err != nil { // It waits for every transaction.
			t.Error(err)
		}
	}
	if err := subs[0].Drain(clients[0], nil); !errors.Is(err, journal.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

// reimport deletes the session, and imports its records as edit leaves them.
func (s *session) reimport(edit func([]byte) []byte) {
	var records []journal.Record
	for seq := range s.tip {
		records = append(records, must(s.journal.Get(s.stream, seq+1)))
	}
	if err := s.journal.Delete(s.stream); err != nil {
		s.t.Fatal(err)
	}
	must(s.journal.Import(s.stream, func(yield func(journal.Record, error) bool) {
		for _, r := range records {
			if r.Data = edit(r.Data); !yield(r, nil) {
				return
			}
		}
	}))
}

func TestDeletedContentIsNotServedFromTheCache(t *testing.T) {
	s := newSession(t, sse.Options{})
	s.store(event.Event{Type: event.TurnStarted, Detail: strings.Repeat("secret", 20_000)})
	replay := func() string {
		w := httptest.NewRecorder()
		if err := s.subscribe(sse.Cursor{Replay: true}).Drain(w, nil); err != nil {
			t.Fatal(err)
		}
		return w.Body.String()
	}
	first := replay()
	s.reimport(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("secret"), []byte("******")) })
	if replay() != strings.ReplaceAll(first, "secret", "******") {
		t.Error("the replay is not of the imported session")
	}
}
