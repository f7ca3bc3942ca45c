package aisdk

import (
	"bytes"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// ToolsField is where assistant-ui lists the tools that its client runs: {NAME: {description, parameters}}.
// The SDK itself has no way to say so.
const ToolsField = "tools"

// maxTools is more than a session takes, so that it is the session that refuses them.
const maxTools = 1000

// ReadTools returns nil for a value of another shape, which is then the application's own business.
func ReadTools(value []byte) []event.ClientTool {
	if !isObject(value) {
		return nil
	}
	tools := []event.ClientTool{}
	for name, described := range jsonscan.Members(bytes.Clone(value)) {
		tool, _ := postedObject(described)
		if !isObject(tool.Get("parameters")) {
			return nil
		}
		tools = append(tools, event.ClientTool{Name: jsonscan.Unquote(name), Description: tool.Text("description"), InputSchema: tool.Get("parameters")})
		if len(tools) == maxTools {
			break
		}
	}
	return tools
}

// ToolsObject is the inverse of [ReadTools].
func ToolsObject(tools []event.ClientTool) (o Object) {
	for _, tool := range tools {
		described := Object{{"parameters", []byte(`{"type":"object"}`)}}
		if len(tool.InputSchema) > 0 {
			described = described.With("parameters", tool.InputSchema)
		}
		if tool.Description != "" {
			described = described.WithText("description", tool.Description)
		}
		o = o.With(tool.Name, described.AppendJSON(nil))
	}
	return o
}
