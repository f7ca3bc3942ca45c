package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
)

// serveFlag makes the test binary an MCP server of the sort that the next argument names.
const serveFlag = "-serve-mcp"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveFlag {
		serveStdio(os.Args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

func serveStdio(sort string) {
	input := bufio.NewReader(os.Stdin)
	first, _ := input.ReadString('\n')
	opens := strings.Contains(first, `"initialize"`)
	switch {
	case sort == "noisy":
		fmt.Println("Server running on stdio with sk-secret")
	case sort == "rmcp" && !opens:
		os.Exit(1)
	case sort == "newest" && opens:
		fmt.Println(`{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"only 2026-07-28"}}`)
		first = ""
	}
	all := io.NopCloser(io.MultiReader(strings.NewReader(first), input))
	_ = newServer(sort == "busy").Run(context.Background(), &mcp.IOTransport{Reader: all, Writer: os.Stdout})
}

// newServer has one tool, "do". A busy one lists no tools while a call is held.
func newServer(busy bool) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	held, released := make(chan struct{}), make(chan struct{})
	s.AddTool(&mcp.Tool{Name: "do", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in struct {
			Print, Then string
			Bytes       int
			Result      *mcp.CallToolResult
			Structured  json.RawMessage
		}
		if err := json.Unmarshal(req.Params.Arguments, &in); err != nil {
			return nil, err
		}
		fmt.Print(in.Print)
		switch in.Then {
		case "hold":
			close(held)
			select {
			case <-released:
			case <-ctx.Done():
			}
		case "await":
			<-held
		case "release":
			close(released)
		}
		if in.Result == nil {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done" + strings.Repeat("x", in.Bytes)}}}, nil
		}
		if in.Structured != nil {
			in.Result.StructuredContent = in.Structured
		}
		return in.Result, nil
	})
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			select {
			case <-held:
				if busy && method == "tools/list" {
					<-released
				}
			default:
			}
			return next(ctx, method, req)
		}
	})
	return s
}

func program(command ...string) Options {
	return Options{Server: agent.ToolServer{Name: "s", Command: command}, Program: proc.Spec{Command: command}}
}

func overStdio(t *testing.T, sort string) Options {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return program(self, serveFlag, sort)
}

func at(t *testing.T, url string) Options {
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	return Options{Server: agent.ToolServer{Name: "s", URL: url}, Transport: transport}
}

func behind(t *testing.T, handler http.HandlerFunc) Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return at(t, server.URL+"/mcp?key=sk-secret")
}

// overHTTP serves the SDK's server, but hands to fault each request that has that word in it.
func overHTTP(t *testing.T, opts mcp.StreamableHTTPOptions, fault http.HandlerFunc) Options {
	s := newServer(false)
	t.Cleanup(func() {
		for session := range s.Sessions() {
			t.Error("a session was left open")
			session.Close()
		}
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &opts)
	return behind(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case r.Header.Get(sessionHeader) != "" && r.Header.Get(versionHeader) == "":
			t.Errorf("no protocol version on %s %s", r.Method, body)
		case bytes.Contains(body, []byte("fault")):
			fault(w, r)
		default:
			handler.ServeHTTP(w, r)
		}
	})
}

// client is a connection whose log is kept, and searched for secrets at the end.
type client struct {
	*Conn
	t      *testing.T
	logged strings.Builder
}

func connect(t *testing.T, opts Options) *client {
	t.Helper()
	c := &client{t: t}
	opts.Log = zerolog.New(zerolog.SyncWriter(&c.logged))
	var err error
	if c.Conn, err = Dial(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if c.Close(); strings.Contains(c.logged.String(), "sk-secret") {
			t.Errorf("the log has a secret: %s", &c.logged)
		}
	})
	return c
}

func (c *client) do(input string) agent.Result {
	return c.Call(c.t.Context(), "do", json.RawMessage(input), nil, 5*time.Minute)
}

// hold starts a call, and returns once the server has it.
func (c *client) hold() (result <-chan agent.Result) {
	held := make(chan agent.Result, 1)
	go func() { held <- c.do(`{"then":"hold"}`) }()
	c.do(`{"then":"await"}`)
	return held
}

var done = agent.Result{Text: "done"}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.200q, want %.200q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s = %.300q, want it to contain %q", what, got, want)
	}
}
