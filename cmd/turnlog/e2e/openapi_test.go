//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// TestOpenAPIRoutesAreWired asks the binary for each route that it describes. A wrong
// method tells a route that exists, by its 405 and Allow, from one that does not.
func TestOpenAPIRoutesAreWired(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "the-owners-secret"})
	var doc struct{ Paths map[string]map[string]any }
	harness.Must(t, s.Call(http.MethodGet, "/openapi.json", nil, &doc))
	if doc.Paths["/v1/sessions"] == nil || doc.Paths["/relay/v1/relays"] == nil {
		t.Fatal("the document lacks the sessions or the relay")
	}
	wildcard := regexp.MustCompile(`\{\w+\}`)
	for path, methods := range doc.Paths {
		reply, err := s.Do(http.MethodTrace, wildcard.ReplaceAllString(path, "00000000-0000-4000-8000-000000000000"), nil)
		harness.Must(t, err)
		for method := range methods {
			if allow := reply.Header.Get("Allow"); !strings.Contains(allow, strings.ToUpper(method)) {
				t.Errorf("%s %s is described, but the server says %d with Allow: %s", method, path, reply.Status, allow)
			}
		}
	}
}

// schemathesisConfig aims the routes at a session, a gate and a relay that exist, but for those that would end them.
// It takes the owner's token, a participant's, and those three ids.
const schemathesisConfig = `
seed = 1
max-redirects = 0
request-timeout = 60
suppress-health-check = ["too_slow"]
headers = { Authorization = "Bearer %[1]s" }
parameters = { Turnlog-Owner = "alice" } # whose session it is; the schema does not spell out percent-encoded UTF-8
generation = { max-examples = 5, database = "none" }
phases = { examples.enabled = false, stateful.enabled = false }

# A stream never ends, and schemathesis cannot write an export or a file.
[[operations]]
include-path-regex = '/(events|changes|import|files)$'
enabled = false

[[operations]]
include-path-regex = '^/v1/sessions/[{]sid[}]/gates/'
parameters = { sid = "%[3]s", gid = "%[4]s" }
checks.positive_data_acceptance.enabled = false # An action may be for the other kind of gate.

[[operations]]
include-name-regex = '^PATCH /v1/sessions/|/(rewind|fork)$'
parameters = { sid = "%[3]s" }
checks.positive_data_acceptance.enabled = false # No schema can say which settings an agent takes, or count bytes.

[[operations]]
include-path-regex = '^/v1/sessions/[{]sid[}]/input$'
parameters = { sid = "%[3]s" }
checks.positive_data_acceptance.enabled = false # No schema can say which files a session has.

[[operations]]
include-path-regex = '^/v1/sessions/[{]sid[}]/'
parameters = { sid = "%[3]s" }

[[operations]]
include-path-regex = '^/v1/(overview|gates)$'
checks.positive_data_acceptance.enabled = false # A cursor is opaque.

[[operations]]
include-name = "POST /v1/sessions"
checks.positive_data_acceptance.enabled = false # No schema can say which agents there are.

[[operations]]
include-name-regex = '^POST /v1/(chat|ag-ui)/[{]agent[}]$'
checks.positive_data_acceptance.enabled = false # Their bodies are another protocol's, which the document does not spell out.

# The relay has many rules about what may be said, and when, that no schema can state.
[[operations]]
include-path-regex = '^/relay/.*/(turns|questions|decisions|findings|plan|patch|reviews|readiness|receipt|respond|state|actions|mcp)$'
headers = { Authorization = "Bearer %[2]s" }
parameters = { relay_id = "%[5]s", wait = 0 }
checks.positive_data_acceptance.enabled = false

[[operations]]
include-path-regex = '^/relay/.*[{]relay_id[}]/'
exclude-path-regex = '/(close|pause|[{]role[}])$'
parameters = { relay_id = "%[5]s" }
checks.positive_data_acceptance.enabled = false

[[operations]]
include-path-regex = '^/relay/'
checks.positive_data_acceptance.enabled = false
`

// TestSchemathesis sends each route requests that fit the document and requests that break it, and holds the replies against it.
func TestSchemathesis(t *testing.T) {
	program := harness.Program(t, "schemathesis")
	s := harness.Start(t, harness.Options{Token: "the-owners-secret"})

	var session struct {
		ID   string `json:"session_id"`
		Gate string `json:"waiting_gate_id"`
	}
	harness.Must(t, s.Call(http.MethodPost, "/v1/sessions", `{"owner":"alice","blocks":[{"type":"text","text":"/tool"}]}`, &session))
	harness.Eventually(t, "the gate", func() bool {
		harness.Must(t, s.Call(http.MethodGet, "/v1/sessions/"+session.ID+"/status", nil, &session))
		return session.Gate != ""
	})
	var relay struct {
		ID          string `json:"relay_id"`
		Invitations []struct{ Code string }
	}
	var participant struct{ Token string }
	harness.Must(t, s.Call(http.MethodPost, "/relay/v1/relays", `{"title":"Plan","brief":"A plan."}`, &relay))
	for _, invitation := range relay.Invitations {
		harness.Must(t, s.Call(http.MethodPost, "/relay/v1/redeem", map[string]string{"code": invitation.Code}, &participant))
	}

	dir := t.TempDir()
	config := fmt.Appendf(nil, schemathesisConfig, s.Token, participant.Token, session.ID, session.Gate, relay.ID)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "schemathesis.toml"), config, 0o600))
	cmd := harness.Command(program, "run", "--no-color", s.URL+"/openapi.json")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	report, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile(`Tested: \d\d`).Match(report) {
		t.Fatalf("%v\n%s", err, report)
	}
	t.Logf("%s", report)
}
