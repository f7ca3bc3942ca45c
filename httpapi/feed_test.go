package httpapi

import (
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

// readFeed reads to the end, a few entries at a time.
func (s *server) readFeed(after string) (entries []feedEntry, next string) {
	s.t.Helper()
	for {
		page := bodyOf[feedPage](s.do("GET /v1/feed?limit=3&after="+after, "").is(200))
		if after = page.NextCursor; after == "" || url.QueryEscape(after) != after || len(page.Entries) > 3 {
			s.t.Fatalf("a page has %d entries and the cursor %q", len(page.Entries), after)
		}
		if entries = append(entries, page.Entries...); len(page.Entries) == 0 {
			return entries, after
		}
	}
}

// journalsOf is what the feed should have for sessions that were written one after the other.
func (s *server) journalsOf(sessions ...session) (entries []feedEntry) {
	for _, of := range sessions {
		for _, e := range bodyOf[journalPage](s.do(of.get("/journal"), "").is(200)).Events {
			entry := feedEntry{JournalSeq: e.JournalSeq, Event: e.Event}
			must(s.t, entry.SessionID.UnmarshalText([]byte(of.id())))
			entries = append(entries, entry)
		}
	}
	return entries
}

func sameFeed(t *testing.T, got, want []feedEntry) {
	t.Helper()
	a, _ := json.Marshal(got)
	b, _ := json.Marshal(want)
	equal(t, "the feed", string(a), string(b))
}

func (s *server) finished(body string) session {
	of := s.create(body)
	s.await(of, reader.Idle)
	return of
}

func TestFeedHasPublicEventsForksImportsAndDeletions(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	_, empty := s.readFeed("")
	source := s.finished(`{"settings":{"instructions":"a private record"},"blocks":[{"type":"text","text":"hello"}]}`)
	s.newToken("of-another-kind", Read, "")
	fork := session("/v1/sessions/" + s.do(source.post("/fork"), "{}").is(201).field("session_id"))
	got, cursor := s.readFeed(empty)
	sameFeed(t, got, s.journalsOf(source, fork))

	export := s.do(source.get("/export"), "").is(200).body
	s.do("DELETE "+string(source), "").is(204)
	s.do("POST /v1/import", export).is(201)
	since := append([]feedEntry{{SessionID: got[0].SessionID, Deleted: true}}, s.journalsOf(source)...)
	s.stop()
	must(t, journal.Compact(t.Context(), s.dir, journal.Options{Folds: folds}, journal.CompactOptions{}))
	s = s.restart(setup{readOnly: true})

	got, _ = s.readFeed(cursor)
	sameFeed(t, got, since)
	got, _ = s.readFeed("")
	sameFeed(t, got, append(s.journalsOf(fork), since...))
}

func TestFeedRefusesCursorsThatItCannotHonour(t *testing.T) {
	s := start(t, setup{})
	s.finished(say("in the backup"))
	_, before := s.readFeed("")
	backup := s.do("GET /v1/backup", "").is(200).body
	s.finished(say("lost"))
	_, after := s.readFeed(before)
	contains(t, start(t, setup{}).do("GET /v1/feed?after="+after, "").fails(410, "cursor_gone").Message, "another store")

	s.stop()
	must(t, os.WriteFile(filepath.Join(s.dir, journal.FileName), []byte(backup), 0o600))
	s = s.restart(setup{})
	fresh := s.finished(say("since the restore"))
	contains(t, s.do("GET /v1/feed?wait=25&after="+after, "").fails(410, "cursor_gone").Message, "restore")
	got, _ := s.readFeed(before)
	sameFeed(t, got, s.journalsOf(fresh))

	for _, query := range []string{"after=1", "after=" + before[1:], "after=" + before[:9] + "____" + before[13:], "limit=0", "wait=-1", "wait=soon", "wait=NaN"} {
		s.do("GET /v1/feed?"+query, "").fails(400, "invalid_parameter")
	}
}

func TestFeedWaits(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	_, cursor := s.readFeed("")
	equal(t, "entries after a wait that ran out", len(bodyOf[feedPage](s.do("GET /v1/feed?wait=0.01&after="+cursor, "").is(200)).Entries), 0)

	// poll returns once its request waits.
	poll := func(as *server) func() string {
		_, cursor := s.readFeed("")
		done := make(chan string, 1)
		go func() {
			resp := as.open("GET /v1/feed?wait=1000&after="+cursor, nil)
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			done <- string(body)
		}()
		eventually(t, "the request waits", func() bool { return s.handler.watches.left.Load() < maxChangeStreams })
		return func() string { return <-done }
	}
	answer := poll(s)
	token := s.newToken("a-commit-with-no-entry", Read, "")
	of := s.create("")
	contains(t, answer(), of.id())

	answer = poll(s.as(token))
	s.do("DELETE /v1/tokens/a-commit-with-no-entry", "").is(204)
	contains(t, answer(), "unauthorized")

	answer = poll(s)
	s.handler.opts.Hub.Close()
	contains(t, answer(), `"entries":[]`)
}

func TestFeedPagesAreBoundedInBytes(t *testing.T) {
	s := start(t, setup{})
	const inputBytes = 900 << 10
	for range 6 {
		s.create(`{"agent":"patient","blocks":[{"type":"text","text":"` + strings.Repeat("x", inputBytes) + `"}]}`)
	}
	first := s.do("GET /v1/feed", "").is(200)
	if size := len(first.body); size < feedPageBytes || size > feedPageBytes+inputBytes+1<<10 {
		t.Fatalf("a page has %d bytes", size)
	}
	rest := s.do("GET /v1/feed?after="+first.field("next_cursor"), "").is(200)
	equal(t, "inputs in both pages", strings.Count(first.body+rest.body, `"TurnStarted"`), 6)
}
