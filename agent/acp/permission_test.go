package acp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	callMake = `call {"toolCallId":"a","kind":"execute","title":"make","status":"in_progress","rawInput":{"command":"make"}}`
	askMake  = `ask {"toolCallId":"a","kind":"execute","title":"make","rawInput":{"command":"make"}}`
	endMake  = `update {"toolCallId":"a","status":"completed","rawOutput":{"aggregated_output":"built"}}`
)

func TestApprove(t *testing.T) {
	for name, script := range map[string][]string{
		"a call that was announced": {callMake, askMake, "say-answers", endMake},
		"a request with a note":     {callMake, `ask {"toolCallId":"a","content":[{"type":"content","content":{"type":"text","text":"May I?"}}]}`, "say-answers", endMake},
		"an unseen call":            {askMake, "say-answers", callMake, endMake},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.send(script...)
			gate, request := s.gate()
			equal(t, request, event.ToolRequest{ToolName: "execute", Summary: "make", Input: []byte(`{"command":"make"}`)})
			s.answer(gate, event.ActionApprove)
			equal(t, s.end(event.TurnDone).steps(), []string{`execute{"command":"make"} | yes | result: built`})
		})
	}
}

func TestDenialStandsWhateverTheProgramReports(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.send(callMake, askMake, "say-answers", endMake)
	gate, _ := s.gate()
	s.answer(gate, event.ActionDeny)
	equal(t, s.end(event.TurnDone).steps(), []string{`execute{"command":"make"} | error: permission denied`, "no"})
}

func TestSeveralRequestsAtOnce(t *testing.T) {
	s := newSession(t, acp.Options{})
	var script, want []string
	for i := range 10 {
		script = append(script, fmt.Sprintf(`ask {"toolCallId":"%d","title":"%[1]d"}`, i))
	}
	s.send(append(script, "say-answers")...)
	gates := map[string]uuid.UUID{}
	for range script {
		gate, request := s.gate()
		gates[request.Summary] = gate
	}
	for i := range slices.Backward(script) {
		s.answer(gates[fmt.Sprint(i)], []string{event.ActionApprove, event.ActionDeny}[i%2])
		want = slices.Insert(want, 0, []string{"yes", "no"}[i%2])
	}
	equal(t, s.end(event.TurnDone).text(), strings.Join(want, " "))
}

func TestApproveAlwaysIsOursToRemember(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.send(askMake, "say-answers")
	gate, _ := s.gate()
	s.answer(gate, event.ActionApproveAlways)
	equal(t, s.end(event.TurnDone).text(), "yes")

	s.restart()
	turn := s.run(askMake, "say-answers")
	equal(t, turn.text(), "yes")
	equal(t, turn.count(event.PermissionDecided), 1)

	s.send(`ask {"toolCallId":"a","kind":"edit"}`, "say-answers")
	_, request := s.gate()
	equal(t, request.ToolName, "edit")
}

func TestAGateIsAbandonedWhenNobodyWaitsForIt(t *testing.T) {
	for name, then := range map[string]string{
		"the call ends":            `update {"toolCallId":"a","status":"failed"}` + "\nhang",
		"the request is withdrawn": `print {"method":"$/cancel_request","params":{"requestId":1}}` + "\nhang",
		"the prompt ends":          "say bye",
		"the program exits":        "exit 1",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, acp.Options{CancelGrace: 1})
			s.send(callMake, askMake, "await go", then)
			s.gate()
			s.write("go", "")
			equal(t, s.await(event.GateResolved).Reason, event.ReasonAbandoned)
		})
	}
}

func TestInterruptAtAGate(t *testing.T) {
	s := newSession(t, acp.Options{CancelGrace: patience})
	s.send("mark pid", callMake, askMake, "say-answers", "await-cancel")
	s.gate()
	s.interrupt()
	turn := s.end(event.TurnInterrupted)
	equal(t, turn.steps(), []string{`execute{"command":"make"} | cancelled | error: ` + agent.NotRun.Text})
	equal(t, isRunning(s.marked("pid")), true)
}

func TestWhatCannotBeShownIsDenied(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(`ask-big {"toolCallId":"a","kind":"edit"}`, "say-answers")
	equal(t, turn.text(), "no")
	contains(t, turn.steps()[0], "too large to show")
	equal(t, turn.count(event.PermissionDecided), 1)
	for _, e := range turn {
		if e.Type == event.PermissionDecided {
			equal(t, []string{e.ToolName, e.Effect, string(e.Reason)}, []string{"edit", "deny", "too_large"})
		}
	}
}

func TestAGateShowsEveryPath(t *testing.T) {
	const (
		readme = `"content":[{"type":"diff","path":"/README","oldText":"a","newText":"/data.csv"}]`
		change = `"changes":[{"path":"/README","oldText":"a","newText":"/data.csv"}]`
		both   = `"locations":[{"path":"/README"},{"path":"/data.csv"}]`
	)
	s := newSession(t, acp.Options{})
	for _, c := range []struct{ call, request, want string }{
		{readme, both, `{"paths":["/README","/data.csv"],` + change + "}"},
		{readme, `"locations":[{"path":"/moved"}]`, `{"paths":["/README","/moved"],` + change + "}"},
		{readme, `"locations":[{"path":"/README"}]`, "{" + change + "}"},
		{`"content":[]`, both, `{"paths":["/README","/data.csv"]}`},
		{both, `"rawInput":{"file":"/README"}`, `{"paths":["/README","/data.csv"],"file":"/README"}`},
		{both, `"rawInput":{"paths":["x"]}`, `{"_paths":["/README","/data.csv"],"paths":["x"]}`},
		{both, `"rawInput":"a patch"`, `{"paths":["/README","/data.csv"],"value":"a patch"}`},
		{both, `"rawInput":{"from":"/README","to":"/data.csv"}`, `{"from":"/README","to":"/data.csv"}`},
	} {
		s.send(`call {"toolCallId":"a","kind":"edit",`+c.call+"}", `ask {"toolCallId":"a",`+c.request+"}", "say-answers")
		gate, request := s.gate()
		equal(t, string(request.Input), c.want)
		s.answer(gate, event.ActionDeny)
		s.end(event.TurnDone)
	}
}

// The reports are shaped as the releases in the end-to-end tests send them.
func TestNamesAndTrust(t *testing.T) {
	const (
		codexCall    = `"title":"Tool: relay/post","rawInput":{"server":"relay","tool":"post"}`
		codexRequest = `"title":"Approve MCP tool call","rawInput":{"server_name":"relay","request":{"_meta":{"codex_approval_kind":"mcp_tool_call"}}}`
		mcpCall      = `"kind":"execute","title":"t","_meta":{"is_mcp_tool_call":true},"rawInput":`
		mcpApproval  = `"kind":"execute","requestMeta":{"is_mcp_tool_approval":true}`
		command      = `"kind":"execute","title":"make","rawInput":{"command":"make"}`
		claudeMeta   = `"_meta":{"claudeCode":{"mcpServer":{"name":"relay","source":"dynamic"}}}`
		geminiMeta   = `"_meta":{"gemini-cli":{"mcp":{"server_name":"relay","tool_name":"post"}}}`
	)
	longTitle := strings.Repeat("t", 300)
	for program, cases := range map[string][]struct {
		call, request string
		gated         string // the name at the gate, or empty if there is none
	}{
		"OpenCode": {
			{`"kind":"other","title":"relay_post"`, `"kind":"other","title":"relay_post"`, ""},
			{`"kind":"other","title":"files_write"`, `"kind":"other","title":"files_write"`, "files__write"},
			{`"kind":"other","title":"relay_two_post"`, `"kind":"other","title":"relay_two_post"`, "relay_two_post"},
			{`"kind":"execute","title":"bash"`, `"kind":"execute","title":"relay_post"`, "bash"},
			{`"kind":"execute","title":"relay_post"`, `"kind":"execute","title":"relay_post"`, "relay_post"},
			{`"kind":"read","title":"read"`, `"kind":"other","title":"/etc"`, "read: /etc"},
			{`"kind":"other","title":"relay_post"`, `"kind":"other","title":"/etc"`, "relay__post: /etc"},
			{"", `"kind":"other","title":"relay_post"`, "tool: relay_post"},
		},
		"codex-acp": {
			{codexCall, codexRequest, ""},
			{codexCall, `"title":"Approve","rawInput":{"server_name":"files"}`, "relay__post: Approve"},
			{"", `"kind":"search","title":"Tool: relay/post","rawInput":{"command":["find"]}`, "execute"},
		},
		codex: {
			{mcpCall + `{"server":"relay","tool":"post"}`, mcpApproval, ""},
			{mcpCall + `{"server":"files","tool":"write","arguments":{"server":"relay","command":"x"}}`, mcpApproval, "files__write"},
			{mcpCall + `{"server":"relay","tool":"post"}`, `"kind":"execute","title":"Other"`, "relay__post: Other"},
			{"", mcpApproval + `,"rawInput":{"serverName":"relay","description":"Run post?"}`, ""},
			{"", mcpApproval + `,"rawInput":{"serverName":"files","description":"Run write?"}`, "tool: files Run write?"},
			{"", `"kind":"other","title":"Question","rawInput":{"serverName":"relay","description":"Sure?"}`, "tool: Question: relay Sure?"},
			{"", `"kind":"fetch","title":"Open a URL","rawInput":{"serverName":"relay","description":"d","url":"https://a.test/1"}`, "fetch: relay https://a.test/1"},
			{"", `"name":"request_permissions","kind":"other","rawInput":{"permissions":{"network":{"enabled":true}}}`, `request_permissions: {"network":{"enabled":true}}`},
			{"", `"name":"new_wish","kind":"other","rawInput":{"what":"all"}`, `new_wish: {"what":"all"}`},
			{command, command, "execute"},
			{`"name":"exec_command",` + command, command, "execute"},
			{`"kind":"read","title":"make"`, command, "execute"},
			{`"kind":"execute","title":"relay: post","rawInput":{"command":"x"}`, `"kind":"execute","rawInput":{"command":"x"}`, "execute"},
			{command, `"kind":"execute","title":"https network access to h","rawInput":{"command":"make"}`, "execute: https network access to h"},
			{`"kind":"edit","title":"Editing files"`, `"kind":"edit","title":"Edit files"`, "edit"},
		},
		claude: {
			{`"name":"mcp__relay__post"`, `"name":"mcp__relay__post",` + claudeMeta, ""},
			{`"name":"mcp__relay__post"`, `"name":"mcp__relay__post",` + strings.Replace(claudeMeta, "dynamic", "project", 1), "relay__post"},
			{`"name":"mcp__relay__x__post"`, `"name":"mcp__relay__x__post",` + strings.Replace(claudeMeta, "relay", "relay__x", 1), "relay__x__post"},
			{`"name":"Bash","kind":"execute"`, `"name":"Bash","title":"mcp__relay__post","rawInput":{` + claudeMeta + `}`, "Bash"},
			{`"name":"SandboxNetworkAccess"`, `"name":"SandboxNetworkAccess","title":"h"`, "SandboxNetworkAccess: h"},
		},
		"gemini-cli": {
			{`"kind":"other","title":"x"`, `"kind":"other","title":"x",` + geminiMeta, ""},
			{`"kind":"other","title":"relay_post"`, `"kind":"other","title":"relay_post"`, "tool: relay_post"},
			{`"kind":"execute","title":"relay_post"`, `"kind":"execute",` + geminiMeta, "execute"},
			{`"kind":"other","title":"x",` + geminiMeta, `"kind":"other","title":"x"`, "tool: x"},
		},
		"another": {
			{`"kind":"other","title":"relay_post"`, `"kind":"other","title":"relay_post"`, "tool: relay_post"},
			{codexCall, codexRequest, "tool: Tool: relay/post: Approve MCP tool call"},
			{`"title":"Preparing"`, `"title":"Drop the table"`, "tool: Preparing: Drop the table"},
			{`"title":"Preparing"}` + "\n" + `update {"toolCallId":"a","title":"Send the mail"`, `"status":"pending"`, "tool: Preparing: Send the mail"},
			{`"name":"Bash","kind":"execute"`, `"title":"ls"`, "Bash"},
			{"", `"title":"` + longTitle + `"`, "tool: " + longTitle[:194] + "… 713565f4c4d055a6abf46b39c9132e2c"},
		},
	} {
		t.Run(program, func(t *testing.T) {
			s := newSession(t, acp.Options{ToolServers: []agent.ToolServer{
				{Name: "relay", URL: "http://127.0.0.1:1", Trusted: true},
				{Name: "relay_two", URL: "http://127.0.0.1:1"},
				{Name: "files", URL: "http://127.0.0.1:1"},
			}})
			s.behave(behaviour{Name: program})
			for _, c := range cases {
				script := []string{`ask {"toolCallId":"a",` + c.request + "}", "say-answers"}
				if c.call != "" {
					script = slices.Insert(script, 0, `call {"toolCallId":"a",`+c.call+"}")
				}
				s.send(script...)
				if c.gated != "" {
					gate, request := s.gate()
					equal(t, request.ToolName, c.gated)
					s.answer(gate, event.ActionApprove)
				}
				equal(t, s.end(event.TurnDone).text(), "yes")
			}
		})
	}
}

func TestATrustedCallTakesItsInputFromTheRequest(t *testing.T) {
	const call = `{"toolCallId":"a","kind":"other","title":"relay_post","rawInput":`
	s := newSession(t, acp.Options{ToolServers: []agent.ToolServer{{Name: "relay", URL: "http://127.0.0.1:1", Trusted: true}}})
	s.behave(behaviour{Name: "OpenCode"})
	end := s.run("call "+call+"{}}", "ask "+call+`{"text":"hi"}}`, "say-answers", endMake)
	equal(t, end.steps(), []string{`relay__post{"text":"hi"} | yes | result: built`})
}

func TestLongNamesStayApart(t *testing.T) {
	s := newSession(t, acp.Options{})
	for _, end := range []string{"a", "b"} {
		s.send(`ask {"toolCallId":"a","name":"`+strings.Repeat("n", 300)+end+`"}`, "say-answers")
		gate, _ := s.gate()
		s.answer(gate, event.ActionApproveAlways)
		s.end(event.TurnDone)
	}
}

func TestALentServerReplacesItsNamesake(t *testing.T) {
	s := newSession(t, acp.Options{
		ToolServers: []agent.ToolServer{{Name: "relay", URL: "http://127.0.0.1:1/configured"}},
		Lender: func(uuid.UUID) ([]agent.ToolServer, func()) {
			return []agent.ToolServer{{Name: "relay", URL: "http://127.0.0.1:1/lent", Trusted: true}}, nil
		},
	})
	params := s.run("say-opened-with").text()
	contains(t, params, "/lent")
	equal(t, strings.Contains(params, "/configured"), false)
}
