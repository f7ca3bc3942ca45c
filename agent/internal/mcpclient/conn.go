// Package mcpclient is a connection to an MCP tool server that many sessions share.
//
// The MCP SDK ends a whole connection at the first thing that it cannot read. The
// transports here stand between it and the server, so that:
//   - what is not a message is skipped;
//   - an answer that is too large, broken or refused fails its own call and no other;
//   - no answer takes more than [MaxAnswerBytes] to read;
//   - nothing that a server says reaches the log or an error's text.
package mcpclient

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
)

// The limits on a server.
const (
	StartTimeout   = time.Minute // npx may have to download it first
	MaxAnswerBytes = 16 << 20
	maxTools       = 1024
)

// The protocol versions to open with. The SDK's newest begins with server/discover, and falls back.
const (
	newestVersion     = ""
	initializeVersion = "2025-11-25"
)

var errTooManyTools = fmt.Errorf("it has more than %d tools", maxTools)

// Options say how to reach a server.
type Options struct {
	Server    agent.ToolServer
	Program   proc.Spec         // how to run it, if it is a command
	Transport http.RoundTripper // if it has a URL
	Log       zerolog.Logger
}

// Conn is one life of a server. Call may be used concurrently, the other methods one at a time.
type Conn struct {
	Tools []*mcp.Tool // as last listed

	log     zerolog.Logger
	session *mcp.ClientSession
	stdio   *stdio // nil over HTTP

	calls atomic.Int32 // that are running
	doubt atomic.Bool  // a call went unanswered, or the tools have changed
}

// Dial starts or reaches a server, and lists its tools. Its error is a [*StartError].
func Dial(ctx context.Context, opts Options) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	if len(opts.Server.Command) == 0 {
		return dial(ctx, opts, newestVersion)
	}
	// Programs built on older rmcp exit at any first request but initialize.
	c, err := dial(ctx, opts, initializeVersion)
	if answerOf(err) != nil {
		if c, err := dial(ctx, opts, newestVersion); err == nil {
			return c, nil
		}
	}
	return c, err
}

func dial(ctx context.Context, opts Options, version string) (c *Conn, err error) {
	c = &Conn{log: opts.Log.With().Str("tool_server", opts.Server.Name).Logger()}
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	var wire mcp.Connection
	if len(opts.Server.Command) == 0 {
		wire = newRemote(opts.Server, opts.Transport)
	} else {
		process, err := proc.Start(opts.Program)
		if err != nil {
			return nil, &StartError{Cause: proc.LikelyCause(nil, err), safe: err.Error()}
		}
		c.stdio = newStdio(process, c.log)
		wire = c.stdio
		options.ToolListChangedHandler = func(context.Context, *mcp.ToolListChangedRequest) { c.doubt.Store(true) }
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "turnlog", Version: "1"}, options)
	if c.session, err = client.Connect(ctx, transport{wire}, &mcp.ClientSessionOptions{ProtocolVersion: version}); err == nil {
		err = c.list(ctx)
	}
	if err != nil {
		c.Close()
		_ = wire.Close() // if no session came to own it
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *Conn) list(ctx context.Context) error {
	tools, err := abandonable(ctx, func() (tools []*mcp.Tool, err error) {
		for tool, err := range c.session.Tools(ctx, nil) {
			if err != nil {
				return nil, err
			}
			if tools = append(tools, tool); len(tools) > maxTools {
				return nil, errTooManyTools
			}
		}
		return tools, nil
	})
	if err == nil {
		c.Tools = tools
	}
	return err
}

// ToolNames are the names of c.Tools.
func (c *Conn) ToolNames() (names []string) {
	for _, tool := range c.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// Healthy lists the tools again, unless the server is a process that has given no reason to.
// One that is silent for patience may be busy with other calls, and is not judged until they end.
func (c *Conn) Healthy(ctx context.Context, patience time.Duration) bool {
	if c.stdio != nil {
		select {
		case <-c.stdio.process.Done():
			return false
		default:
		}
		if !c.doubt.Swap(false) {
			return true
		}
	}
	for ctx.Err() == nil {
		busy := c.calls.Load() > 0
		probe, cancel := context.WithTimeout(ctx, patience)
		err := c.list(probe)
		cancel()
		if err == nil {
			return true
		}
		if !busy && c.calls.Load() == 0 {
			break
		}
		for c.calls.Load() > 0 && ctx.Err() == nil { // Each has its timeout.
			time.Sleep(20 * time.Millisecond)
		}
	}
	c.doubt.Store(true)
	return false
}

// Close ends the connection, and the server if it is a process.
func (c *Conn) Close() {
	if c.stdio != nil {
		c.stdio.process.Stop()
	}
	if c.session != nil {
		_ = c.session.Close() // An error only repeats why we leave.
	}
}

// abandonable stops waiting for request when ctx ends, which a write to a process
// that has stopped reading does not. Such a write ends with its connection.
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
