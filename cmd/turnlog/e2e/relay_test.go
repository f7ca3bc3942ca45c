//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

var relayContract = json.RawMessage(`{"summary": "Todos", "tasks": [
	{"id": "api", "owner": "a", "title": "Serve todos", "files": ["server/"], "acceptance": ["GET /todos answers"]},
	{"id": "page", "owner": "b", "title": "Show todos", "files": ["web/"], "acceptance": ["Each todo is listed"]}]}`)

// relayReply has the fields of the relay's replies that these tests read.
type relayReply struct {
	Status, Reason, Instruction  string
	Token, Name, Content, SHA256 string
	Duplicate                    bool
	Cursor                       uint64
	RelayID                      string `json:"relay_id"`
	Invitations                  []struct{ Code string }
	Actions                      []relayAction
	Messages                     []struct{ Type, By, Body string }
	Participants                 []struct {
		Ready     bool
		SessionID string `json:"session_id"`
	}
}

type relayAction struct {
	Tool, Path string
	Arguments  map[string]any
	Needs      []string
}

// completed is the action's arguments from an agent that agrees to everything.
func (a relayAction) completed(sha256 string) map[string]any {
	args, choices := maps.Clone(a.Arguments), map[string]any{"body": "Agreed.", "verdict": "approve", "contract": relayContract, "sha256": sha256}
	for _, name := range a.Needs {
		args[name] = choices[name]
	}
	return args
}

// relayParty is the owner, or a role with its token, on REST.
type relayParty struct {
	t         *testing.T
	server    *harness.Server
	id, token string
}

func createRelay(t *testing.T, s *harness.Server, body string) (owner relayParty, created relayReply) {
	t.Helper()
	harness.Must(t, s.Call("POST", "/relay/v1/relays", body, &created))
	return relayParty{t: t, server: s, id: created.RelayID}, created
}

func (p relayParty) join(code string) relayParty {
	p.t.Helper()
	var joined relayReply
	harness.Must(p.t, p.server.Call("POST", "/relay/v1/redeem", map[string]string{"code": code}, &joined))
	p.token = joined.Token
	return p
}

func (p relayParty) path(route string) string { return "/relay/v1/relays/" + p.id + "/" + route }

func (p relayParty) call(method, route string, body any) (reply relayReply) {
	p.t.Helper()
	var headers []string
	if p.token != "" {
		headers = []string{"Authorization", "Bearer " + p.token}
	}
	harness.Must(p.t, p.server.Call(method, p.path(strings.TrimPrefix(route, p.path(""))), body, &reply, headers...))
	return reply
}

func (p relayParty) await(what string, done func(relayReply) bool) (state relayReply) {
	p.t.Helper()
	harness.Eventually(p.t, what, func() bool {
		state = p.call("GET", "state", nil)
		return done(state)
	})
	return state
}

func (p relayParty) awaitStatus(statuses ...string) relayReply {
	p.t.Helper()
	return p.await(fmt.Sprint("the status ", statuses), func(state relayReply) bool { return slices.Contains(statuses, state.Status) })
}

// do waits until the party's first action is a tool, and does it.
func (p relayParty) do(tool string) {
	p.t.Helper()
	action := p.await("a call of "+tool, func(s relayReply) bool { return len(s.Actions) > 0 && s.Actions[0].Tool == tool }).Actions[0]
	var artifact relayReply
	if path, isReceipt := strings.CutSuffix(action.Path, "/receipt"); isReceipt {
		artifact = p.call("GET", path, nil)
	}
	p.call("POST", action.Path, action.completed(artifact.SHA256))
}

// count is how many messages of a type a role has sent.
func (p relayParty) count(by, messageType string) (n int) {
	p.t.Helper()
	for _, m := range p.call("GET", "messages?limit=1000", nil).Messages {
		if m.By == by && m.Type == messageType {
			n++
		}
	}
	return n
}

func TestRelayBetweenRESTAndTheTypeScriptClientThroughKills(t *testing.T) {
	harness.Tool(t, "@modelcontextprotocol/sdk")
	s := harness.Start(t, harness.Options{Token: "the-owners-token"})
	owner, created := createRelay(t, s, `{"title":"Todos"}`)
	a, b := owner.join(created.Invitations[0].Code), owner.join(created.Invitations[1].Code)

	node := harness.Command(harness.Program(t, "node"), harness.Path(t, "cmd/turnlog/e2e/tools/relay-agent.mjs"), s.URL+"/relay/v1/mcp", b.token)
	node.Env = []string{"HOME=" + t.TempDir()}
	finished := make(chan harness.Result, 1)
	go func() {
		result, err := harness.Output(node)
		result.Stderr += fmt.Sprint(err)
		finished <- result
	}()

	a.do("submit_plan")
	turn := map[string]string{"request_id": "first", "body": "Here is a draft."}
	a.call("POST", "turns", turn)
	harness.Eventually(t, "the other role's turn", func() bool { return owner.count("b", "TurnTaken") == 1 })

	harness.Must(t, s.Restart()) // The client is in a long poll.
	if !a.call("POST", "turns", turn).Duplicate {
		t.Error("the turn was stored again")
	}
	owner.call("POST", "interventions", `{"body":"Keep it small."}`)
	a.do("respond_to_intervention")
	a.do("submit_review")
	a.do("confirm_receipt")
	harness.Must(t, s.Restart())
	a.do("declare_ready")
	owner.awaitStatus("ready")

	result := <-finished
	if want := owner.call("GET", "artifacts/handoff-b.md", nil).Content; result.Code != 0 || result.Stdout != want || !strings.Contains(result.Stderr, "outage") {
		t.Errorf("the client ended with %+v", result)
	}
	for _, messageType := range []string{"TurnTaken", "InterventionAnswered", "ReceiptConfirmed", "ReadinessDeclared"} {
		if fromA, fromB := owner.count("a", messageType), owner.count("b", messageType); fromA != 1 || fromB != 1 {
			t.Errorf("the roles have %d and %d of %s", fromA, fromB, messageType)
		}
	}
	if log := s.Log(); strings.Contains(log, a.token) || strings.Contains(log, "Keep it small") {
		t.Error("the log has a token or a participant's text")
	}
}

func TestRelayPassesMCPConformance(t *testing.T) {
	suite, node := harness.Tool(t, ".bin/conformance"), harness.Program(t, "node")
	if harness.Finish(t, harness.Command(node, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)")).Code != 0 {
		harness.Missing(t, "the conformance suite needs Node 22")
	}
	s := harness.Start(t, harness.Options{})
	owner, created := createRelay(t, s, `{"title":"Conformance"}`)
	token := owner.join(created.Invitations[0].Code).token

	// The suite cannot send a token, so a proxy adds it and changes nothing else.
	target, err := url.Parse(s.URL)
	harness.Must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: s.Client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
	defer proxy.Close()

	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		t.Run(scenario, func(t *testing.T) {
			cmd := harness.Command(node, suite, "server", "--url", proxy.URL+"/relay/v1/mcp", "--scenario", scenario)
			cmd.Dir, cmd.Env = t.TempDir(), []string{"HOME=" + t.TempDir()}
			if result := harness.Finish(t, cmd); result.Code != 0 || !strings.Contains(result.Stdout, " 0 failed") || strings.Contains(result.Stdout, "Passed: 0/") {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestRelayTakesNamedTokensByTheirScope(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "the-owners-token"})
	owner, created := createRelay(t, s, `{"title":"Scopes"}`)
	var session struct {
		ID string `json:"session_id"`
	}
	harness.Must(t, s.Call("POST", "/v1/sessions", "{}", &session))
	tokens := map[string]string{"agent": owner.join(created.Invitations[0].Code).token}
	for name, rest := range map[string]string{"read": `"read"`, "write": `"write"`, "session": `"write","session_id":"` + session.ID + `"`} {
		var minted relayReply
		harness.Must(t, s.Call("POST", "/v1/tokens", `{"name":"`+name+`","scope":`+rest+`}`, &minted))
		tokens[name] = minted.Token
	}

	for _, c := range []struct {
		token, method, path string
		status              int
	}{
		{"session", "GET", owner.path("state"), 401},
		{"read", "GET", owner.path("state"), 200},
		{"read", "POST", owner.path("pause"), 403},
		{"write", "POST", owner.path("close"), 200},
		{"write", "DELETE", "/relay/v1/relays/" + owner.id, 403},
		{"agent", "GET", "/v1/sessions", 401},
	} {
		reply, err := s.Do(c.method, c.path, nil, "Authorization", "Bearer "+tokens[c.token])
		if err != nil || reply.Status != c.status {
			t.Errorf("%+v gives %d %s, %v", c, reply.Status, reply.Body, err)
		}
	}

	stream, err := s.Open(t.Context(), "GET", owner.path("events"), nil, "Authorization", "Bearer "+tokens["read"])
	harness.Must(t, err)
	defer stream.Body.Close()
	harness.Must(t, s.Call("DELETE", "/v1/tokens/read", nil, nil))
	if _, _ = io.Copy(io.Discard, stream.Body); stream.StatusCode != http.StatusOK { // The copy ends because the token is revoked.
		t.Errorf("the stream gave %d", stream.StatusCode)
	}
}

func TestRelayRetentionAndReadOnly(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--retention", "1s"}})
	kept, _ := createRelay(t, s, `{"title":"Open"}`)
	closed, _ := createRelay(t, s, `{"title":"Closed"}`)
	closed.call("POST", "close", nil)
	harness.Eventually(t, "the closed relay to go", func() bool {
		reply, err := s.Do("GET", closed.path("state"), nil)
		return err == nil && reply.Status == http.StatusNotFound
	})

	s.Args = []string{"--read-only"}
	harness.Must(t, s.Stop())
	harness.Must(t, s.Restart())
	kept.awaitStatus("setup")
	if reply, err := s.Do("POST", kept.path("close"), nil); err != nil || reply.Status != http.StatusForbidden {
		t.Errorf("closing gives %d %s, %v", reply.Status, reply.Body, err)
	}
}

func TestRelayManualWorksAsTyped(t *testing.T) {
	harness.Program(t, "curl")
	harness.Program(t, "jq")
	manual, err := os.ReadFile(harness.Path(t, "docs/relay.md"))
	harness.Must(t, err)
	_, script, _ := strings.Cut(string(manual), "```sh\n")
	script, rest, _ := strings.Cut(script, "```")
	_, overMCP, _ := strings.Cut(rest, "\n$ curl")
	overMCP, _, _ = strings.Cut(overMCP, "\n")
	binary, err := harness.Binary()
	harness.Must(t, err)

	s := harness.Start(t, harness.Options{})
	cmd := harness.Command(harness.Program(t, "bash"), "-e", "-o", "pipefail", "-c", `turnlog() { "$0" "$@"; }`+"\n"+script+"curl"+overMCP, binary)
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Env, "TURNLOG_URL="+s.URL)
	cliHas(t, cliExits(t, harness.Finish(t, cmd), 0, ""), `"status":"ready"`, "plan/handoff-web.md", "the relay is done")
}
