//go:build e2e

package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"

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
	tab.click("Answer")
	tab.shows(".gate")
	tab.write(".composer textarea", "Mind the accents.")
	tab.click("Intervene")
	tab.mentions(".gate", "Waits for backend and frontend")
	backend.call("POST", "interventions/i1/respond", map[string]string{"body": "Will do."})
	tab.mentions(".gate", "Waits for frontend")
	tab.click("Withdraw")
	tab.shows(".gate")

	tab.click("Pause")
	tab.shows(".bar .state", "Paused")
	tab.click("Resume")
	tab.click("Pass the turn")
	tab.shows(".people .state", "Has the turn", "Joined")

	backend.approve()
	frontend.approve()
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
