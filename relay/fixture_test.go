package relay

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/relay/internal/rules"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "5"), flag.Set("rapid.checks", "20") // The command line overrides them.
	goleak.VerifyTestMain(m)
}

const (
	ownerToken  = "owner-secret"
	writerToken = "writer-secret"
	readerToken = "reader-secret"
)

// tester is what both testing.T and rapid.T have.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a service on a real store.
type fixture struct {
	t       tester
	dir     string
	opts    Options
	store   journal.Options
	overMCP bool

	journal *journal.Journal
	hub     *sse.Hub
	*Service
}

func newFixture(t *testing.T) *fixture {
	f := openFixture(t, t.TempDir())
	t.Cleanup(f.finish)
	return f
}

func openFixture(t tester, dir string) *fixture {
	f := &fixture{t: t, dir: dir}
	f.store.Folds = map[journal.Kind]journal.Fold{event.RelayStream: Fold, event.SessionStream: reader.Fold}
	f.opts.Owner = func(r *http.Request) (Grant, bool) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		return Grant{Write: token != readerToken, Delete: token == ownerToken}, token == ownerToken || token == writerToken || token == readerToken
	}
	f.open()
	return f
}

// onBothTransports runs a test over REST and over MCP, on a fake clock.
func onBothTransports(t *testing.T, test func(*testing.T, *fixture)) {
	for _, transport := range []string{"REST", "MCP"} {
		t.Run(transport, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.overMCP = transport == "MCP"
				test(t, f)
			})
		})
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) open() {
	j, err := journal.Open(f.dir, f.store)
	f.must(err)
	f.journal, f.hub = j, sse.NewHub(j, sse.Options{})
	f.Service, err = Open(j, f.hub, f.opts)
	f.must(err)
}

func (f *fixture) shut() {
	f.Close()
	f.hub.Close()
	f.must(f.journal.Close())
}

func (f *fixture) reopen() {
	f.shut()
	f.open()
}

func (f *fixture) finish() {
	f.shut()
	f.must(journal.Verify(f.dir, journal.Options{Folds: f.store.Folds}))
}

// party makes calls with one set of credentials.
type party struct {
	*fixture
	token, id, address string
}

func (f *fixture) stranger() party { return party{fixture: f} }
func (f *fixture) owner() party    { return party{fixture: f, token: ownerToken} }

func (p party) withToken(token string) party {
	p.token = token
	return p
}

// table is a relay that everyone has joined.
type table struct{ owner, a, b, moderator party }

func (f *fixture) seated(settings ...any) table {
	f.t.Helper()
	owner := f.owner()
	created := owner.ok("create_relay", append([]any{"title", "Todo app", "brief", "Plan it.", "moderator", true}, settings...)...)
	owner.id = created.text("relay_id")
	join := func(i int) party { return f.join(created.text(fmt.Sprintf("invitations.%d.code", i))) }
	return table{owner, join(0), join(1), join(2)}
}

func (f *fixture) join(code string) party {
	f.t.Helper()
	joined := f.stranger().ok("redeem_invitation", "code", code)
	return party{fixture: f, token: joined.text("token"), id: joined.text("relay_id")}
}

func contract(summary string) object {
	return object{
		"summary": summary,
		"tasks": []object{
			{"id": "api", "owner": "a", "title": "Serve todos", "files": []string{"server/"}, "acceptance": []string{"GET /todos answers"}},
			{"id": "page", "owner": "b", "title": "Show todos", "files": []string{"web/app.js"}, "depends_on": []string{"api"}, "acceptance": []string{"They show"}},
		},
		"interfaces": []object{{"id": "todos", "provider": "a", "consumer": "b", "spec": "GET /todos gives a list."}},
	}
}

func (p party) review(plan reply, verdict string) reply {
	p.t.Helper()
	return p.call("submit_review", "revision_id", plan.at("revision_id"), "content_hash", plan.at("content_hash"), "verdict", verdict)
}

// freeze takes a relay to handoff, and returns its manifest.
func (tb table) freeze() reply {
	tb.a.t.Helper()
	plan := tb.a.ok("submit_plan", "contract", contract("Todos"), "expected_parent_id", tb.a.ok("get_plan").at("revision_id"))
	tb.a.review(plan, "approve").has("status", "active")
	tb.b.review(plan, "approve").has("status", "handoff")
	return tb.a.ok("get_artifacts")
}

// finish takes a relay to ready.
func (tb table) finish() {
	tb.a.t.Helper()
	manifest := tb.freeze()
	tb.a.ok("declare_ready", readiness(manifest, tb.a.receive("a"))...)
	tb.b.ok("declare_ready", readiness(manifest, tb.b.receive("b"))...).has("status", "ready")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (p party) receive(role string) reply {
	p.t.Helper()
	handoff := p.ok("get_artifact", "name", "handoff-"+role+".md")
	p.ok("confirm_receipt", "name", handoff.at("name"), "sha256", handoff.at("sha256"))
	return handoff
}

func readiness(manifest, handoff reply, changes ...any) []any {
	return append([]any{
		"status", "READY_TO_CODE", "revision_id", manifest.at("revision_id"), "content_hash", manifest.at("content_hash"),
		"manifest_sha256", manifest.at("manifest_sha256"), "handoff_sha256", handoff.at("sha256"),
	}, changes...)
}

func pairs(fields []any) object {
	args := object{}
	for i := 0; i < len(fields); i += 2 {
		args[fields[i].(string)] = fields[i+1]
	}
	return args
}

func (p party) ok(tool string, fields ...any) reply {
	p.t.Helper()
	return p.call(tool, fields...).has("ok", true)
}

// call runs an operation on the fixture's transport. Its fields come in pairs.
func (p party) call(tool string, fields ...any) reply {
	p.t.Helper()
	op := operationNamed(rules.Op(tool))
	if p.overMCP {
		return p.callTool(op, pairs(fields))
	}
	return p.callRoute(op, pairs(fields))
}

func (p party) callRoute(op *operation, args object) reply {
	p.t.Helper()
	path, query := strings.Replace(op.path, "{relay_id}", p.id, 1), url.Values{}
	for _, name := range op.pathFields() {
		path = strings.Replace(path, "{"+name+"}", url.PathEscape(fmt.Sprint(args[name])), 1)
		delete(args, name)
	}
	if op.dispatch != "" {
		args["operation"] = op.dispatch
	}
	body, err := json.Marshal(args)
	p.must(err)
	if op.method != http.MethodPost {
		for name, value := range args {
			query.Set(name, fmt.Sprint(value))
		}
		body = nil
	}
	r := p.send(op.method, path+"?"+query.Encode(), string(body))
	p.must(conforms(op, body, r))
	return r
}

// callTool gives a tool's result, or the data of the endpoint's error, in the shape of REST's reply.
func (p party) callTool(op *operation, args object) reply {
	p.t.Helper()
	if op.isInRelay() && strings.HasSuffix(p.token, "-secret") {
		args["relay_id"] = p.id
	}
	r := p.rpc("tools/call", object{"name": op.name, "arguments": args})
	r.has("id", 7)
	if r.status != http.StatusOK {
		r.rpcCode, r.body = r.at("error.code"), r.at("error.data").(object)
		return r
	}
	r.isError = r.at("result.isError") == true
	text := r.text("result.content.0.text")
	r.body = nil
	p.must(json.Unmarshal([]byte(text), &r.body))
	return r
}

func (p party) rpc(method string, params object) reply {
	p.t.Helper()
	body, err := json.Marshal(object{"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
	p.must(err)
	return p.send(http.MethodPost, "mcp", string(body))
}

func (p party) request(method, path, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, "http://127.0.0.1:8080"+Prefix+path, strings.NewReader(body))
	if p.token != "" {
		r.Header.Set("Authorization", "Bearer "+p.token)
	}
	if p.address != "" {
		r.RemoteAddr = p.address
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func (p party) send(method, path, body string, headers ...string) reply {
	p.t.Helper()
	w := httptest.NewRecorder()
	p.ServeHTTP(w, p.request(method, path, body, headers...))
	r := reply{t: p.t, status: w.Code, header: w.Header(), overMCP: path == "mcp"}
	if err := json.Unmarshal(w.Body.Bytes(), &r.body); err != nil {
		p.t.Fatalf("%s %s gave %d %q: %v", method, path, w.Code, w.Body, err)
	}
	return r
}

// reply is an answer on either transport.
type reply struct {
	t      tester
	status int
	header http.Header
	body   object

	overMCP, isError bool
	rpcCode          any
}

// at follows a path such as "actions.0.tool". "#" is a list's length.
func (r reply) at(path string) any {
	var value any = r.body
	for step := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case object:
			value = v[step]
		case []any:
			if i, err := strconv.Atoi(step); err != nil {
				value = len(v)
			} else if value = nil; i < len(v) {
				value = v[i]
			}
		default:
			return nil
		}
	}
	return value
}

func (r reply) text(path string) string {
	r.t.Helper()
	text, ok := r.at(path).(string)
	if !ok {
		r.t.Fatalf("%s is no string in %v", path, r.body)
	}
	return text
}

// each collects one field of a list's objects.
func (r reply) each(list, field string) []any {
	values := []any{}
	for _, item := range r.at(list).([]any) {
		values = append(values, item.(object)[field])
	}
	return values
}

func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func (r reply) has(fields ...any) reply {
	r.t.Helper()
	for path, want := range pairs(fields) {
		if got := r.at(path); !sameJSON(got, want) {
			r.t.Fatalf("%s is %v, not %v, in %v", path, got, want, r.body)
		}
	}
	return r
}

func (r reply) lists(list, field string, want ...any) reply {
	r.t.Helper()
	if got := r.each(list, field); !sameJSON(got, append([]any{}, want...)) {
		r.t.Fatalf("the %s of %s are %v, not %v", field, list, got, want)
	}
	return r
}

// answered checks REST's status.
func (r reply) answered(status int) reply {
	r.t.Helper()
	if !r.overMCP && r.status != status {
		r.t.Fatalf("the status is %d, not %d: %v", r.status, status, r.body)
	}
	return r
}

// refused checks a failure in the form that its transport gives it.
func (r reply) refused(status int, code string, fields ...any) reply {
	r.t.Helper()
	r.has("error", code).has(fields...).text("message")
	type form struct {
		status             int
		isError            bool
		ok, rpcCode, asked any
	}
	got := form{r.status, r.isError, r.at("ok"), r.rpcCode, r.header.Get("WWW-Authenticate")}
	want := form{status: status, asked: map[bool]string{true: "Bearer"}[status == http.StatusUnauthorized]}
	switch {
	case !r.overMCP:
		want.ok = false
	case status == http.StatusUnauthorized || strings.HasPrefix(code, "MODERATOR_"):
		want.rpcCode = -32001.0
	case status == http.StatusTooManyRequests:
		want.rpcCode = -32029.0
	default:
		want.status, want.isError = http.StatusOK, true
	}
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s came as %+v, not %+v", code, got, want)
	}
	return r
}

// everything is all that a party can read.
func (p party) everything() object {
	p.t.Helper()
	seen := object{}
	for _, tool := range []string{"get_relay", "get_state", "get_plan", "list_findings", "get_contract_blockers", "list_open_records", "get_artifacts"} {
		seen[tool] = maps.Clone(p.call(tool).body)
	}
	seen["get_messages"] = p.call("get_messages", "limit", 1000).body
	return seen
}
