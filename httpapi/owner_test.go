package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestTheOwnerHeader(t *testing.T) {
	s := start(t, withOwners)
	for _, owner := range []string{"alice", "山田 太郎", "Doe, J.", "a+b@example.com", "50%/\n", strings.Repeat("é", 127)} {
		equal(t, "owner", s.backendFor(owner).do("GET /v1/login", "").is(200).field("owner"), owner)
	}
	for _, header := range []string{"", " ", "%", "%ff", "alice, bob", "alice,", strings.Repeat("a", 256)} {
		s.do("GET /v1/sessions", "", "Turnlog-Owner", header).fails(400, "invalid_parameter")
	}
	repeated, got := httptest.NewRequest(http.MethodGet, "/v1/sessions", nil), httptest.NewRecorder()
	repeated.Header = http.Header{"Authorization": {"Bearer " + ownerToken}, "Turnlog-Owner": {"alice", "alice"}}
	s.handler.ServeHTTP(got, repeated)
	equal(t, "a repeated header", got.Code, 400)

	s.as("").do("GET /v1/sessions", "", "Turnlog-Owner", "alice").fails(401, "unauthorized")
	lacks(t, s.backendFor("alice").do("POST /v1/login", "").is(403).shown(), "Set-Cookie")
	for _, bind := range endUsers {
		bind(s, "bob").do("GET /v1/sessions", "", "Turnlog-Owner", "alice").fails(403, "forbidden")
		bind(s, "bob").do("POST /v1/sessions", `{"metadata":{"a":"b"}}`, "Turnlog-Owner", "bob").fails(403, "forbidden")
		bind(s, "bob").do("POST /v1/sessions", "", "Turnlog-Owner", "bob").is(201)
	}

	hers := s.backendFor("alice").create("")
	s.as(s.newToken("viewer", Read, "")).do("POST /v1/sessions", "", "Turnlog-Owner", "alice").fails(403, "forbidden")
	s.as(s.newToken("writer", Write, "")).do("DELETE "+string(hers), "", "Turnlog-Owner", "alice").fails(403, "forbidden")
	s.browserOf("alice").do("DELETE "+string(hers), "").is(204)

	open := start(t, setup{Options: Options{AllowedOrigins: []string{"https://app.example"}}})
	open.do(open.create("").get("/status"), "", "Turnlog-Owner", "alice").fails(404, "session_not_found")
	preflight := open.do("OPTIONS /v1/sessions", "", "Origin", "https://app.example",
		"Access-Control-Request-Method", "PATCH", "Access-Control-Request-Headers", "authorization,turnlog-owner").is(204)
	contains(t, preflight.header.Get("Access-Control-Allow-Headers"), "turnlog-owner")
}

func TestABoundCallerHasNoRelays(t *testing.T) {
	with := withOwners
	with.Relay = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request reached the relay") })
	forEach(t, bindings, with, func(_ *testing.T, s *server, bind binding) {
		bind(s, "alice").do("GET /relay/v1/relays", "").is(403)
	})
}

func TestJWTsThatAreRefused(t *testing.T) {
	keys := httptest.NewServer(http.NotFoundHandler())
	keys.Close()
	s := start(t, setup{Options: Options{Token: ownerToken, JWT: JWTOptions{jwtSecret, keys.URL, "id", "app"}}})
	sign := func(sub, audience string, expires time.Duration) string {
		return signJWT(t, jwt.MapClaims{"sub": sub, "iss": "id", "aud": audience, "exp": time.Now().Add(expires).Unix()})
	}
	sound := sign("alice", "app", time.Hour)
	s.as(sound).do("GET /v1/sessions", "").is(200)
	claims := strings.Split(sound, ".")[1]
	for token, why := range map[string]string{
		sign("alice", "app", -time.Second): "expired", sign("alice", "other", time.Hour): "audience",
		sign("", "app", time.Hour): "sub", sign(strings.Repeat("a", 256), "app", time.Hour): "sub",
		sound[:len(sound)-8] + "AAAAAAAA": "not signed", "eyJhbGciOiJub25lIn0." + claims + ".": "not signed", // {"alg":"none"}
	} {
		contains(t, s.as(token).do("GET /v1/sessions", "").fails(401, "unauthorized").Message, why)
		s.as(token).do("POST /v1/login", "").fails(401, "unauthorized")
		s.as("").do("GET /v1/sessions", "", "Host", "app.test", "Cookie", "turnlog="+jwtCookie+token).fails(401, "unauthorized")
	}
	provided := "eyJhbGciOiJSUzI1NiJ9." + claims + ".AAAA" // {"alg":"RS256"}
	equal(t, "retryable", s.as(provided).do("GET /v1/sessions", "").fails(503, "overloaded").Retryable, true)
	lacks(t, s.log.String(), claims)

	start(t, setup{Options: Options{Token: "only.like.one", JWT: withOwners.JWT}}).do("GET /v1/tokens", "").is(200)
	start(t, withToken).as(sound).do("GET /v1/sessions", "").fails(401, "unauthorized")
}

func TestMistakesInTheOptionsForOwners(t *testing.T) {
	for want, opts := range map[string]Options{
		"need a token":  {JWT: JWTOptions{Secret: jwtSecret}},
		"32 bytes":      {Token: ownerToken, JWT: JWTOptions{Secret: "short"}},
		"an audience":   {Token: ownerToken, JWT: JWTOptions{KeysURL: "http://127.0.0.1:1", Issuer: "id"}},
		"a URL such as": {Token: ownerToken, JWT: JWTOptions{KeysURL: "keys.json", Issuer: "id", Audience: "app"}},
		"go with":       {Token: ownerToken, JWT: JWTOptions{Audience: "app"}},
		"negative":      {Quotas: Quotas{Streams: -1}},
	} {
		_, err := NewReadOnly(nil, opts)
		contains(t, cmp.Or(err, errors.New("no error")).Error(), want)
	}
	s := start(t, setup{Options: Options{Authenticator: func(r *http.Request) (Caller, error) {
		return Caller{Scope: Write, Owner: r.Header.Get("User"), EndUser: true}, nil
	}}})
	s.do("GET /v1/sessions", "").fails(401, "unauthorized")
	equal(t, "owner", s.do("GET /v1/login", "", "User", "ann").is(200).field("owner"), "ann")
}

func TestStreamsAndCookiesEndWithTheirCredential(t *testing.T) {
	s := start(t, withOwners)
	of := s.backendFor("alice").create("")
	const brief = `{"name":"brief","scope":"write","owner":"alice","expires_in":4}`
	made := s.do("POST /v1/tokens", brief).is(201)
	contains(t, s.do("GET /v1/tokens", "").body, `"owner":"alice","expires_at":"`+made.field("expires_at"))

	var streams []stream
	var credentials [][]string
	for _, secret := range []string{made.field("token"), signJWT(t, jwt.MapClaims{"sub": "alice", "exp": time.Now().Add(5 * time.Second).Unix()})} {
		cookie := s.signIn(secret)
		equal(t, "the cookie is as brief", cookie.MaxAge > 0 && cookie.MaxAge <= 5, true)
		for _, headers := range [][]string{{"Authorization", "Bearer " + secret}, {"Cookie", cookie.Name + "=" + cookie.Value}} {
			equal(t, "owner", s.as("").do("GET /v1/login", "", headers...).is(200).field("owner"), "alice")
			streams = append(streams, s.as("").follow(of.get("/events"), headers...), s.as("").follow("GET /v1/changes", headers...))
			credentials = append(credentials, headers)
		}
	}
	for _, stream := range streams {
		stream.ends()
	}
	for _, headers := range credentials {
		s.as("").do("GET /v1/login", "", headers...).fails(401, "unauthorized")
	}
	s = s.restart(withOwners)
	s.as(made.field("token")).do("GET /v1/login", "").fails(401, "unauthorized")
	lacks(t, s.do("GET /v1/tokens", "").body, "brief")
	s.do("POST /v1/tokens", brief).is(201)
}

func TestAnOwnersTokenIsNeverWiderThanWasMeant(t *testing.T) {
	s := start(t, withOwners)
	for _, field := range []string{`"owner":""`, `"owner":null`, `"owner":7`, `"expires_in":0`, `"expires_in":null`, `"expires_in":-1`, `"expires_in":"1h"`, `"expires_in":1e18`} {
		name := strings.Split(field, `"`)[1]
		contains(t, s.do("POST /v1/tokens", `{"name":"a","scope":"read",`+field+`}`).fails(400, "invalid_body").Message, name+" must")
	}
	hers, his := s.backendFor("alice").create(""), s.backendFor("bob").create("")
	viewer := s.do("POST /v1/tokens", `{"name":"viewer","scope":"read","owner":"alice"}`).is(201).field("token")
	crossed := s.do("POST /v1/tokens", `{"name":"crossed","scope":"read","owner":"alice","session_id":"`+his.id()+`"}`).is(201).field("token")

	s = s.restart(withOwners)
	s.as(viewer).do(hers.get("/status"), "").is(200)
	s.as(viewer).do("DELETE "+string(hers), "").fails(403, "forbidden")
	for _, token := range []string{viewer, crossed} {
		s.as(token).do(his.get("/status"), "").fails(404, "session_not_found")
		for _, list := range []string{"GET /v1/sessions", "GET /v1/overview"} {
			lacks(t, s.as(token).do(list, "").is(200).body, his.id())
		}
	}
}

func TestErasingAnOwner(t *testing.T) {
	const owner = "team/山田"
	s := start(t, withOwners)
	bob := s.programOf("bob")
	his := furnish(bob)
	kept := s.stored(event.SessionStream, event.TokenStream)

	program, backend := s.programOf(owner), s.backendFor(owner)
	backend.create(`{"archived":true}`)
	backend.busy()
	for range 2 * parallelDeletes {
		program.create("")
	}
	stream := backend.follow(furnish(program).get("/events"))

	erase := "DELETE /v1/owners/" + url.PathEscape(owner)
	equal(t, "erased", s.do(erase, "").is(200).body, fmt.Sprintf(`{"sessions":%d,"tokens":1}`, 2*parallelDeletes+3))
	stream.ends()
	program.do("GET /v1/sessions", "").fails(401, "unauthorized")
	equal(t, "the store", s.stored(event.SessionStream, event.TokenStream), kept)
	bob.await(his.session, reader.WaitingOnGate)
	equal(t, "a repeat", s.do(erase, "").is(200).body, `{"sessions":0,"tokens":0}`)
	s.do("DELETE /v1/owners/%ff", "").fails(400, "invalid_parameter")

	s = s.restart(setup{})
	equal(t, "without authentication", s.do("DELETE /v1/owners/bob", "").is(200).body, `{"sessions":1,"tokens":1}`)
	equal(t, "the store", s.stored(event.SessionStream, event.TokenStream), "")
}

func TestEveryOwnerThatCanBeMadeCanBeErased(t *testing.T) {
	owners := []string{"/", "//", ".", "..", "a/b", "a//b", "a/", "/a", "a/../b", "a", "%2F", "%", " ", "?#", `\`, "a\nb", "{owner}"}
	s := start(t, setup{})
	for _, owner := range owners {
		s.do("POST /v1/sessions", fmt.Sprintf(`{"owner":%q}`, owner)).is(201)
	}
	for _, owner := range owners {
		segment := strings.ReplaceAll(url.PathEscape(owner), ".", "%2E")
		equal(t, "erased of "+owner, s.do("DELETE /v1/owners/"+segment, "").is(200).body, `{"sessions":1,"tokens":0}`)
	}
	equal(t, "the store", s.stored(event.SessionStream), "")
}

func TestAnOwnerWithANULIsRefused(t *testing.T) {
	s := start(t, withOwners)
	contains(t, s.do("POST /v1/sessions", `{"owner":"a\u0000b"}`).fails(400, "invalid_body").Message, "NUL")
	contains(t, s.do("POST /v1/tokens", `{"name":"t","scope":"read","owner":"a\u0000b"}`).fails(400, "invalid_body").Message, "NUL")
	contains(t, s.do("POST /v1/sessions", "", "Turnlog-Owner", "a%00b").fails(400, "invalid_parameter").Message, "NUL")
	contains(t, s.browserOf("a\x00b").do("POST /v1/sessions", "").fails(401, "unauthorized").Message, "NUL")
	s.do("DELETE /v1/owners/a%00b", "").is(200)
}
