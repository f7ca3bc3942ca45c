package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// The JSON-RPC codes of refusals by the endpoint itself.
const (
	codeAuth        = -32001
	codeRateLimited = -32029
)

// exchange is one HTTP request to the endpoint. It reaches the tool in the context.
type exchange struct {
	request *request
	header  http.Header
	// refused is set by a tool whose failure is to be the HTTP status, not a result.
	refused chan *rules.Error
}

type exchangeKey struct{}

func exchangeIn(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// rpcMessage is what the endpoint needs of a message before the SDK has it.
type rpcMessage struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name rules.Op `json:"name"`
	} `json:"params"`
}

// toolServers has a server for each kind of caller, with just the tools that it may use.
var toolServers = sync.OnceValue(func() map[rules.Audience]*mcp.Server {
	servers := map[rules.Audience]*mcp.Server{}
	for _, audience := range []rules.Audience{rules.ForOwner, rules.ForAgents, rules.ForModerator, rules.ForStrangers} {
		server := mcp.NewServer(&mcp.Implementation{Name: "turnlog-relay", Version: "1"}, &mcp.ServerOptions{
			Instructions: text("mcp", nil),
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
			SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
		})
		for _, op := range operations {
			if op.audience&audience != 0 {
				server.AddTool(op.tool(audience), op.callTool)
			}
		}
		server.AddReceivingMiddleware(callUnlisted)
		servers[audience] = server
	}
	return servers
})

// callUnlisted lets a tool that is not the caller's refuse it as REST does, where the SDK would call it unknown.
func callUnlisted(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
			if op := operationNamed(rules.Op(call.Params.Name)); op != nil && exchangeIn(ctx).request.caller.may(op) != nil {
				return op.callTool(ctx, call)
			}
		}
		return next(ctx, method, req)
	}
}

func newMCPHandler() http.Handler {
	return mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return toolServers()[rules.AudienceOf(exchangeIn(r.Context()).request.caller.role)]
	}, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		DisableLocalhostProtection: true, // The server has its own, which knows about proxies.
	})
}

// tool describes an operation. A token names its relay, but the owner has to.
func (op *operation) tool(audience rules.Audience) *mcp.Tool {
	input := withoutNulls(schemaOf(op.input))
	if audience == rules.ForOwner && op.isInRelay() {
		input.Properties["relay_id"] = &jsonschema.Schema{Type: "string"}
		input.Required = append(input.Required, "relay_id")
	}
	return &mcp.Tool{
		Name: string(op.name), Description: op.about, InputSchema: input,
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint:    op.readOnly,
			DestructiveHint: new(op.method == http.MethodDelete || op.name == rules.OpClose),
			OpenWorldHint:   new(false),
		},
	}
}

// serveMCP takes nobody for the owner without a token, so that an agent whose header is missing is told so.
func (s *Service) serveMCP(w http.ResponseWriter, r *http.Request) {
	c, err := s.identify(r, r.Header.Get("Authorization") != "")
	s.serveTools(w, &request{Service: s, http: r, caller: c}, err)
}

// serveTools answers one JSON-RPC message from a caller who was identified, or refused with err.
func (s *Service) serveTools(w http.ResponseWriter, r *request, err error) {
	var message rpcMessage
	body, readErr := readBody(w, r.http)
	_ = json.Unmarshal(body, &message) // admitMessage refuses a malformed one, after the caller is checked.
	if err == nil {
		err = r.admitMessage(w, message, body, readErr)
	}
	if err != nil {
		writeRPCRefusal(w, message.ID, s.refusalOf(w.Header(), err))
		return
	}

	x := &exchange{request: r, header: w.Header().Clone(), refused: make(chan *rules.Error, 1)}
	inner := r.http.Clone(context.WithValue(r.http.Context(), exchangeKey{}, x))
	inner.Body = io.NopCloser(bytes.NewReader(body))
	inner.Header.Set("Content-Type", "application/json")
	inner.Header.Set("Accept", "application/json, text/event-stream") // The reply is JSON either way.
	s.mcp.ServeHTTP(&refusingWriter{ResponseWriter: w, exchange: x, id: message.ID}, inner)
}

// admitMessage refuses what is not for the SDK to answer.
func (r *request) admitMessage(w http.ResponseWriter, message rpcMessage, body []byte, readErr error) error {
	var op *operation
	if message.Method == "tools/call" {
		op = operationNamed(message.Params.Name)
	}
	switch {
	case r.http.Method != http.MethodPost:
		return wrongMethod(w, http.MethodPost)
	case r.caller.role == "" && (op == nil || op.audience != rules.ForAnyone):
		return unauthorized()
	case readErr != nil:
		return readErr
	}
	if _, err := jsonrpc.DecodeMessage(body); err != nil { // A batch would count as one request.
		return rules.Refuse(rules.InvalidRequest, "The body must be one JSON-RPC message.")
	}
	if r.caller.role == rules.Moderator {
		return r.as(r.caller, r.caller.relay, func(*room) error { return nil })
	}
	return nil
}

func (op *operation) callTool(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	x := exchangeIn(ctx)
	body, err := op.runTool(x.request, call.Params.Arguments)
	if err == nil {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}}, nil
	}
	refusal := x.request.refusalOf(x.header, err)
	if code := rpcCode(refusal); code == codeAuth || code == codeRateLimited {
		x.refused <- refusal
	}
	body, err = event.Marshal(fieldsOf(refusal))
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}}, err
}

func (op *operation) runTool(r *request, sent []byte) ([]byte, error) {
	if err := r.caller.may(op); err != nil {
		return nil, err
	}
	args, err := parseArguments(sent)
	if err != nil {
		return nil, err
	}
	if r.relay = r.caller.relay; r.caller.role == rules.Owner && op.isInRelay() {
		if r.relay, err = r.caller.relayNamed(args.take("relay_id")); err != nil {
			return nil, err
		}
	}
	reply, err := op.invoke(r, args)
	if err != nil {
		return nil, err
	}
	return success(reply)
}

func rpcCode(refusal *rules.Error) int {
	switch refusal.Code {
	case rules.Unauthorized, rules.ModeratorIsStopped, rules.ModeratorNotEntitled:
		return codeAuth
	case rules.RateLimited:
		return codeRateLimited
	case rules.Internal, rules.Unavailable:
		return jsonrpc.CodeInternalError
	}
	return jsonrpc.CodeInvalidRequest
}

// writeRPCRefusal keeps REST's status and headers.
func writeRPCRefusal(w http.ResponseWriter, id json.RawMessage, refusal *rules.Error) {
	failure := object{"code": rpcCode(refusal), "message": refusal.Message, "data": fieldsOf(refusal)}
	writeRefusal(w, refusal, object{"jsonrpc": "2.0", "id": id, "error": failure})
}

// refusingWriter sends the SDK's reply, unless the tool has refused its caller:
// a token can be replaced during a long poll, and a redemption has its own limit.
type refusingWriter struct {
	http.ResponseWriter
	exchange *exchange
	id       json.RawMessage
	replaced bool
}

func (w *refusingWriter) WriteHeader(status int) {
	if !w.replace() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *refusingWriter) Write(data []byte) (int, error) {
	if w.replace() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (w *refusingWriter) replace() bool {
	select {
	case refusal := <-w.exchange.refused:
		w.replaced = true
		writeRPCRefusal(w.ResponseWriter, w.id, refusal)
	default:
	}
	return w.replaced
}

func (w *refusingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
