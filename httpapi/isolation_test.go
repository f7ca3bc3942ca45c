package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

const jwtSecret = "thirty-two bytes or more, for the tests"

var withOwners = setup{Options: Options{Token: ownerToken, JWT: JWTOptions{Secret: jwtSecret}}}

func signJWT(t *testing.T, claims jwt.MapClaims) string {
	t.Helper()
	if claims["exp"] == nil {
		claims["exp"] = time.Now().Add(time.Hour).Unix()
	}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(jwtSecret))
	must(t, err)
	return signed
}

// backendFor is the server as the application's backend uses it for one owner.
func (s *server) backendFor(owner string) *server {
	bound := s.as(ownerToken)
	bound.owner = url.PathEscape(owner)
	return bound
}

func (s *server) browserOf(owner string) *server {
	return s.as(signJWT(s.t, jwt.MapClaims{"sub": owner}))
}

// programOf has the widest scope, which must not widen its reach.
func (s *server) programOf(owner string) *server {
	body := fmt.Sprintf(`{"name":%q,"scope":"admin","owner":%q}`, uuid.NewString(), owner)
	return s.as(s.as(ownerToken).do("POST /v1/tokens", body).is(201).field("token"))
}

type binding func(s *server, owner string) *server

var (
	endUsers = map[string]binding{"JWT": (*server).browserOf, "token": (*server).programOf}
	bindings = map[string]binding{"JWT": (*server).browserOf, "token": (*server).programOf, "header": (*server).backendFor}
)

func forEach(t *testing.T, ways map[string]binding, with setup, test func(t *testing.T, s *server, bind binding)) {
	for way, bind := range ways {
		t.Run(way, func(t *testing.T) { test(t, start(t, with), bind) })
	}
}

// furnished is a session that has one of everything that a route can name.
type furnished struct {
	session
	values []string // in pairs, for a route's placeholders
}

func furnish(s *server) furnished {
	of := s.create(`{"name":"` + uuid.NewString() + `","blocks":[{"type":"text","text":"/tool"}]}`)
	gate := s.await(of, reader.WaitingOnGate).WaitingGateID.String()
	command := s.do(of.post("/input"), say("next")).is(200).field("command_id")
	file := s.do(of.post("/files"), "a file", "Content-Type", "text/plain").is(201).field("file_id")
	return furnished{of, []string{"{gid}", gate, "{command_id}", command, "{file_id}", file}}
}

func (f furnished) fill(pattern string, of session) string {
	return strings.NewReplacer(append([]string{"{sid}", of.id()}, f.values...)...).Replace(pattern)
}

// shown is all that a reply tells, less what differs between any two.
func (r reply) shown() string {
	header := r.header.Clone()
	header.Del("Date")
	header.Del("X-Request-Id")
	return fmt.Sprint(r.status, header, r.body)
}

func TestEveryRouteSaysHowItTreatsAnOwner(t *testing.T) {
	// What is open to anyone, and what is shut to owners. A route that is added to either is a decision to make here.
	public := []string{"POST /v1/login", "DELETE /v1/login", "GET /v1/files/{link}", "GET /healthz", "GET /readyz", "GET /openapi.json"}
	closed := []string{
		"POST /v1/import", "GET /v1/backup", "GET /v1/feed", "GET /metrics",
		"POST /v1/tokens", "GET /v1/tokens", "DELETE /v1/tokens/{name}", "DELETE /v1/owners/{owner}",
		"GET /v1/webhooks", "POST /v1/webhooks/{name}/test",
	}
	for _, rt := range start(t, withOwners).handler.routes() {
		equal(t, rt.pattern+" is public", rt.scope == "", slices.Contains(public, rt.pattern))
		equal(t, rt.pattern+" is closed", rt.scope != "" && rt.owners == closedToOwners, slices.Contains(closed, rt.pattern))
		equal(t, rt.pattern+" is held to the caller's session", rt.owners == ownSession, strings.Contains(rt.pattern, "{sid}"))
	}
}

func TestARouteThatSaysNothingIsClosedToOwners(t *testing.T) {
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice := bind(s, "alice")
		fill := strings.NewReplacer("{name}", "some", "{owner}", "alice")
		for _, rt := range s.handler.routes() {
			if rt.scope != "" && rt.owners == closedToOwners {
				contains(t, alice.do(fill.Replace(rt.pattern), "{}").fails(403, "forbidden").Message, "bound to an owner")
			}
		}
		s.handler.handle("GET /v1/added", "", s.handler.admit(route{scope: Read, filters: true, serve: healthy}))
		s.do("GET /v1/added", "").is(200)
		alice.do("GET /v1/added", "").fails(403, "forbidden")
	})
}

func TestAnothersSessionIsLikeNone(t *testing.T) {
	bodies := []string{"", "{", say("hi"), `{"action":"Approve"}`, `{"title":"mine"}`}
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice, bob := bind(s, "alice"), bind(s, "Alice") // Owners differ by any byte.
		others, none := []furnished{furnish(alice), furnish(s)}, unknownSession()
		before := s.stored(event.SessionStream, event.TokenStream)
		for _, rt := range s.handler.routes() {
			if rt.owners != ownSession {
				continue
			}
			for _, other := range others {
				for i, body := range bodies {
					query := []string{"", "?from_journal_seq=0", "?limit=0&owner=alice"}[i%3]
					got := bob.do(other.fill(rt.pattern, other.session)+query, body)
					got.fails(404, "session_not_found")
					equal(t, rt.pattern, got.shown(), bob.do(other.fill(rt.pattern, none)+query, body).shown())
				}
			}
		}
		equal(t, "the store", s.stored(event.SessionStream, event.TokenStream), before)

		for i, rt := range s.handler.routes() {
			if rt.owners == ownSession { // The same request does reach a session of one's own.
				self := bind(s, fmt.Sprint("owner ", i))
				own := furnish(self)
				if r := self.do(own.fill(rt.pattern, own.session), ""); r.status == 403 || r.status == 404 {
					t.Errorf("%s, for its owner: %s", rt.pattern, r.body)
				}
			}
		}
	})
}

func TestOtherOwnersChangeNoListOrCount(t *testing.T) {
	queries := []string{
		"", "?owner=alice", "?owner=", "?owner=bob&owner=alice", "?limit=1", "?skip=1", "?archived=all", "?archived=true",
		"?name=shared&agent=demo", "?owner=alice&name=shared&agent=demo", "?agent=demo", "?state=waiting_on_gate", "?metadata.plan=pro",
		"?q=tool", "?q=tool&limit=1", "?q=staging&archived=all", "?q=next", "?q=tool&owner=alice",
	}
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		bob := bind(s, "bob")
		own, _ := bob.gated("/tool")
		look := func(queries []string) (seen []string) {
			for _, rt := range s.handler.routes() {
				if (rt.owners == ownOnly || rt.owners == noSessions) && !rt.writes() && !rt.isStream() && !isStock(rt) {
					for _, query := range queries {
						seen = append(seen, rt.pattern+query+": "+bob.do(rt.pattern+query, "").shown())
					}
				}
			}
			return seen
		}
		bob.awaitHit("staging")
		before := look(queries)
		contains(t, fmt.Sprint(before), own.id())

		var others []session
		for _, other := range []*server{s.backendFor("alice"), s.backendFor("bob "), s.backendFor("bo"), s} {
			others = append(others, furnish(other).session, furnish(other).session, other.create(`{"name":"shared","archived":true,"metadata":{"plan":"pro"}}`))
		}
		s.create(say("latest"))
		s.awaitHit("latest") // and so all that came before it
		for i, after := range look(queries) {
			equal(t, "what bob sees", after, before[i])
		}

		for _, list := range []string{"GET /v1/overview?limit=1", "GET /v1/gates?limit=1"} {
			for _, other := range []*server{s.backendFor("alice"), s} {
				cursor := url.QueryEscape(other.do(list, "").is(200).field("next_cursor"))
				equal(t, "has a cursor", cursor != "", true)
				seen := fmt.Sprint(look([]string{"?cursor=" + cursor, "?owner=alice&cursor=" + cursor}))
				for _, of := range others {
					lacks(t, seen, of.id())
				}
			}
		}
	})
}

func TestNoStreamTellsOfAnothersSession(t *testing.T) {
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice, bob, streams := bind(s, "alice"), bind(s, "bob"), 0
		for _, rt := range s.handler.routes() {
			if rt.owners == ownSession || rt.owners == closedToOwners || !rt.isStream() || isStock(rt) {
				continue
			}
			streams++
			earlier := alice.create("")
			own, prying, everything := bob.follow(rt.pattern), bob.follow(rt.pattern+"?owner=alice"), s.follow(rt.pattern)
			others := []session{earlier, furnish(alice).session, furnish(s).session}
			for _, of := range others {
				s.do("DELETE "+string(of), "").is(204)
			}
			everything.until(`{"session_id":"` + others[2].id() + `"}`)
			first := bob.create("")
			seen := fmt.Sprint(own.until(first.id()))
			seen += fmt.Sprint(own.until(bob.create("").id())) // The batch that held the first has ended.

			s.handler.opts.Hub.Close()
			rest, err := io.ReadAll(prying.lines)
			must(t, err)
			for _, of := range others {
				lacks(t, seen+string(rest), of.id())
			}
		}
		equal(t, "streams across sessions, of which this test can end one", streams, 1)
	})
}

func TestWritesThatNameNoSessionStayWithTheirOwner(t *testing.T) {
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice, bob := bind(s, "alice"), bind(s, "bob")
		for _, rt := range s.handler.routes() {
			if rt.writes() && (rt.owners == ownOnly || rt.owners == noSessions) && !isStock(rt) {
				equal(t, "a write that this test knows", rt.pattern, "POST /v1/sessions")
			}
		}
		create := func(who *server, body, key string) string {
			return who.do("POST /v1/sessions", body, "Idempotency-Key", key).is(201).field("session_id")
		}
		hers := create(alice, `{"name":"chat"}`, "1")
		equal(t, "her repeat", create(alice, `{"name":"chat"}`, "1"), hers)
		his := create(bob, `{"name":"chat"}`, "1")
		equal(t, "his is hers", his == hers, false)
		equal(t, "its owner", s.do("GET /v1/sessions/"+his+"/overview", "").field("owner"), "bob")
		create(alice, `{"title":"hers"}`, "2")
		create(bob, `{"title":"no conflict"}`, "2")

		bob.do("POST /v1/sessions", `{"owner":"bob"}`).is(201)
		for _, request := range []string{"POST /v1/sessions", "POST /v1/sessions/" + his + "/fork"} {
			bob.do(request, `{"owner":"alice","name":"chat"}`).fails(403, "forbidden")
		}
	})
}

func TestAFileOpensOnlyThroughItsSessionOrItsLink(t *testing.T) {
	forEach(t, bindings, withOwners, func(t *testing.T, s *server, bind binding) {
		alice, bob := bind(s, "alice"), bind(s, "bob")
		hers, his := furnish(alice), furnish(bob)
		file, none := hers.fill("{file_id}", hers.session), uuid.NewString()
		for _, rt := range s.handler.routes() {
			if strings.Contains(rt.pattern, "{file_id}") {
				got := bob.do(hers.fill(rt.pattern, his.session), "").is(404)
				equal(t, rt.pattern, got.shown(), bob.do(strings.Replace(got.request, file, none, 1), "").shown())
			}
		}
		const attach = `{"blocks":[{"type":"document","file_id":"%s"}]}`
		for _, request := range []string{his.post("/input"), his.post("/fork"), "POST /v1/sessions"} {
			got := bob.do(request, fmt.Sprintf(attach, file))
			equal(t, request+" is refused", got.status >= http.StatusBadRequest, true)
			equal(t, request, got.shown(), bob.do(request, fmt.Sprintf(attach, none)).shown())
		}

		link := alice.do(hers.get("/files/"+file+"/link"), "").is(200).field("url")
		link = link[strings.Index(link, "/v1/files/"):]
		equal(t, "the file", s.as("").do("GET "+link, "").is(200).body, "a file")
		for i := len("/v1/files/"); i < len(link)-1; i++ {
			if link[i] != 'A' && link[i] != 'a' {
				bob.do("GET "+link[:i]+"A"+link[i+1:], "").is(404)
			}
		}
	})
}
