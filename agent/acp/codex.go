package acp

import (
	"cmp"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"
)

// codexEnvelope is what both Codex adapters send as a raw input: a record of their own, with the model's arguments further in.
type codexEnvelope struct {
	Command                 json.RawMessage
	URL                     string          // that a running command wants to reach, or an MCP server to have opened
	Permissions             json.RawMessage // that it wants for its sandbox
	Server, Tool            string
	Arguments               json.RawMessage // of that tool
	ServerName, Description string          // in an MCP server's request that is tied to no call

	Changes       map[string]struct{} // by the path that a file has before them
	GrantRoot     string              `json:"grant_root"`
	ZedServerName string              `json:"server_name"`
	Request       struct {
		Meta struct {
			Kind string `json:"codex_approval_kind"`
		} `json:"_meta"`
	}
}

func codexInput(report toolReport) (input codexEnvelope) {
	if json.Unmarshal(report.RawInput, &input) != nil {
		return codexEnvelope{}
	}
	return input
}

// codexMeta is what the adapter adds to a report or a request.
type codexMeta struct {
	IsMCPCall     bool                  `json:"is_mcp_tool_call"`
	IsMCPApproval bool                  `json:"is_mcp_tool_approval"`
	Output        struct{ Data string } `json:"terminal_output_delta"`
}

func readCodexMeta(data json.RawMessage) (meta codexMeta) {
	if json.Unmarshal(data, &meta) != nil {
		return codexMeta{}
	}
	return meta
}

func codexMCPTool(first toolReport) (server, tool string) {
	if !first.announced || !readCodexMeta(first.Meta).IsMCPCall {
		return "", ""
	}
	input := codexInput(first)
	return input.Server, input.Tool
}

func (n namer) isCodexCommand(report toolReport) bool {
	switch n.program {
	case codex:
		return report.Name == "exec_command" || report.Name == "" && codexInput(report).Command != nil
	case zedCodex:
		return report.Name == "" && codexInput(report).Command != nil
	}
	return false
}

// askedByCodex keeps apart what all has the kind "execute": commands, their
// wishes for the network, and MCP tools. Only a command gets that name. Any other
// request but an edit has a fixed title, so what it asks for goes into its name.
func (n namer) askedByCodex(first toolReport, req permissionRequest) (name, server string) {
	request, input := req.ToolCall, codexInput(req.ToolCall)
	server, _ = codexMCPTool(first)
	switch isApproval := readCodexMeta(req.Meta).IsMCPApproval; {
	case isApproval && server != "":
		return n.name(first), server
	case isApproval: // one of several calls to a server at once
		return titled(unnamed, input.ServerName+" "+cmp.Or(input.Description, request.ID)), input.ServerName
	case server != "":
	case request.Kind == sdk.ToolKindEdit:
		return n.name(first), ""
	case request.Kind != sdk.ToolKindExecute:
		return titled(n.name(first), codexWish(request)), ""
	case input.Command != nil && input.URL == "" && request.Title == first.Title:
		return string(sdk.ToolKindExecute), ""
	}
	return titled(n.name(first), request.Title), ""
}

// codexWish is what a request is for that is about neither a command nor an edit.
func codexWish(request toolReport) string {
	switch input := codexInput(request); {
	case input.Permissions != nil:
		return string(input.Permissions)
	case input.ServerName != "":
		return input.ServerName + " " + cmp.Or(input.URL, input.Description)
	}
	return cmp.Or(string(request.RawInput), request.Title)
}

// codexOutput reads the raw output of a command or of an MCP tool.
func codexOutput(raw json.RawMessage) (text string, ok bool) {
	var output struct {
		Command *string `json:"aggregated_output"`
		Result  struct{ Content []content }
	}
	switch {
	case json.Unmarshal(raw, &output) != nil:
	case output.Command != nil:
		return *output.Command, true
	case len(output.Result.Content) == 1:
		return output.Result.Content[0].String(), true
	}
	return "", false
}
