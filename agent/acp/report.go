package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// toolReport is what the program says about a tool call: in a tool_call, in a
// tool_call_update or in a permission request. A field left out is unchanged.
type toolReport struct {
	ID                  string `json:"toolCallId"`
	Name, Title         string
	Kind                sdk.ToolKind
	Status              sdk.ToolCallStatus
	RawInput, RawOutput json.RawMessage
	Content             []toolContent
	Locations           []struct{ Path string }
	Meta                json.RawMessage `json:"_meta"`

	announced bool         // it came as a tool_call
	printed   []byte       // a command's output, from the pieces in which Codex sends it
	changes   []event.Diff // of the latest report that had any: the last often has only text
}

type toolContent struct {
	Type    string
	Content content
	diff
}

type diff struct {
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

// content is a content block, of which a journal can keep only the text.
type content struct {
	Type, Text, URI string
	Resource        struct{ Text string }
}

func (c content) String() string {
	if c.Type == "text" {
		return c.Text
	}
	return cmp.Or(c.Resource.Text, c.URI, "["+c.Type+"]")
}

func isBlank(raw json.RawMessage) bool {
	return len(raw) == 0 || bytes.Equal(raw, []byte("null")) || bytes.Equal(raw, []byte("{}"))
}

// merge takes over what a later report says.
func (r *toolReport) merge(later toolReport) {
	r.Title, r.Status = cmp.Or(later.Title, r.Title), cmp.Or(later.Status, r.Status)
	if !isBlank(later.RawInput) {
		r.RawInput = later.RawInput
	}
	if !isBlank(later.RawOutput) {
		r.RawOutput = later.RawOutput
	}
	if later.Content != nil {
		r.Content = later.Content
	}
	if later.changes != nil {
		r.changes = later.changes
	} else if diffs := later.diffs(); diffs != nil {
		r.changes = make([]event.Diff, len(diffs))
		for i, d := range diffs {
			r.changes[i] = event.Diff{Path: d.Path, OldText: d.OldText, NewText: d.NewText}
		}
	}
	if later.Locations != nil {
		r.Locations = later.Locations
	}
	if len(r.printed) <= agent.MaxResultBytes {
		r.printed = append(append(r.printed, later.printed...), readCodexMeta(later.Meta).Output.Data...)
	}
}

func (r *toolReport) diffs() (diffs []toolContent) {
	for _, c := range r.Content {
		if c.Type == "diff" {
			diffs = append(diffs, c)
		}
	}
	return diffs
}

func (r *toolReport) ended() bool {
	return r.Status == sdk.ToolCallStatusCompleted || r.Status == sdk.ToolCallStatusFailed
}

func (r *toolReport) result() agent.Result {
	var parts []string
	for _, c := range r.Content {
		switch c.Type {
		case "content":
			parts = append(parts, c.Content.String())
		case "diff":
			parts = append(parts, "changed "+c.Path)
		}
	}
	text := strings.Join(parts, "\n")
	if parts == nil {
		text = cmp.Or(string(r.printed), outputText(r.RawOutput))
	}
	return agent.Result{Text: text, IsError: r.Status == sdk.ToolCallStatusFailed}
}

// outputText reads a raw output: a string, a record of Codex's, or any JSON as it is.
func outputText(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	if text, ok := codexOutput(raw); ok {
		return text
	}
	return string(raw)
}
