package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/turnlog/turnlog/httpapi/console"
	"github.com/turnlog/turnlog/relay"
)

func TestHostWithoutAuth(t *testing.T) {
	s := start(t, setup{Options: Options{AllowedHosts: []string{"Turnlog.Test:8443", "fd00::1"}}})
	for _, host := range []string{"localhost", "LOCALHOST.:80", "127.0.0.1:1", "127.8.8.8", "[::1]:8080", "turnlog.test", "[fd00::1]:80"} {
		s.do("GET /v1/sessions", "", "Host", host).is(200)
	}
	for _, host := range []string{"other.test", "localhost.other.test", "127.0.0.1.other.test:80", "0.0.0.0", "192.0.2.1:8080"} {
		s.do("GET /v1/sessions", "", "Host", host).fails(403, "forbidden")
	}
	start(t, withToken).do("GET /v1/sessions", "", "Host", "other.test").is(200)
}

func TestCrossOriginWrites(t *testing.T) {
	for _, token := range []string{"", ownerToken} {
		s := start(t, setup{Options: Options{Token: token, AllowedOrigins: []string{"https://App.Test:443/"}}})
		for _, c := range []struct {
			site, origin string
			status       int
		}{
			{"", "", 201}, {"same-origin", s.URL, 201}, {"", s.URL, 201}, {"cross-site", "https://app.test", 201},
			{"cross-site", "https://other.test", 403}, {"same-site", "http://127.0.0.1:1", 403},
			{"", "http://127.0.0.1:1", 403}, {"", "null", 403}, {"cross-site", "http://app.test", 403},
		} {
			r := s.do("POST /v1/sessions", "", "Sec-Fetch-Site", c.site, "Origin", c.origin).is(c.status)
			equal(t, "CORS for "+c.origin, r.header.Get("Access-Control-Allow-Origin") != "", c.origin == "https://app.test")
		}
		s.as("").do("POST /v1/login", "", "Origin", "https://other.test").fails(403, "forbidden")

		preflight := func(origin string) reply {
			return s.as("").do("OPTIONS /v1/sessions", "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
		}
		equal(t, "headers", preflight("https://app.test").is(204).header.Get("Access-Control-Allow-Headers"), "authorization")
		equal(t, "origin", preflight("https://other.test").header.Get("Access-Control-Allow-Origin"), "")
	}
}

func TestMistakesInOptions(t *testing.T) {
	for want, opts := range map[string]Options{
		"limit on a body":  {MaxBodyBytes: 10<<20 + 1},
		`origin "app.test`: {AllowedOrigins: []string{"app.test"}},
		`origin "https://`: {AllowedOrigins: []string{"https://*.test"}},
		"allowed host":     {AllowedHosts: []string{"https://app.test"}},
		"one line":         {Token: " \n"},
		"not both":         {Token: "a", Authenticator: func(*http.Request) (Caller, error) { return Caller{}, nil }},
	} {
		_, err := NewReadOnly(nil, opts)
		contains(t, fmt.Sprint(err), want)
	}
}

// TestSafeBind opens no socket beyond loopback: where such an address is allowed, it only asks the check.
func TestSafeBind(t *testing.T) {
	open, guarded := start(t, setup{}).handler, start(t, withToken).handler
	for _, addr := range []string{"127.0.0.1:0", "localhost:0"} {
		listener, err := Listen(addr, open, ListenOptions{})
		must(t, err)
		must(t, listener.Close())
	}
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0"} {
		_, err := safeAddr(addr, open, ListenOptions{})
		findsItself(t, err, PublicBindWithoutAuthError{addr})
		_, err = safeAddr(addr, guarded, ListenOptions{})
		must(t, err)
		_, err = safeAddr(addr, open, ListenOptions{InsecurePublicBind: true})
		must(t, err)
	}
	for _, addr := range []string{"", "8080", "127.0.0.1", "127.0.0.1:99999", "http://127.0.0.1:80"} {
		_, err := Listen(addr, guarded, ListenOptions{})
		equal(t, "invalid "+addr, errors.As(err, new(InvalidAddrError)), true)
	}
}

func TestHTTP2OverTLS(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}, tls: true})
	resp := s.open("GET /healthz", nil)
	must(t, resp.Body.Close())
	equal(t, "protocol", resp.ProtoMajor, 2)
	equal(t, "secure cookie", s.signIn(ownerToken).Secure, true)

	of := s.create("")
	stream := s.follow(of.get("/events"))
	s.do(of.post("/input"), say("hi"), "Origin", s.URL).is(200)
	stream.until("TurnDone")
}

func mountRelay(s *server, opts *Options) {
	service, err := relay.Open(s.journal, opts.Hub, relay.Options{Owner: func(r *http.Request) (relay.Grant, bool) {
		caller, ok := CallerOf(r)
		grant := relay.Grant{Write: caller.Scope.Includes(Write), Delete: caller.Scope.Includes(Admin)}
		if caller.Lifetime != nil {
			grant.Revoked = caller.Lifetime.Done()
		}
		return grant, ok
	}})
	must(s.t, err)
	s.t.Cleanup(service.Close)
	opts.Relay, opts.RelayOpenAPI = service, relay.OpenAPI()
}

func TestRelayMount(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}, prepare: mountRelay})
	const create, body = "POST /relay/v1/relays", `{"title":"Plan","brief":"A plan."}`
	watcher := s.as(s.newToken("watcher", Read, ""))
	equal(t, "stranger", s.as("").do(create, body).is(401).field("error"), "UNAUTHORIZED")
	equal(t, "reader", watcher.do(create, body).is(403).field("error"), "FORBIDDEN")
	equal(t, "other origin", s.do(create, body, "Origin", "https://other.test").is(403).field("error"), "FORBIDDEN")

	stream := watcher.follow("GET /relay/v1/relays/" + s.do(create, body).is(201).field("relay_id") + "/events")
	s.do("DELETE /v1/tokens/watcher", "").is(204)
	stream.ends()
}

func TestConsoleMount(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken, Console: console.Handler()}}).as("")
	contains(t, s.do("GET /", "").is(200).body, "<html")
	s.do("GET /console/missing.js", "").fails(404, "not_found")
	s.do("POST /nothing", "").fails(404, "not_found")
	s.do("POST /", "").fails(405, "method_not_allowed")
	s.do("GET /v1/nothing", "").fails(401, "unauthorized")
}

func TestObserverGetsPatternsAndNeverPaths(t *testing.T) {
	var seen sync.Map
	s := start(t, setup{prepare: mountRelay, Options: Options{Observe: func(route string, status int, _ time.Duration) {
		seen.Store(fmt.Sprint(route, " ", status), true)
	}}})
	for request, want := range map[string]string{
		unknownSession().get("/status"): "GET /v1/sessions/{sid}/status 404",
		"POST /v1/sessions":             "POST /v1/sessions 201",
		"GET /v1/changes":               "GET /v1/changes 200",
		"BREW /v1/sessions":             "unmatched 405",
		"GET /anything":                 "unmatched 404",
		"GET /relay/v1/relays":          "/relay/v1/relays 200",
	} {
		s.do(request, "")
		eventually(t, want+" is observed", func() bool { _, ok := seen.Load(want); return ok })
	}
}
