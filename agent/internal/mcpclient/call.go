package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
)

// What the transports put in the place of an answer.
var (
	errTooLarge   = fmt.Errorf("its answer is over %d MiB", MaxAnswerBytes>>20)
	errUnreadable = errors.New("its answer is not valid JSON-RPC")
)

// Call runs a tool, and never tries again: whatever goes wrong, the tool may have run.
// It sends meta as the call's _meta, and may add to it.
func (c *Conn) Call(ctx context.Context, tool string, input json.RawMessage, meta map[string]any, timeout time.Duration) agent.Result {
	c.calls.Add(1)
	defer c.calls.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := abandonable(ctx, func() (*mcp.CallToolResult, error) {
		return c.session.CallTool(ctx, &mcp.CallToolParams{Meta: meta, Name: tool, Arguments: input})
	})
	if err == nil {
		return agent.Result{Text: resultText(result), IsError: result.IsError}
	}
	if answer := answerOf(err); answer != nil {
		return agent.Result{Text: answer.Message, IsError: true}
	}

	c.doubt.Store(true)
	failure := agent.OutcomeUnknown
	switch status := statusOf(err); {
	case errors.Is(ctx.Err(), context.Canceled):
		return failure // An interrupt is no fault of the server's.
	case ctx.Err() != nil:
		failure.Text = fmt.Sprintf("The tool gave no result within %s. Its outcome is unknown.", timeout)
	case errors.Is(err, errTooLarge):
		failure.Text = fmt.Sprintf("The tool ran, but its result is over the limit of %d MiB and was dropped. Ask it for less.", MaxAnswerBytes>>20)
	case errors.Is(err, errUnreadable):
		failure.Text = "The tool's answer could not be read. Its outcome is unknown."
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		failure.Text = fmt.Sprintf("The tool server refused the call (HTTP %d).", status)
	}
	c.log.Warn().Str("tool", tool).Str("cause", safeText(err)).Msg("a tool call got no result")
	return failure
}

// transportCodes are the SDK's own for a broken connection, which it reports in the same type as a server's answer.
var transportCodes = []int64{-32003, -32004, -32005}

// answerOf returns the error that the server itself answered with, if err is one.
func answerOf(err error) *jsonrpc.Error {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && !slices.Contains(transportCodes, answer.Code) {
		return answer
	}
	return nil
}

// resultText is what a model gets of a result. Structured content stands in when there is no text.
func resultText(result *mcp.CallToolResult) string {
	var parts []string
	hasText := false
	for _, content := range result.Content {
		text := "[The tool also gave content that is not text.]"
		switch c := content.(type) {
		case *mcp.TextContent:
			text, hasText = c.Text, hasText || !isBlank(c.Text)
		case *mcp.ResourceLink:
			text = c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil && c.Resource.Text != "" {
				text = c.Resource.Text
			}
		}
		parts = append(parts, text)
	}
	if structured, ok := result.StructuredContent.(string); ok && !hasText { // as transport.Read left it
		parts = slices.Insert(slices.DeleteFunc(parts, isBlank), 0, structured)
	}
	return strings.Join(parts, "\n")
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// transport gives the SDK a connection that is already open.
type transport struct{ mcp.Connection }

func (t transport) Connect(context.Context) (mcp.Connection, error) { return t, nil }

// Read turns a result's structured content into a string of its JSON. The SDK
// would decode it, and so round every integer above 2^53, such as an id.
func (t transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	const key = "structuredContent"
	msg, err := t.Connection.Read(ctx)
	response, ok := msg.(*jsonrpc.Response)
	if !ok || !bytes.Contains(response.Result, []byte(key)) {
		return msg, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(response.Result, &fields) == nil && fields[key] != nil && string(fields[key]) != "null" {
		fields[key], _ = json.Marshal(string(fields[key])) // A string always encodes,
		response.Result, _ = json.Marshal(fields)          // and so does what was just decoded.
	}
	return response, err
}
