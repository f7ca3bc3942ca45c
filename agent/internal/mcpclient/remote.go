package mcpclient

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/agent"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	goodbyeTime   = 5 * time.Second
)

// remote is an MCP connection over streamable HTTP. Each message goes through an SDK
// connection of its own, which may fail alone. They share one session, by its headers.
type remote struct {
	server    agent.ToolServer
	transport http.RoundTripper
	incoming  chan jsonrpc.Message
	large     chan struct{} // a place for each large answer that is being read

	life context.Context
	end  context.CancelFunc

	mu               sync.Mutex
	session, version string // from initialize
}

func newRemote(server agent.ToolServer, transport http.RoundTripper) *remote {
	r := &remote{server: server, transport: transport, incoming: make(chan jsonrpc.Message), large: make(chan struct{}, maxLargeAnswers)}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *remote) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-r.incoming:
		return msg, nil
	case <-r.life.Done():
		return nil, io.EOF
	}
}

// Write never fails, which would end the session. A call's failure is read as its answer.
func (r *remote) Write(ctx context.Context, msg jsonrpc.Message) error {
	call, ok := msg.(*jsonrpc.Request)
	if !ok || !call.IsCall() {
		_ = r.send(ctx, msg, nil) // Nobody waits for it, and the next call meets the same fault.
		return nil
	}
	go func() { // It ends with ctx or with the connection.
		if err := r.send(ctx, msg, call); err != nil {
			r.deliver(&jsonrpc.Response{ID: call.ID, Error: err})
		}
	}()
	return nil
}

// send posts msg. If that is a call, it delivers what comes back, up to the answer.
func (r *remote) send(ctx context.Context, msg jsonrpc.Message, call *jsonrpc.Request) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(r.life, cancel)()
	x := &exchange{remote: r, ctx: ctx, cancel: cancel}
	defer func() { err = x.finish(err) }()

	conn, err := (&mcp.StreamableClientTransport{Endpoint: r.server.URL, HTTPClient: &http.Client{Transport: x}, MaxEventSize: -1}).Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Write(ctx, msg); err != nil || call == nil {
		return err
	}
	for {
		msg, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		response, isResponse := msg.(*jsonrpc.Response)
		if !isResponse {
			r.deliver(msg)
		} else if response.ID == call.ID {
			if response.Error != nil {
				return response.Error
			}
			if call.Method == "initialize" {
				r.join(x.sessionID(), response.Result)
			}
			r.deliver(response)
			return nil
		}
	}
}

func (r *remote) deliver(msg jsonrpc.Message) {
	select {
	case r.incoming <- msg:
	case <-r.life.Done():
	}
}

func (r *remote) join(session string, initialized json.RawMessage) {
	var result struct{ ProtocolVersion string }
	_ = json.Unmarshal(initialized, &result) // The SDK refuses what has no version.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session, r.version = session, result.ProtocolVersion
}

func (r *remote) SessionID() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.session
}

// RoundTrip adds the session's headers, and the server's own unless it has redirected to another host.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Response == nil || strings.HasPrefix(r.server.URL+"/", req.URL.Scheme+"://"+req.URL.Host+"/") {
		for name, value := range r.server.Headers {
			req.Header.Set(name, value)
		}
	}
	r.mu.Lock()
	if r.session != "" {
		req.Header.Set(sessionHeader, r.session)
	}
	if r.version != "" {
		req.Header.Set(versionHeader, r.version)
	}
	r.mu.Unlock()
	return r.transport.RoundTrip(req)
}

// Close tells the server that the session is over.
func (r *remote) Close() error {
	closed := r.life.Err() != nil
	r.end()
	if closed || r.SessionID() == "" {
		return nil
	}
	req, err := http.NewRequest(http.MethodDelete, r.server.URL, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: r, Timeout: goodbyeTime}).Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
