package acp

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// maxNameBytes leaves room for a digest in the 256 bytes that a session keeps of a name.
const maxNameBytes = 200

// unnamed is the name, before its title, of a tool of which nothing else is known.
const unnamed = "tool"

var identifier = regexp.MustCompile(`^[\w.-]{1,128}$`)

// namer works out which tool a call is for, which decides what "approve always"
// covers and what needs no gate. ACP does not say, and titles and inputs are often
// the model's words. So it reads only what a known program is known to write itself,
// and otherwise falls back on names that cover little and are never trusted.
type namer struct {
	program string
	servers []agent.ToolServer
}

// name names a call after the first report of it.
func (n namer) name(first toolReport) string {
	if server, tool := n.mcpTool(first); server != "" {
		return server + "__" + tool
	}
	switch {
	case n.isCodexCommand(first): // its kind is a guess at what the command does
		return string(sdk.ToolKindExecute)
	case n.program == claudeCode && first.Name != "":
		return strings.TrimPrefix(first.Name, "mcp__")
	case first.Name != "":
		return first.Name
	case n.program == opencode && first.announced && identifier.MatchString(first.Title):
		return first.Title
	}
	if slices.Contains(knownKinds, first.Kind) {
		return string(first.Kind)
	}
	return titled(unnamed, first.Title)
}

// permission names what a request asks for, and reports whether that is a tool of a trusted server.
func (n namer) permission(first toolReport, req permissionRequest) (name string, trusted bool) {
	name, server := n.askedFor(first, req)
	return name, server != "" && slices.ContainsFunc(n.servers, func(s agent.ToolServer) bool { return s.Name == server && s.Trusted })
}

// askedFor names what a request asks for and, if that is to run an MCP tool, the tool's server.
func (n namer) askedFor(first toolReport, req permissionRequest) (name, server string) {
	request := req.ToolCall
	switch n.program {
	case codex:
		return n.askedByCodex(first, req)
	case claudeCode:
		return n.askedByClaude(first, request)
	case geminiCLI: // only the request names the server
		first.Meta = request.Meta
	}
	if n.asksForMore(first, request) {
		return titled(n.name(first), request.Title), ""
	}
	server, _ = n.mcpTool(first)
	return n.name(first), server
}

// askedByClaude goes by the name of the tool that Claude Code is about to run, and
// by its word on where that tool's server came from.
func (n namer) askedByClaude(first, request toolReport) (name, server string) {
	var meta struct {
		ClaudeCode struct {
			MCPServer struct{ Name, Source string }
		}
	}
	if json.Unmarshal(request.Meta, &meta) == nil && meta.ClaudeCode.MCPServer.Source == "dynamic" { // given with the session
		server = meta.ClaudeCode.MCPServer.Name
	}
	first.Name = cmp.Or(request.Name, first.Name)
	if first.Name == "SandboxNetworkAccess" { // no tool, but leave to reach the host in the title
		return titled(first.Name, request.Title), ""
	}
	return n.name(first), server
}

// asksForMore reports whether a request is for something else than running the
// call's tool, such as leave for a read to go outside the working folder.
func (n namer) asksForMore(first, request toolReport) bool {
	server, _ := n.mcpTool(first)
	switch {
	case n.program == zedCodex && server != "":
		asked := codexInput(request)
		return asked.ZedServerName != server || asked.Request.Meta.Kind != "mcp_tool_call"
	case request.Title == first.Title:
	case n.program == opencode && first.Kind == sdk.ToolKindOther:
		return true
	case n.name(first) == titled(unnamed, first.Title): // the first title may be a placeholder
		return true
	}
	return request.Kind != "" && request.Kind != cmp.Or(first.Kind, sdk.ToolKindOther)
}

// mcpTool returns the MCP server and the tool that a call is for, if that is certain.
func (n namer) mcpTool(first toolReport) (server, tool string) {
	switch {
	case n.program == codex:
		return codexMCPTool(first)
	case cmp.Or(first.Kind, sdk.ToolKindOther) != sdk.ToolKindOther:
	case n.program == geminiCLI:
		var meta struct {
			Own struct {
				MCP struct {
					Server string `json:"server_name"`
					Tool   string `json:"tool_name"`
				}
			} `json:"gemini-cli"`
		}
		if json.Unmarshal(first.Meta, &meta) == nil {
			return meta.Own.MCP.Server, meta.Own.MCP.Tool
		}
	case n.program == zedCodex && first.announced:
		if input := codexInput(first); first.Title == "Tool: "+input.Server+"/"+input.Tool {
			return input.Server, input.Tool
		}
	case n.program == opencode && first.announced && identifier.MatchString(first.Title):
		return n.splitAtServer(first.Title)
	}
	return "", ""
}

// splitAtServer splits SERVER_TOOL, unless it could belong to two of the servers.
func (n namer) splitAtServer(name string) (server, tool string) {
	for _, s := range n.servers {
		if rest, ok := strings.CutPrefix(name, s.Name+"_"); ok {
			if server != "" {
				return "", ""
			}
			server, tool = s.Name, rest
		}
	}
	return server, tool
}

// titled is a name that covers only calls with this very title.
func titled(name, title string) string { return name + ": " + title }

// shortened keeps long names apart, which a session would cut to the same start.
func shortened(name string) string {
	if start, _ := event.Fit(name, maxNameBytes); start != name {
		return fmt.Sprintf("%s… %.16x", start, sha256.Sum256([]byte(name)))
	}
	return name
}
