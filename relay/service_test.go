package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

func TestBadRequestsNameTheirFault(t *testing.T) {
	f := newFixture(t)
	for body, want := range map[string]string{
		``:                                    "title is required",
		`{"title":`:                           "not valid JSON",
		`[]`:                                  "must be a JSON object",
		"{\"title\":\"\xe9\"}":                "UTF-8",
		`{"title":7}`:                         "title has the wrong type: expected a string",
		`{"title":"T","max_turns":1.5}`:       "max_turns has the wrong type: expected a whole number",
		`{"title":"T","max_turns":0}`:         "max_turns must be from 1",
		`{"title":"T","moderater":true}`:      `unknown field "moderater"`,
		`{"title":"T","roles":["a"]}`:         "two different names",
		`{"title":"T","roles":["a","A"]}`:     "two different names",
		`{"title":"T","roles":["a","../b"]}`:  "A role's name",
		`{"title":"T","roles":["a","b\n"]}`:   "A role's name",
		`{"title":"T","roles":["a","Owner"]}`: "cannot be named",
		`{"title":"T","seats":{"a":"coder"}}`: "no agent that can fill a seat",
	} {
		if got := f.owner().send("POST", "relays", body).refused(400, "INVALID_REQUEST").text("message"); !strings.Contains(got, want) {
			t.Errorf("%s gives %q", body, got)
		}
	}
	f.owner().send("POST", "relays", strings.Repeat(" ", maxBodyBytes+1)).refused(413, "PAYLOAD_TOO_LARGE")
	f.owner().send("GET", "relays?limit=-1", "").refused(400, "INVALID_REQUEST")
	f.owner().send("GET", "relays/7/state", "").refused(400, "INVALID_REQUEST")
	f.owner().send("GET", "relays/6f1e0c1e-0000-4000-8000-000000000000/state", "").refused(404, "NOT_FOUND")
	f.owner().ok("list_relays").has("relays.#", 0)
	if len(f.rooms.byID) != 0 {
		t.Errorf("%d relays are in memory", len(f.rooms.byID))
	}

	f.owner().send("POST", "relays", "\ufeff{\r\n  \"Title\": \"T\"\r\n}\r\n", "Content-Type", "application/x-www-form-urlencoded").answered(201)
	tb := f.seated()
	tb.moderator.send("POST", "relays/"+tb.a.id+"/moderator", `{"operation":"ask_agent"}`).refused(400, "INVALID_REQUEST")
	tb.owner.send("POST", "relays/"+tb.a.id+"/interventions", `{"to":"b","body":"One role"}`).answered(201)
	tb.a.ok("get_contract_blockers").lists("blockers", "must_act", []string{"b"})
}

func TestLimitsOfARelay(t *testing.T) {
	f := newFixture(t)
	tb := f.seated()
	tb.a.call("ask_question", "body", strings.Repeat("x", rules.MaxTextBytes+1)).refused(413, "PAYLOAD_TOO_LARGE")
	tb.a.call("ask_question", "body", "?", "request_id", strings.Repeat("x", rules.MaxRequestIDBytes+1)).refused(400, "INVALID_REQUEST")
	for range rules.MaxOpenRecords {
		tb.a.ok("ask_question", "body", "?")
	}
	tb.a.call("ask_question", "body", "?").refused(409, "LIMIT_REACHED")
	tb.b.ok("answer_question", "question_id", "q50", "body", "!")
	tb.a.ok("ask_question", "body", "?")
}

func TestDecisionsCannotSwellTheHandoffs(t *testing.T) {
	tb := newFixture(t).seated()
	for range rules.MaxDecisionBytes / rules.MaxTextBytes {
		tb.a.ok("propose_decision", "body", strings.Repeat("x", rules.MaxTextBytes))
	}
	tb.b.ok("accept_decision", "decision_id", "d1")
	tb.b.call("propose_decision", "body", "x").refused(409, "LIMIT_REACHED")
	tb.b.ok("reject_decision", "decision_id", "d2")
	tb.b.ok("propose_decision", "body", "x")
}

func TestEveryPostTakesARequestID(t *testing.T) {
	for _, op := range operations {
		if op.method == http.MethodPost && schemaOf(op.input).Properties["request_id"] == nil {
			t.Errorf("%s has none", op.name)
		}
	}
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.moderator.ok("get_moderator_findings", "request_id", "1")
		code := tb.owner.ok("invite", "role", "a").at("code")
		f.stranger().ok("redeem_invitation", "code", code, "request_id", "1")
		f.stranger().call("redeem_invitation", "code", code, "request_id", "1").refused(400, "INVALID_INVITATION")
	})
}

func TestACreateIsRepeatedOnce(t *testing.T) {
	f := newFixture(t)
	var creates sync.WaitGroup
	for range 4 {
		creates.Go(func() { f.owner().call("create_relay", "title", "T", "request_id", "r") })
	}
	creates.Wait()
	f.reopen()
	again := f.owner().ok("create_relay", "title", "Other", "request_id", "r").answered(200).has("duplicate", true, "stored.title", "T", "invitations.#", 0)
	f.owner().ok("list_relays").lists("relays", "relay_id", again.at("relay_id"))
}

func TestListingDeletingAndExpiring(t *testing.T) {
	onBothTransports(t, func(t *testing.T, f *fixture) {
		old, open := f.seated("title", "Old"), f.seated("title", "Open")
		old.owner.ok("close_relay")
		time.Sleep(time.Hour)
		recent := f.seated("title", "Recent")
		recent.owner.call("delete_relay").refused(409, "SESSION_NOT_ACTIVE", "status", "active")
		recent.owner.ok("close_relay")
		f.reopen()
		f.owner().ok("list_relays").lists("relays", "title", "Recent", "Old", "Open").lists("relays", "status", "closed", "closed", "active")
		f.owner().ok("list_relays", "skip", 1, "limit", 1).has("more", true).lists("relays", "title", "Old")

		if deleted, err := f.Expire(context.Background(), time.Now().Add(-time.Minute)); deleted != 1 || err != nil {
			t.Fatalf("%d expired: %v", deleted, err)
		}
		polled := make(chan reply)
		go func() { polled <- recent.a.call("get_state", "wait", 25) }()
		synctest.Wait()
		recent.owner.ok("delete_relay")
		(<-polled).refused(404, "NOT_FOUND")
		recent.a.call("get_state").refused(401, "UNAUTHORIZED")
		recent.owner.call("delete_relay").refused(404, "NOT_FOUND")
		f.reopen()
		f.owner().ok("list_relays").lists("relays", "relay_id", open.a.id)
	})
}

func TestAFullStoreTakesOnlyWhatStopsWork(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, f *fixture) {
		tb := f.seated()
		tb.a.ok("submit_turn", "request_id", "1", "body", "Stored")
		f.store.MaxBytes = 1
		f.reopen()
		f.owner().call("create_relay", "title", "T").refused(507, "STORE_FULL")
		tb.b.call("submit_turn", "request_id", "1", "body", "Refused").refused(507, "STORE_FULL")
		tb.a.ok("submit_turn", "request_id", "1", "body", "Stored").has("duplicate", true)
		tb.b.ok("get_state").has("is_my_turn", true)
		for _, tool := range []string{"pause_relay", "close_relay", "delete_relay"} {
			tb.owner.ok(tool)
		}
	})
}

func TestAReadOnlyStoreIsRead(t *testing.T) {
	f := newFixture(t)
	tb := f.seated()
	tb.freeze()
	before := tb.a.everything()
	f.store.ReadOnly = true
	f.reopen()
	tb.a.call("ask_question", "body", "?").refused(403, "FORBIDDEN")
	f.owner().call("create_relay", "title", "T").refused(403, "FORBIDDEN")
	if !sameJSON(before, tb.a.everything()) {
		t.Error("the relay reads differently")
	}
}

func TestTheEventStream(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewServer(f)
	defer server.Close()
	tb := f.seated()
	follow := func(p party, query string, headers ...string) io.ReadCloser {
		r, err := http.NewRequest("GET", server.URL+Prefix+"relays/"+p.id+"/events"+query, nil)
		f.must(err)
		r.Header = p.request("GET", "", "", headers...).Header
		resp, err := server.Client().Do(r)
		f.must(err)
		return resp.Body
	}
	idsUntil := func(body io.Reader, end string) (ids []any) {
		for lines := bufio.NewScanner(body); lines.Scan() && !strings.Contains(lines.Text(), end); {
			var id int
			if _, err := fmt.Sscanf(lines.Text(), "id: %d", &id); err == nil {
				ids = append(ids, id)
			}
		}
		return ids
	}
	stored := tb.a.ok("get_messages").each("messages", "seq")
	all, resumed := follow(tb.owner, "?from_journal_seq=0"), follow(tb.a, "?from_journal_seq=0", "Last-Event-ID", fmt.Sprint(stored[2]))
	defer all.Close()
	defer resumed.Close()
	if got := idsUntil(all, "caught-up"); !sameJSON(got, stored) {
		t.Errorf("the replay has %v, not %v", got, stored)
	}
	if got := idsUntil(resumed, "caught-up"); !sameJSON(got, stored[3:]) {
		t.Errorf("the resumed stream has %v, not %v", got, stored[3:])
	}

	live := follow(tb.b, "")
	defer live.Close()
	turn := tb.a.ok("submit_turn", "request_id", "1", "body", "a\n\nid: 999\nend")
	if got := idsUntil(live, "TurnTaken"); !sameJSON(got, []any{turn.at("seq")}) {
		t.Errorf("the live stream has %v", got)
	}
	f.join(tb.owner.ok("invite", "role", "b").text("code"))
	_, _ = io.Copy(io.Discard, live) // It ends, as its token is replaced.
	tb.a.send("GET", "relays/"+tb.a.id+"/events?from_journal_seq=999", "").refused(400, "INVALID_REQUEST")
	tb.a.send("GET", "relays/"+tb.a.id+"/events", "", "Last-Event-ID", "x").refused(400, "INVALID_REQUEST")
}

func TestTheMCPEndpoint(t *testing.T) {
	f := newFixture(t)
	tb := f.seated()
	names := func(p party) []any { return p.rpc("tools/list", nil).each("result.tools", "name") }
	if tools := names(tb.a); !slices.Contains(tools, "submit_turn") || slices.Contains(tools, "ask_agent") || slices.Contains(tools, "close_relay") {
		t.Errorf("an agent has %v", tools)
	}
	if tools := names(tb.moderator); slices.Contains(tools, "submit_turn") || !slices.Contains(tools, "get_moderator_findings") {
		t.Errorf("the moderator has %v", tools)
	}
	hello := object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}}
	if started := tb.a.rpc("initialize", hello).has("result.protocolVersion", "2025-06-18"); started.header.Get("Mcp-Session-Id") != "" {
		t.Error("it has sessions")
	}
	tb.a.rpc("tools/call", object{"name": "no_such_tool"}).has("error.code", -32602)
	f.stranger().rpc("initialize", hello).has("id", 7, "error.code", -32001, "error.data.error", "UNAUTHORIZED")

	for _, c := range []struct {
		method, body string
		status       int
	}{
		{"GET", "", 405},
		{"DELETE", "", 405},
		{"POST", "", 400},
		{"POST", "{", 400},
		{"POST", "{}", 400},
		{"POST", `[{"jsonrpc":"2.0","id":1,"method":"ping"}]`, 400},
		{"POST", strings.Repeat(" ", maxBodyBytes+1), 413},
	} {
		if r := tb.a.send(c.method, "mcp", c.body).has("jsonrpc", "2.0", "error.code", -32600); r.status != c.status {
			t.Errorf("%s %.40q gives %d", c.method, c.body, r.status)
		}
	}
}

func TestAJournalWithoutTheFoldIsRefused(t *testing.T) {
	j, err := journal.Open(t.TempDir(), journal.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	if _, err := Open(j, nil, Options{}); err == nil || !strings.Contains(err.Error(), "relay.Fold") {
		t.Errorf("Open gave %v", err)
	}
	var log strings.Builder
	if New(j, nil, Options{Log: zerolog.New(&log)}).Close(); !strings.Contains(log.String(), "relay.Fold") {
		t.Errorf("New logged %q", &log)
	}
}
