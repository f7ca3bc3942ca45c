package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const imageBytes = 700_000

func image(size int) string {
	body, _ := json.Marshal(inputRequest{[]event.Block{
		{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: bytes.Repeat([]byte{0xfb, 1, 2}, size/3)}},
	}})
	return string(body)
}

// allocated is the fewest bytes that the process allocated during one of a few runs, as the store works in the background too.
func allocated(run func()) (least uint64) {
	least = 1 << 63
	for range 5 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run()
		runtime.ReadMemStats(&after)
		least = min(least, after.TotalAlloc-before.TotalAlloc)
	}
	return least
}

func atMost(t *testing.T, what string, got, limit uint64) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: %d, want at most %d", what, got, limit)
	}
}

func (s *server) drain(request string) {
	resp := s.open(request, nil)
	defer resp.Body.Close()
	_, err := io.Copy(io.Discard, resp.Body)
	must(s.t, err)
	equal(s.t, request, resp.StatusCode, 200)
}

func TestAnImageIsDecodedOnce(t *testing.T) {
	body := []byte(image(imageBytes))
	atMost(t, "bytes allocated", allocated(func() {
		blocks, err := parseInput(body, new(createRequest))
		must(t, err)
		equal(t, "size", len(blocks[0].Source.Data), imageBytes/3*3)
	}), imageBytes*3/2)
}

func TestStatusDoesNotCopyTheInput(t *testing.T) {
	s := start(t, setup{})
	of := s.create(`{"blocks":[{"type":"text","text":"/tool"},` + strings.TrimPrefix(image(imageBytes), `{"blocks":[`))
	started := bodyOf[struct{ Events []struct{ Event event.Event } }](s.do(of.get("/journal?from_journal_seq=3&limit=1"), "")).Events[0].Event
	equal(t, "the open turn", s.await(of, reader.WaitingOnGate).ActiveTurnID, started.TurnID)
	atMost(t, "bytes allocated by a poll", allocated(func() { s.drain(of.get("/status")) }), imageBytes/10)
}

func TestQueueHoldsOneInputAtATime(t *testing.T) {
	s := start(t, setup{})
	of, _ := s.gated("/tool")
	s.do(of.post("/input"), say("<b>日本語</b>")).is(200)
	const images = 24 // more than a loopback socket buffers
	for range images {
		s.do(of.post("/input"), image(imageBytes)).is(200)
	}
	inputs, err := reader.New(s.journal).Queue(uuid.MustParse(of.id()))
	must(t, err)
	want, err := event.Marshal(inputList{inputs})
	must(t, err)
	equal(t, "is what the reader decodes", s.do(of.get("/queue"), "").is(200).body == string(want), true)
	atMost(t, "bytes allocated", allocated(func() { s.drain(of.get("/queue")) }), 5*imageBytes)

	left := &s.handler.memory.left
	eventually(t, "nothing is held", func() bool { return left.Load() == maxBytesInFlight })
	const stalled = 2 * maxBuildSlots
	for range stalled {
		client := s.dial("%s HTTP/1.1\r\nHost: localhost\r\n\r\n", of.get("/queue"))
		_, err := client.Read(make([]byte, 1))
		must(t, err)
	}
	contains(t, s.do("GET /v1/gates", "").is(200).body, of.id())
	atMost(t, "bytes held for stalled clients", uint64(maxBytesInFlight-left.Load()), stalled*2*imageBytes)

	left.Store(-stalled * imageBytes) // whatever the stalled clients give back
	s.do(of.get("/queue"), "").fails(503, "overloaded")
}

func TestGatesDoNotWaitForOtherRoutes(t *testing.T) {
	s := start(t, setup{})
	for range maxBuildSlots {
		s.handler.renderings <- struct{}{}
		s.handler.inputLists <- struct{}{}
	}
	s.do("GET /v1/gates", "").is(200)
}

func BenchmarkParseImage(b *testing.B) {
	body := []byte(image(7_500_000))
	for name, parse := range map[string]func() error{
		"parseInput":    func() error { _, err := parseInput(body, nil); return err },
		"encoding/json": func() error { return decode(body, new(inputRequest)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(b, parse())
			}
		})
	}
}
