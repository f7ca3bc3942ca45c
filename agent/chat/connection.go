package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/proc"
)

// connection is one life of a server.
type connection struct {
	session *mcp.ClientSession
	process *proc.Process // nil over HTTP
	doubt   atomic.Bool   // a call went unanswered, or the tools have changed
}

// call runs a tool, and never tries again: whatever goes wrong, the tool may have run.
func (c *connection) call(ctx context.Context, name string, input json.RawMessage, timeout time.Duration) agent.Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := abandonable(ctx, func() (*mcp.CallToolResult, error) {
		return c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
	})
	if err == nil {
		return agent.Result{Text: resultText(result), IsError: result.IsError}
	}
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && !slices.Contains(transportCodes, refused.Code) {
		return failed(refused.Message)
	}
	c.doubt.Store(true)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failed(fmt.Sprintf("The tool gave no result within %s. Its outcome is unknown.", timeout))
	}
	return agent.OutcomeUnknown
}

// transportCodes are the SDK's own for a broken connection, which it reports in the same type as a server's answer.
var transportCodes = []int64{-32003, -32004, -32005}

// abandonable stops waiting for request when ctx ends, which the SDK does not while it
// writes to a process that has stopped reading. Such a write ends with its connection.
func abandonable[T any](ctx context.Context, request func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = request()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func resultText(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		text := "[The tool also gave content that is not text.]"
		switch c := content.(type) {
		case *mcp.TextContent:
			text = c.Text
		case *mcp.ResourceLink:
			text = c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil && c.Resource.Text != "" {
				text = c.Resource.Text
			}
		}
		parts = append(parts, text)
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // It was decoded from JSON.
		return string(encoded)
	}
	return strings.Join(parts, "\n")
}
