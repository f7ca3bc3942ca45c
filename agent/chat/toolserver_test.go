package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
)

// stdioFlag makes the test binary an MCP server.
const stdioFlag = "-serve-mcp"

type toolInput struct {
	Text string
	N    int
}

func addTool(s *mcp.Server, name string, run func(toolInput) string) {
	tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
	s.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in toolInput
		err := json.Unmarshal(req.Params.Arguments, &in)
		text := run(in)
		if text == "refused" {
			return nil, &jsonrpc.Error{Code: -32000, Message: "busy"}
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: text == "broken"}, err
	})
}

// addWhoami adds a tool that tells what its call's _meta says.
func addWhoami(s *mcp.Server) {
	tool := &mcp.Tool{Name: "whoami", InputSchema: json.RawMessage(`{"type":"object"}`)}
	s.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		meta := req.Params.Meta
		text, err := json.Marshal([]any{meta["turnlog/session_id"], meta["turnlog/owner"], meta["turnlog/metadata"]})
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, err
	})
}

func serveStdio() {
	s := mcp.NewServer(&mcp.Implementation{Name: "stdio"}, nil)
	addTool(s, "pid", func(toolInput) string { return strconv.Itoa(os.Getpid()) })
	addTool(s, "getenv", func(in toolInput) string { return "<" + os.Getenv(in.Text) + ">" })
	addTool(s, "die", func(toolInput) string { os.Exit(1); return "" })
	addWhoami(s)
	_ = s.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

func stdioServer(t *testing.T) agent.ToolServer {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return agent.ToolServer{Name: "p", Command: []string{self, stdioFlag}, Trusted: true}
}

// httpTools is an MCP server over HTTP that remembers what it ran.
type httpTools struct {
	agent.ToolServer
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	hangUps atomic.Int32
	release chan struct{}

	mu      sync.Mutex
	runs    []string
	servers []*mcp.Server
}

func newTools(t *testing.T, trusted bool) *httpTools {
	h := &httpTools{release: make(chan struct{})}
	h.restart()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer tools" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("hang up")) {
			h.hangUps.Add(1)
			panic(http.ErrAbortHandler)
		}
		h.handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		h.unblock()
		server.Close()
		for _, s := range h.servers {
			for session := range s.Sessions() {
				session.Close()
			}
		}
	})
	h.ToolServer = agent.ToolServer{Name: "t", URL: server.URL, Headers: map[string]string{"Authorization": "Bearer tools"}, Trusted: trusted}
	return h
}

func (h *httpTools) unblock() {
	select {
	case <-h.release:
	default:
		close(h.release)
	}
}

// restart forgets the MCP sessions.
func (h *httpTools) restart() {
	s := mcp.NewServer(&mcp.Implementation{Name: "http"}, nil)
	for name, run := range map[string]func(toolInput) string{
		"echo":     func(in toolInput) string { return in.Text },
		"repeat":   func(in toolInput) string { return strings.Repeat(in.Text, in.N) },
		"odd.name": func(toolInput) string { return "odd" },
		"block":    func(toolInput) string { <-h.release; return "late" },
	} {
		addTool(s, name, func(in toolInput) string {
			h.mu.Lock()
			h.runs = append(h.runs, name+"("+in.Text+")")
			h.mu.Unlock()
			return run(in)
		})
	}
	h.servers = append(h.servers, s)
	h.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil))
}

func (h *httpTools) ran() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.runs, " ")
}

func (h *httpTools) options() Options { return Options{ToolServers: []agent.ToolServer{h.ToolServer}} }

func echo(text string) string { return `/call echo {"text":"` + text + `"}` + "\n" }
