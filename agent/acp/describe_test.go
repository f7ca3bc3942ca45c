package acp

import (
	"encoding/json"
	"fmt"
	"testing"
)

// The reports have the shapes that the real programs send.
func TestWhatARequestLeavesOutMakesItIncomplete(t *testing.T) {
	const (
		gemini   = `{"kind":"execute","title":%q,"content":[{"type":"content","content":{"type":"text","text":%q}}]}`
		execute  = `{"kind":"execute","title":%q,"rawInput":%s}`
		oneDiff  = `{"kind":"edit","content":[{"type":"diff","path":"/new"}]}`
		mcpCall  = `{"kind":"execute","rawInput":{"server":"s","tool":"t","arguments":{"command":"ls"}},"_meta":{"is_mcp_tool_call":true}}`
		complete = "complete"
	)
	for _, c := range []struct{ program, first, request, want string }{
		{geminiCLI, "", fmt.Sprintf(gemini, "ls", "[in sub] (a) [background]"), `execute "ls" "sub" [] complete`},
		{geminiCLI, "", fmt.Sprintf(gemini, "ls", "[in sub] (/../..]"), `execute "ls" "sub" []`},
		{geminiCLI, "", fmt.Sprintf(gemini, "ls", "anything else"), `execute "ls" "" []`},
		{geminiCLI, "", fmt.Sprintf(gemini, "sh -c 'ls'", "[in .]"), `execute "sh -c 'ls'" "." [] complete`},
		{geminiCLI, "", fmt.Sprintf(gemini, "sh -c git push", "[in .]"), `execute "sh -c git push" "." []`},
		{codex, fmt.Sprintf(execute, "go test", "{}"), fmt.Sprintf(execute, "go test", `{"command":"'go '\"test\""}`), `execute "go test" "" [] complete`},
		{codex, fmt.Sprintf(execute, `'go '"test"`, "{}"), fmt.Sprintf(execute, `'go '"test"`, `{"command":"'go '\"test\""}`), `execute "go test" "" []`},
		{codex, "", fmt.Sprintf(execute, "ls", `{"command":"ls","additionalPermissions":{}}`), `execute "ls" "" []`},
		{codex, oneDiff, `{"kind":"edit","locations":[{"path":"/old"}]}`, `edit "" "" [/new /old] complete`},
		{codex, oneDiff, `{"kind":"edit","locations":[{"path":"/old"},{"path":"/large"}]}`, `edit "" "" [/large /new /old]`},
		{codex, mcpCall, `{"kind":"execute"}`, ` "ls" "" [] complete`},
		{opencode, fmt.Sprintf(execute, "bash", `{"cwd":"/w"}`), fmt.Sprintf(execute, "ls", `{"command":"ls"}`), `execute "ls" "" []`},
		{claudeCode, "", fmt.Sprintf(execute, "ls", `{"command":"ls","dangerouslyDisableSandbox":true}`), `execute "ls" "" []`},
	} {
		var req permissionRequest
		if err := json.Unmarshal([]byte(c.request), &req.ToolCall); err != nil {
			t.Fatal(err)
		}
		call := &toolCall{first: req.ToolCall}
		if c.first != "" {
			call.first = toolReport{announced: true}
			if err := json.Unmarshal([]byte(c.first), &call.first); err != nil {
				t.Fatal(err)
			}
			call.arguments = call.first.RawInput
		}
		call.merge(call.first)
		call.merge(req.ToolCall)
		call.askedPaths = call.paths()
		d := namer{program: c.program}.describe(call, req)
		got := fmt.Sprintf("%s %q %q %v", d.Kind, d.Command, d.Dir, d.Paths)
		if !d.Incomplete {
			got += " " + complete
		}
		if got != c.want {
			t.Errorf("%s %s: %s, want %s", c.program, c.request, got, c.want)
		}
	}
}
