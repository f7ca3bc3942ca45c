package acp

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/internal/rules"
)

// This file tells the rules what a request is for. Each program has its own way to leave a part of that out.

var knownKinds = []sdk.ToolKind{
	sdk.ToolKindRead, sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove, sdk.ToolKindSearch, sdk.ToolKindExecute, sdk.ToolKindFetch,
}

// describe reads a call that has taken over its request.
func (n namer) describe(call *toolCall, req permissionRequest) *rules.Call {
	var d rules.Call
	switch kind := n.kind(call, req); {
	case kind == sdk.ToolKindExecute:
		d = n.describeCommand(call, req.ToolCall)
		d.Kind = string(kind)
	case kind != "":
		d = n.describeFiles(call, req.ToolCall)
		d.Kind = string(kind)
	case n.program == codex || n.program == zedCodex:
		d = rules.Describe(codexInput(toolReport{RawInput: call.arguments}).Arguments)
		if named, _ := n.mcpTool(call.first); named == "" { // one of several calls to a server at once
			_, d.Server = n.askedFor(call.first, req)
		}
	default:
		d = rules.Describe(call.RawInput)
		if isBlank(call.RawInput) { // opencode has sent any arguments by the time that a call is in progress.
			d.Unreported, d.Incomplete = n.program == geminiCLI, n.program == opencode && call.delay == nil
		}
	}
	// The program would take such a leave for more than this command or these files.
	d.Incomplete = d.Incomplete || req.offers(sdk.PermissionOptionKindAllowAlways) && !req.offers(sdk.PermissionOptionKindAllowOnce)
	d.Paths = append(d.Paths, call.askedPaths...)
	d.Paths = slices.Compact(slices.Sorted(slices.Values(d.Paths)))
	d.Further = strings.Contains(call.name, ": ") // It is titled.
	return &d
}

// kind is empty for a tool of an MCP server, and any other of which it is not known what it does.
func (n namer) kind(call *toolCall, req permissionRequest) sdk.ToolKind {
	_, asked := n.askedFor(call.first, req)
	if server, _ := n.mcpTool(call.first); server != "" || asked != "" {
		return ""
	}
	if n.isCodexCommand(call.first) {
		return sdk.ToolKindExecute
	}
	if kind := cmp.Or(call.first.Kind, req.ToolCall.Kind); slices.Contains(knownKinds, kind) {
		return kind
	}
	return ""
}

func (n namer) describeCommand(call *toolCall, request toolReport) rules.Call {
	switch n.program {
	case geminiCLI:
		return geminiCommand(request)
	case codex:
		return codexCommand(call, request)
	case zedCodex:
		return zedCommand(request)
	case opencode: // Only the call's arguments have its folder.
		d, asked := rules.Describe(call.arguments), rules.Describe(request.RawInput)
		if d.Command == "" || asked.Command != "" && asked.Command != d.Command {
			asked.Incomplete = true
			return asked
		}
		return d
	}
	return rules.Describe(call.RawInput)
}

// describeFiles takes the paths from both the request and the arguments, since either may lack the other end of a move.
func (n namer) describeFiles(call *toolCall, request toolReport) (d rules.Call) {
	for _, input := range []json.RawMessage{call.arguments, request.RawInput} {
		each := rules.Describe(input)
		d.Paths, d.Incomplete = append(d.Paths, each.Paths...), d.Incomplete || each.Incomplete
	}
	changed := map[string]bool{}
	for _, change := range call.changes {
		changed[change.Path] = true
	}
	d.Paths = slices.AppendSeq(d.Paths, maps.Keys(changed))
	switch input := codexInput(request); n.program {
	case codex: // Only a diff has the target of a move, and a large one is not sent.
		d.Incomplete = d.Incomplete || len(changed) < len(request.Locations)
	case zedCodex:
		d.Paths, d.Incomplete = slices.AppendSeq(d.Paths, maps.Keys(input.Changes)), d.Incomplete || input.GrantRoot != ""
	}
	return d
}

// codexCommand undoes what the adapter leaves of "bash -lc LINE" when LINE needs both kinds of quotes: LINE as one
// quoted word. The model could have written such a word itself, so it is believed only if the title agrees.
func codexCommand(call *toolCall, request toolReport) rules.Call {
	d := rules.Describe(request.RawInput)
	if line, ok := rules.Unquote(d.Command); ok && line != d.Command {
		d.Command, d.Incomplete = line, d.Incomplete || line != call.first.Title || !call.first.announced
	}
	return d
}

// zedCommand leaves out the adapter's own records.
func zedCommand(request toolReport) rules.Call {
	var input map[string]json.RawMessage
	_ = json.Unmarshal(request.RawInput, &input) // Without it there is no command.
	for _, key := range []string{"call_id", "approval_id", "turn_id", "started_at_ms", "proposed_execpolicy_amendment", "available_decisions", "parsed_cmd"} {
		delete(input, key)
	}
	rest, _ := json.Marshal(input)
	return rules.Describe(rest)
}

var (
	geminiDetails = regexp.MustCompile(`(?s)^\[(?:in |current working directory )([^\]]*)\](.*?)(?: \[background\])?$`)
	// gemini-cli takes "sh -c" and the quotes off a line before it runs it, and not as a shell would.
	geminiWrapper       = regexp.MustCompile(`(?i)^\s*\S*sh\s+-c\s`)
	geminiSimpleWrapper = regexp.MustCompile(`^\S+ -c ('[^'"\\]*'|"[^'"\\]*")$`)
)

// geminiCommand reads the title, which is the line, and the text beside it, which starts with the folder.
func geminiCommand(request toolReport) rules.Call {
	d := rules.Call{Command: request.Title, Incomplete: true}
	for _, c := range request.Content {
		if details := geminiDetails.FindStringSubmatch(c.Content.Text); details != nil {
			d.Dir, d.Incomplete = details[1], strings.Contains(details[2], "]") // That may still be the folder's name.
		}
	}
	if geminiWrapper.MatchString(d.Command) && !geminiSimpleWrapper.MatchString(d.Command) {
		d.Incomplete = true
	}
	return d
}
