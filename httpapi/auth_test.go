package httpapi

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

var withToken = setup{Options: Options{Token: ownerToken}}

// Who can use a route.
const (
	nobody     = "none"
	read       = "read"
	write      = "write"
	admin      = "admin"
	ownRead    = "own-read" // limited to the session in the request
	ownWrite   = "own-write"
	ownAdmin   = "own-admin"
	otherAdmin = "other-admin" // limited to another session
)

func TestEveryRouteWithEveryScope(t *testing.T) {
	var (
		admins       = []string{admin}
		writers      = []string{admin, write}
		readers      = []string{admin, write, read}
		itsAdmins    = []string{admin, ownAdmin}
		itsWriters   = []string{admin, write, ownAdmin, ownWrite}
		itsReaders   = []string{admin, write, read, ownAdmin, ownWrite, ownRead}
		tokenHolders = append([]string{otherAdmin}, itsReaders...)
		everyone     = append([]string{nobody}, tokenHolders...)
	)
	table := map[string]struct {
		allowed []string
		body    string
		status  int
	}{
		"GET /v1/capabilities":                         {tokenHolders, "", 200},
		"GET /v1/agents":                               {tokenHolders, "", 200},
		"GET /v1/sessions":                             {tokenHolders, "", 200},
		"GET /v1/search":                               {tokenHolders, "", 200},
		"GET /v1/overview":                             {tokenHolders, "", 200},
		"GET /v1/usage":                                {tokenHolders, "", 200},
		"GET /v1/gates":                                {tokenHolders, "", 200},
		"GET /v1/changes":                              {tokenHolders, "", 200},
		"GET /v1/login":                                {tokenHolders, "", 200},
		"POST /v1/login":                               {tokenHolders, "", 200},
		"POST /v1/diff":                                {tokenHolders, `{"new_text":"a"}`, 200},
		"POST /v1/markdown":                            {tokenHolders, `{"texts":["a"]}`, 200},
		"POST /v1/sessions":                            {writers, "", 201},
		"GET /v1/sessions/{sid}/status":                {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/overview":              {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/journal":               {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/history":               {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/events":                {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/queue":                 {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/export":                {itsReaders, "", 200},
		"POST /v1/sessions/{sid}/restore":              {itsWriters, "", 200},
		"POST /v1/sessions/{sid}/input":                {itsWriters, say("hi"), 200},
		"POST /v1/sessions/{sid}/interrupt":            {itsWriters, "", 200},
		"POST /v1/sessions/{sid}/gates/{gid}":          {itsWriters, `{"action":"Deny"}`, 202},
		"DELETE /v1/sessions/{sid}/queue/{command_id}": {itsWriters, "", 204},
		"DELETE /v1/sessions/{sid}":                    {itsAdmins, "", 204},
		"POST /v1/sessions/{sid}/files":                {itsWriters, "a file", 201},
		"GET /v1/sessions/{sid}/files/{file_id}":       {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/files/{file_id}/link":  {itsReaders, "", 200},
		"GET /v1/files/{link}":                         {everyone, "", 200},
		"PATCH /v1/sessions/{sid}":                     {itsWriters, `{"title":"New"}`, 200},
		"GET /v1/sessions/{sid}/diff":                  {itsReaders, "", 409},
		"GET /v1/sessions/{sid}/agent":                 {itsReaders, "", 200},
		"GET /v1/sessions/{sid}/messages":              {itsReaders, "", 200},
		"POST /v1/sessions/{sid}/rewind":               {itsWriters, `{"turn_id":"` + unknownSession().id() + `"}`, 409},
		"POST /v1/sessions/{sid}/fork":                 {writers, "", 201},
		"POST /v1/chat/{agent}":                        {writers, stockBodies["POST /v1/chat/{agent}"], 200},
		"GET /v1/chat/{agent}/{id}/stream":             {readers, "", 200},
		"GET /v1/chat/{agent}/{id}":                    {readers, "", 200},
		"POST /v1/chat/{agent}/{id}/stop":              {writers, "", 200},
		"POST /v1/ag-ui/{agent}":                       {writers, stockBodies["POST /v1/ag-ui/{agent}"], 200},
		"POST /v1/ag-ui/{agent}/{thread}/stop":         {writers, "", 200},
		"DELETE /v1/owners/{owner}":                    {admins, "", 200},
		"POST /v1/import":                              {admins, "not an export", 400},
		"GET /v1/feed":                                 {readers, "", 200},
		"GET /v1/backup":                               {admins, "", 200},
		"GET /v1/tokens":                               {admins, "", 200},
		"POST /v1/tokens":                              {admins, `{"name":"new","scope":"read"}`, 201},
		"DELETE /v1/tokens/{name}":                     {admins, "", 204},
		"GET /v1/webhooks":                             {admins, "", 200},
		"POST /v1/webhooks/{name}/test":                {admins, "", 404},
		"GET /metrics":                                 {readers, "", 200},
		"DELETE /v1/login":                             {everyone, "", 204},
		"GET /healthz":                                 {everyone, "", 200},
		"GET /readyz":                                  {everyone, "", 200},
		"GET /openapi.json":                            {everyone, "", 200},
	}
	s := start(t, withToken)
	routes := s.handler.routes()
	equal(t, "routes in the table", len(table), len(routes))

	scene := newScene(s)
	for _, rt := range routes {
		want := table[rt.pattern]
		for _, holder := range everyone {
			r := s.as(scene.tokens[holder]).do(stockPaths.Replace(scene.fill.Replace(rt.pattern)), want.body)
			r.request += " as " + holder
			switch {
			case holder == nobody && len(want.allowed) < len(everyone):
				r.fails(401, "unauthorized")
				equal(t, "challenge", r.header.Get("WWW-Authenticate"), "Bearer")
			case !slices.Contains(want.allowed, holder):
				r.fails(403, "forbidden")
			default:
				r.is(want.status)
				if strings.Contains(rt.pattern, "{") && !strings.HasPrefix(rt.pattern, "GET") {
					scene = newScene(s) // The request may have used up what the next one needs.
				}
			}
		}
	}
}

// scene is a session with an open gate and waiting input, and a token of each kind.
type scene struct {
	tokens map[string]string
	fill   *strings.Replacer
}

func newScene(s *server) scene {
	of := s.create(say("/tool"))
	command := s.do(of.post("/input"), say("next")).is(200).field("command_id")
	token := func(holder string, scope Scope, only session) string { return s.newToken(holder+of.id(), scope, only) }
	token("spare", Read, "")
	file := s.putFile(of, "", "a file")
	link := s.do(of.get("/files/"+file+"/link"), "").field("url")
	return scene{
		tokens: map[string]string{
			read: token(read, Read, ""), write: token(write, Write, ""), admin: token(admin, Admin, ""),
			ownRead: token(ownRead, Read, of), ownWrite: token(ownWrite, Write, of), ownAdmin: token(ownAdmin, Admin, of),
			otherAdmin: token(otherAdmin, Admin, s.create("")),
		},
		fill: strings.NewReplacer("{sid}", of.id(), "{command_id}", command, "{name}", "spare"+of.id(), "{file_id}", file, "/v1/files/{link}", link,
			"{gid}", s.await(of, reader.WaitingOnGate).WaitingGateID.String()),
	}
}

func TestLimitedTokenSeesOnlyItsSession(t *testing.T) {
	s := start(t, withToken)
	own, _ := s.gated("/tool")
	other, _ := s.gated("/ask")
	limited := s.as(s.newToken("one", Read, own))
	for _, request := range []string{"GET /v1/sessions", "GET /v1/overview", "GET /v1/gates"} {
		contains(t, s.do(request, "").body, other.id())
		body := limited.do(request, "").is(200).body
		contains(t, body, own.id())
		lacks(t, body, other.id())
	}
	contains(t, limited.do("GET /v1/sessions?skip=1", "").body, `"sessions":[]`)
	s.do("DELETE "+string(own), "").is(204)
	contains(t, limited.do("GET /v1/sessions", "").is(200).body, `"sessions":[]`)
}

func TestTokensLastUntilRevoked(t *testing.T) {
	s := start(t, withToken)
	kept, revoked := s.newToken("kept", Write, ""), s.newToken("revoked", Read, "")
	of, answer := s.gated("/tool")
	events, changes := s.as(revoked).follow(of.get("/events")), s.as(revoked).follow("GET /v1/changes")
	survivor := s.as(kept).follow(of.get("/events"))

	s.do("DELETE /v1/tokens/revoked", "").is(204)
	events.ends()
	changes.ends()
	s.as(revoked).do("GET /v1/sessions", "").fails(401, "unauthorized")
	s.as(kept).do(answer, `{"action":"Approve"}`).is(202)
	contains(t, fmt.Sprint(survivor.until("GateResolved")), `"source":{"kind":"user","name":"kept"}`)

	log := s.log
	s = s.restart(withToken)
	s.as(kept).do("GET /v1/sessions", "").is(200)
	s.as(revoked).do("GET /v1/sessions", "").fails(401, "unauthorized")
	list := s.do("GET /v1/tokens", "").is(200).body
	contains(t, list, `{"tokens":[{"name":"kept","scope":"write","created_at":`)
	lacks(t, list, "revoked")

	s.stop()
	store, err := os.ReadFile(filepath.Join(s.dir, journal.FileName))
	must(t, err)
	for _, secret := range []string{ownerToken, kept, revoked} {
		lacks(t, string(store)+list+log.String()+s.log.String(), secret)
	}
}

func TestTokenRequests(t *testing.T) {
	s := start(t, withToken)
	s.newToken("ci", Read, "")
	for body, field := range map[string]string{
		`{"scope":"read"}`: "name", `{"name":"a b","scope":"read"}`: "name", `{"name":"..","scope":"read"}`: "name",
		`{"name":"a"}`: "scope", `{"name":"a","scope":"root"}`: "scope",
		`{"name":"a","scope":"read","session_id":""}`:   "session_id",
		`{"name":"a","scope":"read","session_id":null}`: "session_id",
		`{"name":"a","scope":"read","session":"typo"}`:  "session_id",
	} {
		contains(t, s.do("POST /v1/tokens", body).fails(400, "invalid_body").Message, field)
	}
	s.do("POST /v1/tokens", `{"name":"a","scope":"read","session_id":"00000000-0000-0000-0000-000000000000"}`).fails(404, "session_not_found")
	s.do("POST /v1/tokens", `{"name":"CI","scope":"read"}`).fails(409, "token_exists")
	s.do("POST /v1/tokens", `{"name":"owner","scope":"read"}`).fails(409, "token_exists")
	s.do("DELETE /v1/tokens/owner", "").fails(404, "token_not_found")
	s.do("DELETE /v1/tokens/nobody", "").fails(404, "token_not_found")

	open := start(t, setup{})
	for _, request := range []string{"POST /v1/tokens", "GET /v1/tokens", "DELETE /v1/tokens/a", "POST /v1/login"} {
		open.do(request, `{"name":"a","scope":"read"}`).fails(403, "forbidden")
	}
	equal(t, "caller", open.do("GET /v1/login", "").body, `{"auth":false,"read_only":false,"scope":"admin","search":true}`)
}

func TestBearerAsPeopleWriteIt(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken + "\r\n"}}).as("")
	for header, status := range map[string]int{
		"Bearer " + ownerToken: 200, "bearer  " + ownerToken: 200,
		ownerToken: 401, "Basic " + ownerToken: 401, "Bearer": 401, "Bearer " + ownerToken + "x": 401,
	} {
		s.do("GET /v1/sessions", "", "Authorization", header).is(status)
	}
	s.do("GET /v1/sessions?token="+ownerToken, "").is(401)
	lacks(t, s.log.String(), ownerToken)
}

func (s *server) signIn(token string, headers ...string) *http.Cookie {
	s.t.Helper()
	r := s.as("").do("POST /v1/login", `{"token":"`+token+`"}`, headers...).is(200)
	cookie, err := http.ParseSetCookie(r.header.Get("Set-Cookie"))
	must(s.t, err)
	return cookie
}

func TestCookieLogin(t *testing.T) {
	s := start(t, withToken)
	secret := s.newToken("browser", Read, "")
	host := []string{"Host", "turnlog.test:8080"}
	cookie := s.signIn(secret, host...)
	equal(t, "attributes", fmt.Sprint(cookie.Name, " ", cookie.HttpOnly, cookie.SameSite == http.SameSiteStrictMode, cookie.Secure), "turnlog_8080 true true false")
	lacks(t, cookie.Value, secret)
	equal(t, "secure behind a TLS proxy", s.signIn(secret, "X-Forwarded-Proto", "https").Secure, true)
	s.as("").do("POST /v1/login", `{"token":"wrong"}`).fails(401, "unauthorized")
	contains(t, s.as("").do("DELETE /v1/login", "", host...).is(204).header.Get("Set-Cookie"), "turnlog_8080=; Path=/; Max-Age=0")

	browser := append(host, "Cookie", cookie.Name+"="+cookie.Value)
	s = s.restart(withToken)
	equal(t, "caller", s.as("").do("GET /v1/login", "", browser...).is(200).field("name"), "browser")
	s.as("").do("POST /v1/sessions", "", browser...).fails(403, "forbidden")
	s.as("wrong").do("GET /v1/login", "", browser...).is(401)

	stream := s.as("").follow("GET /v1/changes", browser...)
	s.do("DELETE /v1/tokens/browser", "").is(204)
	stream.ends()
	s.newToken("browser", Admin, "")
	s.as("").do("GET /v1/login", "", browser...).is(401)
}

func TestZeroCallerMayDoNothing(t *testing.T) {
	s := start(t, setup{Options: Options{Authenticator: func(*http.Request) (Caller, error) { return Caller{}, nil }}})
	s.do("GET /v1/capabilities", "").fails(403, "forbidden")
}
