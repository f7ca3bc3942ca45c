package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

// stored names every stream in the journal and its tip, so any write changes it.
func (s *server) stored(kinds ...journal.Kind) (tips string) {
	for _, kind := range kinds {
		heads, _, err := s.journal.Recent(kind, 0, 1000)
		must(s.t, err)
		for _, head := range heads {
			tips += fmt.Sprintln(head.Stream, head.Tip)
		}
	}
	return tips
}

// sendSlowly sends a body but for its last byte, once the route has asked for it. finish sends that byte.
func (s *server) sendSlowly(request, body, header string) (finish func() reply) {
	s.t.Helper()
	client := s.dial("%s HTTP/1.1\r\nHost: localhost\r\n%s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", request, header, len(body))
	const goOn = "HTTP/1.1 100 Continue\r\n\r\n"
	got := make([]byte, len(goOn))
	_, err := io.ReadFull(client, got)
	must(s.t, err)
	equal(s.t, request, string(got), goOn)
	_, err = io.WriteString(client, body[:len(body)-1])
	must(s.t, err)
	return func() reply {
		_, _ = io.WriteString(client, body[len(body)-1:]) // The refusal may have come already.
		r := client.reply()
		r.request = request
		must(s.t, client.Close())
		return r
	}
}

func TestNoWriteAfterItsCredentialEnds(t *testing.T) {
	s, donor := start(t, setup{Options: Options{Token: ownerToken}, prepare: mountRelay}), start(t, setup{})
	of, answer := s.gated("/tool")
	writes := map[string]string{
		"POST /v1/sessions":     say("hi"),
		of.post("/input"):       say("hi"),
		"POST /v1/chat/demo":    stockBodies["POST /v1/chat/{agent}"],
		of.post("/files"):       "a file",
		answer:                  `{"action":"Approve"}`,
		"POST /v1/import":       donor.do(donor.create("").get("/export"), "").body,
		"POST /relay/v1/relays": `{"title":"Plan","brief":"A plan."}`,
		"POST /v1/tokens":       `{"name":"heir","scope":"admin"}`,
	}
	check := func(how string, begin func(request, body string) (finish func() reply), end func()) {
		var pending []func() reply
		for request, body := range writes {
			pending = append(pending, begin(request, body))
		}
		end()
		before := s.stored(event.SessionStream, event.TokenStream, event.RelayStream)
		for _, finish := range pending {
			finish().is(401)
		}
		equal(t, "the store after "+how, s.stored(event.SessionStream, event.TokenStream, event.RelayStream), before)
	}
	with := func(header string) func(request, body string) func() reply {
		return func(request, body string) func() reply { return s.sendSlowly(request, body, header) }
	}
	revoke := func() { s.do("DELETE /v1/tokens/brief", "").is(204) }

	check("a revoked token", with("Authorization: Bearer "+s.newToken("brief", Admin, "")), revoke)
	check("a revoked cookie", with("Cookie: turnlog="+s.signIn(s.newToken("brief", Admin, "")).Value), revoke)

	owner, err := s.handler.tokens.Check(ownerToken)
	must(t, err)
	cookie := "turnlog=" + s.handler.tokens.Ticket(owner, time.Now().Add(3*time.Second))
	stream := s.as("").follow("GET /v1/changes", "Host", "localhost", "Cookie", cookie)
	check("an expired cookie", with("Cookie: "+cookie), stream.ends)

	finish := s.sendSlowly("POST /v1/login", "{}", "Authorization: Bearer "+s.newToken("brief", Admin, ""))
	revoke()
	equal(t, "cookie", finish().is(401).header.Get("Set-Cookie"), "")

	for request, body := range writes { // The same requests succeed with a credential that holds.
		equal(t, request+" succeeds", s.sendSlowly(request, body, "Authorization: Bearer "+ownerToken)().status/100, 2)
	}
}

// lateTimer is a lifetime whose deadline can pass without its timer having fired.
type lateTimer struct {
	context.Context
	passed atomic.Bool
}

func (l *lateTimer) Deadline() (time.Time, bool) { return time.Time{}, l.passed.Load() }

func TestAWriteDoesNotWaitForItsCredentialsTimer(t *testing.T) {
	lifetime := &lateTimer{Context: t.Context()}
	s := start(t, setup{prepare: mountRelay, Options: Options{Authenticator: func(*http.Request) (Caller, error) {
		return Caller{Scope: Admin, Lifetime: lifetime}, nil
	}}})
	session := s.sendSlowly("POST /v1/sessions", say("hi"), "Authorization: Bearer any")
	plan := s.sendSlowly("POST /relay/v1/relays", `{"title":"Plan","brief":"A plan."}`, "Authorization: Bearer any")
	lifetime.passed.Store(true)
	session().is(401)
	plan().is(401)
}

func TestAnEndedLifetimeIsRefusedOnEveryRoute(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	s := start(t, setup{Options: Options{Authenticator: func(*http.Request) (Caller, error) {
		return Caller{Scope: Admin, Lifetime: ended}, nil
	}}})
	fill := strings.NewReplacer("{sid}", uuid.NewString(), "{gid}", uuid.NewString(), "{command_id}", uuid.NewString())
	for _, rt := range s.handler.routes() {
		if rt.scope != "" {
			s.do(fill.Replace(rt.pattern), "").fails(401, "unauthorized")
		}
	}
}

func TestNoReadRouteWrites(t *testing.T) {
	s := start(t, withToken)
	of, _ := s.gated("/tool")
	idle := s.create("")
	files := map[string]string{of.id(): s.putFile(of, "", "a file"), idle.id(): s.putFile(idle, "", "a file")}
	s.whole("POST /v1/chat/demo", stockBodies["POST /v1/chat/{agent}"]).is(200)
	secret := s.newToken("viewer", Read, "")
	s = s.restart(setup{Options: withToken.Options, sessions: registry.Options{AutoRestore: true}})
	before := s.stored(event.SessionStream, event.TokenStream)

	for _, rt := range s.handler.routes() {
		if rt.scope != Read {
			continue
		}
		want := 200
		if rt.id == "readDiff" { // The demo agent makes no worktrees.
			want = 409
		}
		for _, id := range []string{of.id(), idle.id()} {
			for _, query := range []string{"", "?from_journal_seq=0"} {
				s.as(secret).do(strings.NewReplacer("{sid}", id, "{file_id}", files[id]).Replace(stockPaths.Replace(rt.pattern))+query, "").is(want)
			}
		}
	}
	equal(t, "the store", s.stored(event.SessionStream, event.TokenStream), before)
	lacks(t, s.do("GET /v1/overview", "").body, `"live":true`)

	stream := s.as(secret).follow(idle.get("/events"))
	s.do(idle.post("/input"), say("a write restores it, and the reader hears of it")).is(200)
	stream.until("TurnDone")
	s.await(of, reader.WaitingOnGate)
}
