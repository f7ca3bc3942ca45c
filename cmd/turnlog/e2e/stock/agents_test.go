//go:build e2e && linux

package stock

import (
	"fmt"
	"testing"

	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/coders"
)

// The protocols, by their names in a config file.
const (
	aiSDK = "ai-sdk"
	agUI  = "ag-ui"
)

// feature is something that a scenario needs of its agent.
type feature int

// lacks gives, for each feature that is missing, the reason.
type lacks map[feature]string

const (
	reasoning feature = iota + 1
	freeTool
	severalCalls
	clientTool
	data
)

// client is a stock client.
type client struct {
	name, protocol string
	route          string // Turnlog's, before the agent's name
}

var clients = []client{
	{name: "useChat", protocol: aiSDK, route: "/v1/chat/"},
	{name: "HttpAgent", protocol: agUI, route: "/v1/ag-ui/"},
}

// agent is something that Turnlog hosts.
type agent struct {
	name        string
	lacks       lacks
	slowToStart bool // each chat costs seconds, so the scenarios follow each other in one

	// Of a remote agent:
	protocol     string
	url          func(*testing.T, *stage) string
	retells      bool // it ends each run with a snapshot of all messages
	needsTurnlog bool // the stock client alone cannot answer its interrupts

	// Of the others: the keys of its table, and the server's environment.
	setup func(*testing.T, *stage) (keys string, env []string)
}

const noData = "only remote agents have data parts or state"

var agents = []agent{
	{name: "demo", lacks: lacks{
		reasoning: "the demo agent does not reason", freeTool: "the demo agent's one tool asks first",
		severalCalls: "the demo agent makes one call a turn", data: noData,
	}, setup: func(*testing.T, *stage) (string, []string) { return "kind = 'demo'\n", nil }},

	{name: "chat", lacks: lacks{data: noData}, setup: func(_ *testing.T, s *stage) (string, []string) {
		return fmt.Sprintf("kind = 'chat'\nurl = '%s/v1'\nmodel = 'm'\nask_user = false\n", s.desk.URL) + mcpKeys(s), nil
	}},

	{name: "opencode", slowToStart: true, lacks: lacks{
		data: noData, clientTool: "ACP cannot give an agent a client's tools",
	}, setup: func(t *testing.T, s *stage) (string, []string) {
		return "kind = 'acp'\npreset = 'opencode'\n" + mcpKeys(s), coders.Opencode.Install(t, s.desk.URL+"/lenient")
	}},

	{name: "streamText", protocol: aiSDK, url: func(t *testing.T, s *stage) string { return address(t, s.route) + "/api/chat" }},
	{name: "pydantic-ai-sdk", protocol: aiSDK, url: inPython("/pydantic-ai-sdk")},
	{name: "pydantic-ag-ui", protocol: agUI, url: inPython("/pydantic-ag-ui")},
	{name: "langgraph", protocol: agUI, url: inPython("/langgraph"), retells: true},
	{name: "langgraph-defaults", protocol: agUI, url: inPython("/langgraph-defaults"), needsTurnlog: true},
}

func mcpKeys(s *stage) string {
	return fmt.Sprintf("mcp.free = { url = '%s/mcp/lookup', policy = 'allow' }\nmcp.gated = { url = '%[1]s/mcp/pay' }\n", s.desk.URL)
}

func inPython(path string) func(*testing.T, *stage) string {
	return func(t *testing.T, s *stage) string { return address(t, s.python) + path }
}
