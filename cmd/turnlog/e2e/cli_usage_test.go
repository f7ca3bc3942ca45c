//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// Each answer of the scripted model takes 11 tokens in and 7 out.
const pricedAgents = `
[agents.dear]
kind = "chat"
url = "%[1]s/v1"
model = "large"
max_cost = 2
prices = { input = 50_000, output = 100_000 }

[agents.cheap]
kind = "chat"
url = "%[1]s/v1"
model = "small-1.5"
prices."small-1.5" = { input = 0.25, output = 1.25 }

[agents.unpriced]
kind = "chat"
url = "%[1]s/v1"
model = "other"
`

func TestCLIUsage(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, pricedAgents, scripted.Start(t, nil).URL), 0o600))
	u := newCLIUser(t, harness.Options{Args: []string{"--config", config}})
	table := func(hint string, args ...string) string {
		t.Helper()
		return strings.Join(strings.Fields(u.exits(0, hint, append([]string{"usage"}, args...)...)), " ")
	}
	cliIs(t, table("No turn matches"), "")

	id := strings.TrimSpace(u.ok("send", "new", "配置を直す", "--agent", "dear"))
	u.exits(3, "The session has cost $2.5000, which is over its agent's max_cost of $2.", "send", id, "more", "--wait")
	u.ok("send", "new", "hello", "--agent", "cheap", "--wait")
	u.ok("send", "new", "hello", "--agent", "unpriced", "--wait")
	harness.Must(t, u.Restart())

	cliIs(t, table("The cost of 1 turn is unknown", "--by", "model"),
		"MODEL TURNS INPUT OUTPUT COST large 2 22 14 $2.50 small-1.5 1 11 7 <$0.0001 other 1 11 7 - total 4 44 28 $2.50")
	cliIs(t, table("There are more rows", "-n", "1"), "SESSION TURNS INPUT OUTPUT COST TITLE "+id[:8]+" 2 22 14 $2.50 配置を直す total 4 44 28 $2.50")
	cliIs(t, table("", "--by", "owner", "--agent", "cheap", "--from", "2020-01-01", "--json"), `{"key":"","turns":1,"input_tokens":11,"output_tokens":7,"cost":0.0000115}`)
	cliIs(t, table("No turn matches", "--to", "2020-01-01"), "")
	cliHas(t, u.ok("status", id), "22 in, 14 out", "$2.50")
	u.exits(1, "must be a date such as", "usage", "--from", "yesterday")
}
