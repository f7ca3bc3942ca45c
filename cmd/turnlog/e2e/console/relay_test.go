//go:build e2e

package console

import (
	"bytes"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// consoleAgent plays a role in a relay, over REST.
type consoleAgent struct {
	t      *testing.T
	server *harness.Server
	role   string
	path   string
	token  string
}

// joinFromConsole redeems the code in the invitation that the page shows for a role.
func joinFromConsole(tab *browser.Tab, s *harness.Server, role string) *consoleAgent {
	tab.T.Helper()
	tab.Mentions(".invitation", "Invitation for "+role)
	invitation := browser.Value[string](tab, `$(".invitation").find((e) => e.textContent.startsWith(%s)).textContent`, "Invitation for "+role)
	code := regexp.MustCompile(`"code": ?"([^"]+)"`).FindStringSubmatch(invitation)
	if code == nil {
		tab.T.Fatalf("no code in the invitation: %s", invitation)
	}
	var joined struct {
		RelayID string `json:"relay_id"`
		Token   string
	}
	harness.Must(tab.T, s.Call("POST", "/relay/v1/redeem", map[string]string{"code": code[1]}, &joined))
	return &consoleAgent{tab.T, s, role, "/relay/v1/relays/" + joined.RelayID + "/", joined.Token}
}

func (a *consoleAgent) call(method, route string, body any) (reply map[string]any) {
	a.t.Helper()
	var headers []string
	if a.token != "" { // The owner has the server's own.
		headers = []string{"Authorization", "Bearer " + a.token}
	}
	harness.Must(a.t, a.server.Call(method, a.path+route, body, &reply, headers...))
	return reply
}

// quote copies fields of a reply into a new body.
func (a *consoleAgent) quote(route string, body map[string]any, keys ...string) map[string]any {
	reply, quoted := a.call("GET", route, nil), maps.Clone(body)
	for _, key := range keys {
		quoted[key] = reply[key]
	}
	return quoted
}

func (a *consoleAgent) approve() {
	a.call("POST", "reviews", a.quote("plan", map[string]any{"verdict": "approve"}, "revision_id", "content_hash"))
}

func (a *consoleAgent) declareReady() {
	handoff := "artifacts/handoff-" + a.role + ".md"
	sum := a.call("GET", handoff, nil)["sha256"]
	a.call("POST", handoff+"/receipt", map[string]any{"sha256": sum})
	a.call("POST", "readiness", a.quote("artifacts", map[string]any{"status": "READY_TO_CODE", "handoff_sha256": sum}, "revision_id", "content_hash", "manifest_sha256"))
}

const consoleContract = `{"expected_parent_id": null, "contract": {"summary": "Search for the shop",
	"tasks": [
		{"id": "api", "owner": "backend", "title": "Serve results", "files": ["server/"], "acceptance": ["Finds by name"]},
		{"id": "box", "owner": "frontend", "title": "Search box", "depends_on": ["api"], "acceptance": ["Shows results"]}],
	"interfaces": [{"id": "search", "provider": "backend", "consumer": "frontend", "spec": "GET /search?q="}]}}`

func TestConsoleFollowsARelayToReady(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	tab := browser.Open(t, s.URL)
	tab.SignIn(consoleToken)
	tab.Click("Relays")
	tab.Click("New relay")
	tab.Write("[name=title]", "Search")
	tab.Write("[name=brief]", "Plan the **search**.")
	tab.Click("Create the relay")
	tab.Shows(".people .state", "Not joined", "Not joined")
	tab.Click("Invite") // Its first invitation is as good as lost.
	tab.Mentions("dialog", "will stop working")
	tab.Click("Invite")
	tab.Shows(".invitation b", "Invitation for frontend", "Invitation for backend")

	backend, frontend := joinFromConsole(tab, s, "backend"), joinFromConsole(tab, s, "frontend")
	tab.Shows(".people .state", "Has the turn", "Joined")
	tab.Shows(".invitation")
	first := backend.call("POST", "plan", consoleContract)
	backend.call("POST", "turns", map[string]string{"request_id": "1", "body": "A first *draft*. <script>"})
	tab.Shows(".transcript .prose", "Plan the search.", "A first draft. <script>")
	frontend.call("POST", "plan/patch", map[string]any{"expected_parent_id": first["revision_id"],
		"patch": []map[string]string{{"op": "replace", "path": "/interfaces/0/spec", "value": "GET /search?q=&page="}}})
	tab.Shows(".contract del, .contract ins", "&page=")

	frontend.call("POST", "questions", map[string]any{"to": "owner", "body": "Is paging wanted?"})
	tab.Mentions(".gate", "Is paging wanted?")
	tab.Write(".gate input", "Yes.")
	tab.Enter()
	tab.Shows(".gate")
	tab.Write(".composer textarea", "Mind the accents.")
	tab.Enter()
	tab.Mentions(".gate", "Waits for backend and frontend")
	backend.call("POST", "interventions/i1/respond", map[string]string{"body": "Will do."})
	tab.Mentions(".gate", "Waits for frontend")
	tab.Click("Withdraw")
	tab.Shows(".gate")

	tab.Click("Pause")
	tab.Shows(".bar .state", "Paused")
	tab.Click("Resume")
	tab.Shows(".bar .state", "Active") // The buttons are drawn anew with each status.
	tab.Click("Pass the turn")
	tab.Shows(".people .state", "Has the turn", "Joined")

	backend.approve()
	frontend.approve()
	tab.Shows(".bar .state", "Handing off")
	tab.Click("handoff-frontend.md")
	tab.Mentions(".handoffs .prose", "Search box")
	backend.declareReady()
	frontend.declareReady()
	tab.Shows(".bar .state, .people .state", "Ready", "Ready", "Ready")

	tab.Click("Close the relay")
	tab.Click("Close")
	tab.Click("Delete the relay")
	tab.Click("Delete")
	tab.Shows(".empty h2", "No relays yet")
	if streams := tab.Asked("/events"); len(streams) > 0 {
		t.Errorf("a relay's page holds no connection, but opened %s", strings.Join(streams, ", "))
	}
}

// startRelayFromConsole creates a relay with the form's defaults.
func startRelayFromConsole(t *testing.T, url string) *browser.Tab {
	tab := browser.Open(t, url+"/#/relays/new")
	tab.Write("[name=title]", "Search")
	tab.Enter()
	return tab
}

func TestConsoleMarksLinesThatMovedBetweenRevisions(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := startRelayFromConsole(t, s.URL)
	backend, _ := joinFromConsole(tab, s, "backend"), joinFromConsole(tab, s, "frontend")
	revision := backend.call("POST", "plan", consoleContract)
	for _, spec := range []string{"Request:\nq\npage\nReply:\nhits", "Request:\nq\nReply:\nhits\npage\nq"} {
		revision = backend.call("POST", "plan/patch", map[string]any{"expected_parent_id": revision["revision_id"],
			"patch": []map[string]string{{"op": "replace", "path": "/interfaces/0/spec", "value": spec}}})
	}
	tab.Until(`$(".clause:last-child dd:last-child > *").map((e) => ({DEL: "-", INS: "+"}[e.tagName] ?? "") + e.textContent).join(" ") === %s`,
		"Request: q -page Reply: hits +page +q")
	tab.Click("Mark changes")
	tab.Shows(".contract :is(ins, del)")
}

func TestConsoleCopiesAnInvitationAndShowsWhoIsIdle(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := startRelayFromConsole(t, network.URL)
	tab.Until(`navigator.clipboard.writeText = async (text) => window.copied = text`)
	tab.Click("Copy the invitation for frontend")
	tab.Until(`window.copied === $(".invitation pre")[1].textContent`)

	joinFromConsole(tab, s, "backend")
	joinFromConsole(tab, s, "frontend")
	network.intercept("state", func(w http.ResponseWriter, r *http.Request) { // Falling idle takes minutes.
		reply, _ := s.Do("GET", r.URL.Path, nil)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body, []byte(`"idle":false`), []byte(`"idle":true`)))
	})
	tab.Shows(".people .state", "Idle, and has the turn", "Idle")
}

func TestConsoleSeatsAHostedAgent(t *testing.T) {
	model := scripted.Start(t, func(scripted.Request) *scripted.Reply {
		return &scripted.Reply{Calls: []scripted.Call{{Name: "ask_user", Arguments: `{"question": "Which database?"}`}}}
	})
	s := harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}})
	tab := browser.Open(t, s.URL+"/#/relays/new")
	tab.Write("[name=title]", "Search")
	tab.Until(`($("select")[0].focus(), true)`)
	tab.Do(chromedp.KeyEvent(kb.ArrowDown))
	tab.Click("Create the relay")
	tab.Shows(".invitation b", "Invitation for frontend")
	joinFromConsole(tab, s, "frontend")
	tab.Shows(".people .state", "Needs you", "Joined")
	tab.Click(browser.Value[string](tab, `text(".people a")`))
	tab.Mentions(".gate", "Which database?")
}
