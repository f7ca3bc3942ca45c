//go:build e2e

package e2e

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
func joinFromConsole(tab *browserTab, s *harness.Server, role string) *consoleAgent {
	tab.t.Helper()
	tab.mentions(".invitation", "Invitation for "+role)
	invitation := browserValue[string](tab, `$(".invitation").find((e) => e.textContent.startsWith(%s)).textContent`, "Invitation for "+role)
	code := regexp.MustCompile(`"code": ?"([^"]+)"`).FindStringSubmatch(invitation)
	if code == nil {
		tab.t.Fatalf("no code in the invitation: %s", invitation)
	}
	var joined struct {
		RelayID string `json:"relay_id"`
		Token   string
	}
	harness.Must(tab.t, s.Call("POST", "/relay/v1/redeem", map[string]string{"code": code[1]}, &joined))
	return &consoleAgent{tab.t, s, role, "/relay/v1/relays/" + joined.RelayID + "/", joined.Token}
}

func (a *consoleAgent) call(method, route string, body any) (reply map[string]any) {
	a.t.Helper()
	harness.Must(a.t, a.server.Call(method, a.path+route, body, &reply, "Authorization", "Bearer "+a.token))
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
	tab := openBrowser(t, s.URL)
	tab.signIn(consoleToken)
	tab.click("Relays")
	tab.click("New relay")
	tab.write("[name=title]", "Search")
	tab.write("[name=brief]", "Plan the **search**.")
	tab.click("Create the relay")
	tab.shows(".people .state", "Not joined", "Not joined")
	tab.click("Invite") // Its first invitation is as good as lost.
	tab.shows(".invitation b", "Invitation for frontend", "Invitation for backend")

	backend, frontend := joinFromConsole(tab, s, "backend"), joinFromConsole(tab, s, "frontend")
	tab.shows(".people .state", "Has the turn", "Joined")
	tab.shows(".invitation")
	first := backend.call("POST", "plan", consoleContract)
	backend.call("POST", "turns", map[string]string{"request_id": "1", "body": "A first *draft*. <script>"})
	tab.shows(".transcript .prose", "Plan the search.", "A first draft. <script>")
	frontend.call("POST", "plan/patch", map[string]any{"expected_parent_id": first["revision_id"],
		"patch": []map[string]string{{"op": "replace", "path": "/interfaces/0/spec", "value": "GET /search?q=&page="}}})
	tab.shows(".contract del, .contract ins", "GET /search?q=", "GET /search?q=&page=")

	frontend.call("POST", "questions", map[string]any{"to": "owner", "body": "Is paging wanted?"})
	tab.mentions(".gate", "Is paging wanted?")
	tab.write(".gate input", "Yes.")
	tab.enter()
	tab.shows(".gate")
	tab.write(".composer textarea", "Mind the accents.")
	tab.enter()
	tab.mentions(".gate", "Waits for backend and frontend")
	backend.call("POST", "interventions/i1/respond", map[string]string{"body": "Will do."})
	tab.mentions(".gate", "Waits for frontend")
	tab.click("Withdraw")
	tab.shows(".gate")

	tab.click("Pause")
	tab.shows(".bar .state", "Paused")
	tab.click("Resume")
	tab.shows(".bar .state", "Active") // The buttons are drawn anew with each status.
	tab.click("Pass the turn")
	tab.shows(".people .state", "Has the turn", "Joined")

	backend.approve()
	frontend.approve()
	tab.shows(".bar .state", "Handing off")
	tab.click("handoff-frontend.md")
	tab.mentions(".handoffs .prose", "Search box")
	backend.declareReady()
	frontend.declareReady()
	tab.shows(".bar .state, .people .state", "Ready", "Ready", "Ready")

	tab.click("Close the relay")
	tab.click("Close")
	tab.click("Delete the relay")
	tab.click("Delete")
	tab.shows(".empty h2", "No relays yet")
	if streams := tab.asked("/events"); len(streams) > 0 {
		t.Errorf("a relay's page holds no connection, but opened %s", strings.Join(streams, ", "))
	}
}

// startRelayFromConsole creates a relay with the form's defaults.
func startRelayFromConsole(t *testing.T, url string) *browserTab {
	tab := openBrowser(t, url+"/#/relays/new")
	tab.write("[name=title]", "Search")
	tab.enter()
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
	tab.until(`$(".clause:last-child dd:last-child > *").map((e) => ({DEL: "-", INS: "+"}[e.tagName] ?? "") + e.textContent).join(" ") === %s`,
		"Request: q -page Reply: hits +page +q")
	tab.click("Mark changes")
	tab.shows(".contract :is(ins, del)")
}

func TestConsoleCopiesAnInvitationAndShowsWhoIsIdle(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	network := startConsoleNetwork(t, s)
	tab := startRelayFromConsole(t, network.URL)
	tab.until(`navigator.clipboard.writeText = async (text) => window.copied = text`)
	tab.click("Copy the invitation for frontend")
	tab.until(`window.copied === $(".invitation pre")[1].textContent`)

	joinFromConsole(tab, s, "backend")
	joinFromConsole(tab, s, "frontend")
	network.intercept("state", func(w http.ResponseWriter, r *http.Request) { // Falling idle takes minutes.
		reply, _ := s.Do("GET", r.URL.Path, nil)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body, []byte(`"idle":false`), []byte(`"idle":true`)))
	})
	tab.shows(".people .state", "Idle, and has the turn", "Idle")
}

func TestConsoleSeatsAHostedAgent(t *testing.T) {
	model := startModel(t, func(modelRequest) *modelReply {
		return &modelReply{Calls: []modelCall{{"ask_user", `{"question": "Which database?"}`}}}
	})
	s := harness.Start(t, harness.Options{Args: []string{"--model-url", model.URL + "/v1", "--model", "scripted"}})
	tab := openBrowser(t, s.URL+"/#/relays/new")
	tab.write("[name=title]", "Search")
	tab.until(`($("select")[0].focus(), true)`)
	tab.do(chromedp.KeyEvent(kb.ArrowDown))
	tab.click("Create the relay")
	tab.shows(".invitation b", "Invitation for frontend")
	joinFromConsole(tab, s, "frontend")
	tab.shows(".people .state", "Needs you", "Joined")
	tab.click(browserValue[string](tab, `text(".people a")`))
	tab.mentions(".gate", "Which database?")
}
