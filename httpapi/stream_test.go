package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/sse"
)

type frame struct{ name, id, data, comment string }

type stream struct {
	t     *testing.T
	lines *bufio.Reader
	io.Closer
}

func (s *server) follow(request string, headers ...string) stream {
	s.t.Helper()
	resp := s.open(request, nil, headers...)
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	equal(s.t, "status", resp.StatusCode, 200)
	equal(s.t, "type", resp.Header.Get("Content-Type"), "text/event-stream")
	return stream{s.t, bufio.NewReader(resp.Body), resp.Body}
}

// until returns the frames up to the first that holds text.
func (s stream) until(text string) (frames []frame) {
	s.t.Helper()
	var f frame
	fields := map[string]*string{"event": &f.name, "id": &f.id, "data": &f.data, "": &f.comment}
	for {
		line, err := s.lines.ReadString('\n')
		must(s.t, err)
		if key, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); ok {
			*fields[key] = value
			continue
		}
		if frames = append(frames, f); strings.Contains(f.name+f.data+f.comment, text) {
			return frames
		}
		f = frame{}
	}
}

// ends fails unless the server ends the stream.
func (s stream) ends() {
	s.t.Helper()
	_, err := io.Copy(io.Discard, s.lines)
	must(s.t, err)
}

func ids(frames []frame) (ids []string) {
	for _, f := range frames {
		if f.id != "" {
			ids = append(ids, f.id)
		}
	}
	return ids
}

func TestStreamCursors(t *testing.T) {
	s := start(t, setup{})
	of := s.create(say("hi"))
	tip := s.await(of, reader.Idle).LastJournalSeq
	replayed := func(query string, headers ...string) []string {
		return ids(s.follow(of.get("/events"+query), headers...).until("caught-up"))
	}
	all := replayed("?from_journal_seq=0")
	equal(t, "last id", all[len(all)-1], fmt.Sprint(tip))
	equal(t, "from is inclusive", replayed("?from_journal_seq=" + all[2])[0], all[2])
	equal(t, "the header is exclusive, and wins", replayed("?from_journal_seq=1", "Last-Event-ID", all[2])[0], all[3])
	equal(t, "from the tip + 1", len(replayed(fmt.Sprint("?from_journal_seq=", tip+1))), 0)
	equal(t, "after the tip", len(replayed("", "Last-Event-ID", fmt.Sprint(tip))), 0)
	contains(t, s.do(of.get(fmt.Sprint("/events?from_journal_seq=", tip+2)), "").fails(400, "invalid_parameter").Message, "from_journal_seq")
	contains(t, s.do(of.get("/events"), "", "Last-Event-ID", fmt.Sprint(tip+1)).fails(400, "invalid_parameter").Message, "Last-Event-ID")

	live := s.follow(of.get("/events"))
	s.do(of.post("/input"), say("again")).is(200)
	equal(t, "live only", ids(live.until("TurnStarted"))[0], fmt.Sprint(tip+1))
}

func TestStoredSessionStreamsOnlyWithACursor(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	s = s.restart(setup{})
	s.do(of.get("/events"), "").fails(404, "session_not_found")
	s.do(of.post("/input"), say("hi")).fails(404, "session_not_found")
	resumed := s.follow(of.get("/events"), "Last-Event-ID", "1")
	equal(t, "id", s.do(of.post("/restore"), "").is(200).field("session_id"), of.id())
	resumed.until("RestoreDone")
}

func TestChanges(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	own := s.create("")
	all, limited := s.follow("GET /v1/changes"), s.as(s.newToken("one", Read, own)).follow("GET /v1/changes")

	other, _ := s.gated("/tool")
	frames := all.until(`"open_gates":1`)
	last := frames[len(frames)-1]
	equal(t, "name", last.name, "changed")
	equal(t, "row", last.data, s.do(other.get("/overview"), "").is(200).body)

	for _, of := range []session{other, own} {
		s.do("DELETE "+string(of), "").is(204)
		frames = all.until("deleted")
		equal(t, "data", frames[len(frames)-1].data, `{"session_id":`+strconv.Quote(of.id())+`}`)
	}
	lacks(t, fmt.Sprint(limited.until("deleted")), other.id())
}

func TestChangesEndForAClientFarBehind(t *testing.T) {
	feed := &changeFeed{wake: make(chan struct{}, 1)}
	for range 2 * maxUnsentChanges {
		feed.mark(uuid.New())
	}
	equal(t, "remembered", len(feed.unsent), maxUnsentChanges+1)
	_, _, err := feed.Next(nil)
	equal(t, "error", err, errFellBehind)
}

func TestStreamsHaveALimit(t *testing.T) {
	s := start(t, setup{streams: sse.Options{MaxSubscribers: 2}})
	s.handler.watches.left.Store(1)
	of := s.create("")
	changes := s.follow("GET /v1/changes")
	s.do("GET /v1/changes", "").fails(503, "overloaded")
	s.follow(of.get("/events"))
	equal(t, "retryable", s.do(of.get("/events"), "").fails(500, "internal").Retryable, true)

	must(t, changes.Close())
	eventually(t, "the place is free", func() bool { return s.do("GET /v1/changes", "").status == 200 })
}
