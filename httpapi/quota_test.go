package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/reader"
)

// rewindable waits for a session's turn to end, and returns the body that rewinds to it.
func (s *server) rewindable(of session) string {
	s.t.Helper()
	type status struct {
		LastTurn struct {
			Event struct {
				TurnID string `json:"turn_id"`
			}
		} `json:"last_turn"`
	}
	s.await(of, reader.Idle)
	return fmt.Sprintf(`{"turn_id":%q}`, bodyOf[status](s.do(of.get("/status"), "").is(200)).LastTurn.Event.TurnID)
}

func (r reply) isLimited(why string, leastWait, mostWait int) {
	r.t.Helper()
	f := r.fails(429, "rate_limited")
	if wait, _ := strconv.Atoi(r.header.Get("Retry-After")); !f.Retryable || wait < leastWait || wait > mostWait {
		r.t.Fatalf("%s: told to wait %d s, want %d to %d and retryable", r.request, wait, leastWait, mostWait)
	}
	contains(r.t, f.Message, why)
}

func TestQuotaOfTurns(t *testing.T) {
	forEach(t, endUsers, withPolicies(Quotas{TurnsPerMinute: 3}), func(_ *testing.T, s *server, bind binding) {
		alice := bind(s, "alice")
		of := alice.create(say("one"))
		s.await(of, reader.Idle)
		alice.do(of.post("/rewind"), `{"turn_id":"`+unknownSession().id()+`"}`).is(404) // A failure costs nothing.
		alice.do(of.post("/rewind"), s.rewindable(of)).is(200)
		alice.do(of.post("/input"), say("three")).is(200)

		again := bind(s, "alice") // Another credential is no new quota.
		again.do(of.post("/rewind"), s.rewindable(of)).isLimited("turns", 2, 60)
		for _, request := range []string{of.post("/input"), of.post("/fork"), "POST /v1/sessions"} {
			again.do(request, say("four")).isLimited("turns", 2, 60)
		}
		alice.create("")
		bind(s, "bob").create(say("his first"))
		s.backendFor("alice").do(of.post("/input"), say("from the backend")).is(200)
	})
}

func TestARepeatGetsItsFirstReplyPastAQuota(t *testing.T) {
	s := start(t, withPolicies(Quotas{TurnsPerMinute: 1}))
	alice := s.browserOf("alice")
	of := alice.create("")
	first := alice.do(of.post("/input"), say("one"), "Idempotency-Key", "k").is(200).body
	s.await(of, reader.Idle)
	equal(t, "the repeat", alice.do(of.post("/input"), say("one"), "Idempotency-Key", "k").is(200).body, first)
	for _, request := range []string{of.post("/input"), of.post("/fork"), "POST /v1/sessions"} {
		alice.do(request, say("two"), "Idempotency-Key", "new").isLimited("turns", 2, 60)
	}
	alice.do(of.post("/rewind"), s.rewindable(of), "Idempotency-Key", "new").isLimited("turns", 2, 60)
}

func TestAnAnswerThatIsCutShortUsesTokens(t *testing.T) {
	s := start(t, withPolicies(Quotas{TokensPerDay: 5}))
	alice := s.browserOf("alice")
	of := alice.create(say("/slow 10000"))
	alice.follow(of.get("/events?from_journal_seq=0")).until("c9 ")
	alice.do(of.post("/interrupt"), "").is(200)
	s.await(of, reader.Interrupted)
	alice.do(of.post("/input"), say("again")).isLimited("tokens", 86_000, 86_400)
}

func TestQuotaOfTokens(t *testing.T) {
	const costly = `{"agent":"costly","blocks":[{"type":"text","text":"60 tokens"}]}`
	s := start(t, withPolicies(Quotas{TokensPerDay: 121}))
	alice := s.browserOf("alice")
	_, answer := alice.gated("/tool")
	stopped := alice.create(strings.Replace(costly, "60 tokens", "until stopped", 1))
	alice.follow(stopped.get("/events?from_journal_seq=0")).until("begun")
	alice.do("DELETE "+string(stopped), "").is(204) // Its agent reports its tokens only now.
	for range 2 {
		of := alice.create(costly)
		s.await(of, reader.Idle)
		alice.do("DELETE "+string(of), "").is(204) // which gives nothing back
	}
	alice.do("POST /v1/sessions", costly).isLimited("tokens", 86_000, 86_400)
	alice.do(answer, `{"action":"Approve"}`).isLimited("tokens", 86_000, 86_400)
	s.browserOf("bob").create(costly)
}

func TestQuotasOfSessionsAndBytes(t *testing.T) {
	s := start(t, withPolicies(Quotas{SessionsPerMinute: 2, UploadBytesPerDay: 100_000}))
	alice, large := s.browserOf("alice"), strings.Repeat("x", 60_000)
	of := alice.create("")
	alice.do(of.post("/fork"), "").is(201)
	alice.do(of.post("/fork"), "").isLimited("sessions", 2, 60)
	alice.do("POST /v1/sessions", "").isLimited("sessions", 2, 60)

	alice.do(of.post("/files"), large, "Content-Type", "text/plain").is(201)
	alice.do(of.post("/files"), large, "Content-Type", "text/plain").isLimited("bytes", 86_000, 86_400)
	alice.do(of.post("/input"), say(large)).isLimited("bytes", 86_000, 86_400)
	unsized := alice.open(of.post("/files"), io.MultiReader(strings.NewReader(large)), "Content-Type", "text/plain")
	must(t, unsized.Body.Close())
	equal(t, "an upload of unknown length", unsized.StatusCode, 429)
	alice.do(of.post("/input"), say("small")).is(200)

	bob := s.browserOf("bob")
	long := bob.create(say(large))
	bob.do(long.post("/fork"), "").isLimited("bytes", 86_000, 86_400)
	bob.do(bob.create("").post("/input"), say("small")).is(200) // The refused fork was not one of his two sessions.
}

func TestASmallRequestIsChargedForWhatItCopies(t *testing.T) {
	s := start(t, withPolicies(Quotas{UploadBytesPerDay: 150_000}))
	alice, bob, large := s.browserOf("alice"), s.browserOf("bob"), strings.Repeat("x", 60_000)
	of := alice.create(say(large))
	alice.do(of.post("/rewind"), s.rewindable(of)).is(200)
	alice.do(of.post("/rewind"), s.rewindable(of)).isLimited("bytes", 86_000, 86_400)

	patch := "PATCH " + string(bob.create(`{"settings":{"tools":[{"name":"map","description":"`+large+`"}]}}`))
	bob.do(patch, `{"settings":{"model":"a"}}`).is(200)
	bob.do(patch, `{"settings":{"model":"b"}}`).isLimited("bytes", 86_000, 86_400)
	bob.do(patch, `{"title":"Copies nothing"}`).is(200)
}

func TestQuotaOfStreams(t *testing.T) {
	s := start(t, withPolicies(Quotas{Streams: 2}))
	alice := s.browserOf("alice")
	of := alice.create("")
	first := alice.follow(of.get("/events"))
	alice.follow("GET /v1/changes")
	for _, rt := range s.handler.routes() {
		if rt.isStream() {
			alice.do(strings.Replace(rt.pattern, "{sid}", of.id(), 1), "").isLimited("streams", 1, 1)
		}
	}
	alice.do(of.get("/status"), "").is(200)
	s.browserOf("bob").follow("GET /v1/changes")
	must(t, first.Close())
	eventually(t, "the stream's place is free", func() bool { return alice.do(of.get("/events"), "").status == http.StatusOK })
}

func TestOneEndUserCannotUseUpWhatAllShare(t *testing.T) {
	s := start(t, withOwners)
	alice, bob := s.browserOf("alice"), s.browserOf("bob")
	for name, c := range map[string]struct {
		places *budget
		bytes  int
		fit    int
	}{
		"requests":  {fit: maxOwnerRequests},
		"downloads": {places: &s.handler.downloads, fit: maxDownloads / placesPerOwnersPlace},
		"memory":    {bytes: maxBytesInFlight / 8, fit: 2},
	} {
		request, release := "GET /v1/held/"+name, make(chan struct{})
		s.handler.handle(request, "", s.handler.admit(route{scope: Read, owners: noSessions, places: c.places, serve: func(held *call) error {
			if err := held.hold(c.bytes); err != nil {
				return err
			}
			held.Flush()
			<-release
			return nil
		}}))
		var open []*http.Response
		for i := range c.fit + 2 {
			who := alice
			if i > c.fit {
				who = bob
			}
			open = append(open, who.open(request, nil)) //nolint:bodyclose // The loop below does.
		}
		close(release)
		for i, response := range open {
			_, err := io.Copy(io.Discard, response.Body)
			must(t, errors.Join(err, response.Body.Close()))
			equal(t, fmt.Sprint(name, " ", i, " is refused"), response.StatusCode == 429, i == c.fit)
			equal(t, fmt.Sprint(name, " ", i, " is served"), response.StatusCode == 200, i != c.fit)
		}
	}
}
