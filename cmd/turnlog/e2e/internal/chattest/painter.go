//go:build e2e

package chattest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Painter is an MCP server whose one tool the model sees as brush__paint.
type Painter struct {
	Settings string // give it to an agent, after the agent's own keys

	mu      sync.Mutex
	colours []string
}

// StartPainter serves a Painter until the test ends.
func StartPainter(t *testing.T) *Painter {
	const schema = `{"type":"object","properties":{"colour":{"type":"string","enum":["red","blue"]}},"required":["colour"],"additionalProperties":false}`
	p := new(Painter)
	tools := mcp.NewServer(&mcp.Implementation{Name: "brush"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "paint", Description: "Paints the wall.", InputSchema: json.RawMessage(schema)}, p.paint)
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	p.Settings = fmt.Sprintf("\nmcp.brush.url = %q\n", server.URL)
	return p
}

func (p *Painter) paint(_ context.Context, _ *mcp.CallToolRequest, in map[string]string) (*mcp.CallToolResult, any, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.colours = append(p.colours, in["colour"])
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "painted"}}}, nil, nil
}

// Painted returns the colour of each call so far.
func (p *Painter) Painted() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.colours)
}
