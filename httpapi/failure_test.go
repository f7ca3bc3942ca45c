package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

const secretCause = "open /var/lib/private.db with key sk-123"

var errSecret = errors.New(secretCause)

// failureCase is a request and how it must fail.
type failureCase struct {
	name          string
	request, body string
	headers       []string
	fault         error
	status        int
	code          string
	retryable     bool
	logged        string // the cause; the injected fault's by default
}

func checkFailures(t *testing.T, s *server, injected *fault, cases []failureCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := s.as(s.token)
			s.t = t
			injected.set(c.fault)
			r := s.do(c.request, c.body, c.headers...)
			equal(t, "retryable", r.fails(c.status, c.code).Retryable, c.retryable)
			equal(t, "has Retry-After", r.header.Get("Retry-After") != "", c.retryable)
			contains(t, s.logOf(r), cmp.Or(c.logged, secretCause))
			for _, private := range []string{secretCause, "SENT", "agent alone"} {
				lacks(t, r.body, private)
			}
			lacks(t, s.logOf(r), "SENT")
			checkAgainstProtocol(t, "error_response", r.body)
		})
	}
}

func TestRequestErrors(t *testing.T) {
	var injected fault
	s := start(t, setup{fault: injected.get, Options: Options{MaxBodyBytes: 1000, Authenticator: func(r *http.Request) (Caller, error) {
		if r.Header.Get("X-Reject") != "" {
			return Caller{}, errSecret
		}
		return Caller{Scope: Admin}, nil
	}}})
	live, unknown := s.create(""), unknownSession()
	key := []string{"Idempotency-Key", strings.Repeat("k", 255)}
	s.do("POST /v1/sessions", "{}", key...).is(201)

	// With the fault on, a request that reached the rig or the reader would be a 500.
	param := func(name, request, logged string, headers ...string) failureCase {
		return failureCase{name, request, say("hi"), headers, errSecret, 400, "invalid_parameter", false, logged}
	}
	body := func(name, request, body, logged string) failureCase {
		return failureCase{name, request, body, nil, errSecret, 400, "invalid_body", false, logged}
	}
	missing := func(name, request, body string) failureCase {
		return failureCase{name, request, body, nil, nil, 404, "session_not_found", false, "session not found: " + unknown.id()}
	}
	checkFailures(t, s, &injected, []failureCase{
		param("malformed sid", "GET /v1/sessions/SENT/status", "sid must be a UUID"),
		param("sid without dashes", "GET /v1/sessions/"+strings.ReplaceAll(live.id(), "-", "")+"/status", "sid must"),
		param("sid as a URN", "GET /v1/sessions/urn:uuid:"+live.id()+"/status", "sid must"),
		param("malformed gid", live.post("/gates/SENT"), "gid must be a UUID"),
		param("limit not an integer", "GET /v1/sessions?limit=SENT", "limit must be an integer from 1 to 1000"),
		param("limit 0", "GET /v1/sessions?limit=0", "limit must"),
		param("limit 1001", live.get("/journal?limit=1001"), "limit must"),
		param("skip not an integer", "GET /v1/sessions?skip=1.5", "skip must"),
		param("skip negative", "GET /v1/sessions?skip=-1", "skip must"),
		param("cursor negative", live.get("/journal?from_journal_seq=-1"), "from_journal_seq must"),
		param("cursor not a number", live.get("/events?from_journal_seq=SENT"), "from_journal_seq must"),
		param("cursor over 64 bits", live.get("/journal?from_journal_seq=18446744073709551616"), "from_journal_seq must"),
		param("Last-Event-ID not a number", live.get("/events"), "Last-Event-ID must", "Last-Event-ID", "SENT"),
		param("Last-Event-ID that would wrap", live.get("/events"), "Last-Event-ID must", "Last-Event-ID", "18446744073709551615"),
		param("clear_queue not a boolean", live.post("/interrupt?clear_queue=SENT"), "clear_queue must"),
		param("broken query", "GET /v1/sessions?limit=%zzSENT", "the query must"),
		param("long key on create", "POST /v1/sessions", "Idempotency-Key must", "Idempotency-Key", strings.Repeat("k", 256)),
		param("long key on input", unknown.post("/input"), "Idempotency-Key must", "Idempotency-Key", strings.Repeat("k", 256)),
		body("malformed JSON", "POST /v1/sessions", `{"blocks":SENT`, "one JSON object"),
		body("malformed answer", live.post("/gates/"+uuid.NewString()), `{"action":["SENT"]}`, "action must be a string"),
		body("invalid block", unknown.post("/input"), `{"blocks":[{"type":"SENT"}]}`, "blocks[0]: type must"),
		body("body over the cap", live.post("/input"), say(strings.Repeat("SENT", 250)), "at most 1000 bytes"),
		{"authenticator rejects, before validation", "POST /v1/sessions/SENT/input", "{", []string{"X-Reject", "1"}, nil, 401, "unauthorized", false, ""},
		missing("input to a session that is not live", unknown.post("/input"), say("hi")),
		missing("interrupt of a session that is not live", unknown.post("/interrupt"), ""),
		missing("answer to a session that is not live", unknown.post("/gates/"+uuid.NewString()), `{"action":"Deny"}`),
		missing("events of a session that is not live", unknown.get("/events"), ""),
		missing("restore of an unknown session", unknown.post("/restore"), ""),
		missing("status of an unknown session", unknown.get("/status"), ""),
		missing("journal of an unknown session", unknown.get("/journal"), ""),
		{"same key, other raw body", "POST /v1/sessions", "{ }", key, nil, 409, "idempotency_conflict", false, "another body"},
	})
}

func TestOperationErrors(t *testing.T) {
	var injected fault
	s := start(t, setup{fault: injected.get})
	live := s.create("")
	fails := func(name, request, body string, fault error) failureCase {
		return failureCase{name, request, body, nil, fault, 500, "internal", false, ""}
	}
	wrapped := func(err error) error { return fmt.Errorf("%w: %w", errSecret, err) }
	checkFailures(t, s, &injected, []failureCase{
		fails("create", "POST /v1/sessions", "", errSecret),
		fails("create with input", "POST /v1/sessions", say("hi"), errSecret),
		fails("restore", live.post("/restore"), "", errSecret),
		fails("restore, another kind of not found", live.post("/restore"), "", wrapped(journal.ErrNotFound)),
		fails("restore, loop not found", live.post("/restore"), "", wrapped(LoopNotFoundError{uuid.New()})),
		fails("restore, agent gone", live.post("/restore"), "", wrapped(registry.ErrAgentGone)),
		fails("input", live.post("/input"), say("hi"), errSecret),
		fails("interrupt", live.post("/interrupt"), "", errSecret),
		fails("answer", live.post("/gates/"+uuid.NewString()), `{"action":"Deny"}`, errSecret),
		fails("list", "GET /v1/sessions", "", errSecret),
		fails("status", live.get("/status"), "", errSecret),
		fails("journal", live.get("/journal"), "", wrapped(journal.ErrDamaged)),
		fails("events", live.get("/events"), "", errSecret),
		{"restore, typed not found", live.post("/restore"), "", nil, wrapped(SessionNotFoundError{}), 404, "session_not_found", false, ""},
		{"private record in a status", live.get("/status"), "", nil, errLeak, 500, "internal", false, "private MemoSaved"},
		{"private record in a page", live.get("/journal"), "", nil, errLeak, 500, "internal", false, "private MemoSaved"},
		{"shutting down", live.post("/input"), say("hi"), nil, wrapped(registry.ErrClosed), 500, "internal", true, ""},
		{"closed store", live.get("/status"), "", nil, wrapped(journal.ErrClosed), 500, "internal", true, ""},
		{"too many streams", live.get("/events"), "", nil, wrapped(sse.ErrTooManySubscribers), 500, "internal", true, ""},
		{"full store", live.post("/input"), say("hi"), nil, wrapped(journal.ErrFull), 507, "store_full", false, ""},
	})
}

func TestGateErrors(t *testing.T) {
	var injected fault
	s := start(t, setup{fault: injected.get})
	of, permit := s.gated("/tool")
	_, ask := s.gated("/ask")
	forced := func(kind string, cause error, status int, code string) failureCase {
		fault := registry.GateError{Kind: kind, Cause: errors.Join(errSecret, cause)}
		return failureCase{kind + " " + code, permit, `{"action":"Deny"}`, nil, fault, status, code, status == 503, ""}
	}
	checkFailures(t, s, &injected, []failureCase{
		{"unknown gate", of.post("/gates/" + uuid.NewString()), `{"action":"Deny"}`, nil, nil, 404, "gate_not_found", false, "gate: not_found"},
		{"unknown action", permit, `{"action":"SENT"}`, nil, nil, 400, "gate_action_invalid", false, "gate: action_invalid"},
		{"no body", permit, "", nil, nil, 400, "gate_action_invalid", false, "gate: action_invalid"},
		{"not a choice", ask, `{"action":"answer","values":{"answer":"SENT"}}`, nil, nil, 400, "gate_action_invalid", false, "gate: action_invalid"},
		{"other kind", ask, `{"action":"Approve"}`, nil, nil, 400, "gate_kind_mismatch", false, "gate: kind_mismatch"},
		forced(registry.GateNotReady, nil, 409, "gate_not_ready"),
		forced(registry.GateCapacity, journal.ErrBusy, 503, "gate_capacity"),
		forced(registry.GateAppendFailed, journal.ErrFailed, 500, "internal"),
		forced(registry.GateAppendFailed, journal.ErrFull, 507, "store_full"),
		forced("unheard_of", nil, 500, "internal"),
	})
	injected.set(nil)
	equal(t, "body", s.do(permit, `{"action":"Approve"}`).is(202).body, "{}")
	s.do(permit, `{"action":"Approve"}`).fails(404, "gate_not_found")
}

func TestTypedErrorsSurviveWrapping(t *testing.T) {
	id := uuid.New()
	findsItself(t, reader.SessionNotFoundError{SessionID: id}, SessionNotFoundError{SessionID: id})
	findsItself(t, LoopNotFoundError{id}, LoopNotFoundError{id})
	findsItself(t, checkPublic(&privateEntry), NonPublicEventError{"private", privateEntry.Type})
	findsItself(t, StoreReadError{"list", errSecret}, StoreReadError{"list", errSecret})
	equal(t, "unwraps", errors.Is(StoreReadError{"list", errSecret}, errSecret), true)

	_, err := parseNumber("limit", "x", 1, 1, 2)
	findsItself(t, err, InvalidParamError{"limit", "must be an integer from 1 to 2"})

	_, err = Listen("nonsense", &Handler{}, ListenOptions{})
	cause, _ := errors.AsType[*net.AddrError](err)
	findsItself(t, err, InvalidAddrError{"nonsense", cause})
}

func findsItself[E interface {
	error
	comparable
}](t *testing.T, err error, want E) {
	t.Helper()
	var found E
	equal(t, "found", errors.As(fmt.Errorf("outer: %w", err), &found), true)
	equal(t, "error", found, want)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}})
	for _, request := range []string{"GET /", "GET /v1", "POST /v1/nothing", "GET /v1/sessions/", unknownSession().get("/nothing")} {
		s.do(request, "").fails(404, "not_found")
		s.as("").do(request, "").fails(401, "unauthorized")
	}
	for request, allow := range map[string]string{
		"PUT /v1/sessions": "GET, HEAD, POST", unknownSession().get("/input"): "POST", unknownSession().get(""): "DELETE, PATCH",
	} {
		r := s.do(request, "")
		r.fails(405, "method_not_allowed")
		equal(t, "Allow", r.header.Get("Allow"), allow)
	}
}

func TestPanicIsLoggedAndEnveloped(t *testing.T) {
	s := start(t, setup{fault: func() error { panic(secretCause) }})
	r := s.do("GET /v1/sessions", "")
	r.fails(500, "internal")
	lacks(t, r.body, secretCause)
	contains(t, s.logOf(r), secretCause)
	s.do("GET /v1/capabilities", "").is(200)
}

func TestLateFailureCutsADownload(t *testing.T) {
	var injected fault
	s := start(t, setup{fault: injected.get})
	of := s.create(say(strings.Repeat("long ", 20_000)))
	injected.set(errSecret)
	resp := s.open(of.get("/export"), nil)
	defer resp.Body.Close()
	_, err := io.ReadAll(resp.Body)
	equal(t, "error", err, io.ErrUnexpectedEOF)
	contains(t, s.log.String(), secretCause)
}
