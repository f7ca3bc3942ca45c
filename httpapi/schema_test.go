package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/relay"
	"github.com/turnlog/turnlog/sse"
)

// schemas compiles each schema once.
type schemas struct {
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

func newSchemas() *schemas {
	s := &schemas{compiler: jsonschema.NewCompiler()}
	s.compiler.AssertFormat()
	return s
}

func (s *schemas) add(address string, content []byte) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	if err != nil {
		return err
	}
	return s.compiler.AddResource(address, doc)
}

func (s *schemas) compile(t *testing.T, address string) *jsonschema.Schema {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	schema, err := s.compiler.Compile(address)
	must(t, err)
	return schema
}

func (s *schemas) validate(t *testing.T, address, body string) {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	must(t, err)
	if err := s.compile(t, address).Validate(value); err != nil {
		t.Fatalf("%.1000s\n%v", body, err)
	}
}

// description is the OpenAPI document with the relay's part, and a router made from it.
type description struct {
	*schemas
	Paths map[string]map[string]struct {
		Security  []map[string][]string
		Responses map[string]struct {
			Description string
			Content     map[string]any
		}
	}
	content []byte
	router  *http.ServeMux
}

const openAPIAddress = "urn:turnlog:openapi"

var loadDescription = sync.OnceValues(func() (d *description, err error) {
	d = &description{schemas: newSchemas(), router: http.NewServeMux()}
	bare := &Handler{opts: Options{Journal: new(journal.Journal), Hub: new(sse.Hub), Metrics: http.NotFoundHandler()}}
	if d.content, err = describeAPI(bare.routes(), relay.OpenAPI()); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(d.content, d); err != nil {
		return nil, err
	}
	for _, pattern := range d.patterns() {
		d.router.Handle(pattern, http.NotFoundHandler())
	}
	return d, d.add(openAPIAddress, d.content)
})

func (d *description) patterns() (patterns []string) {
	for path, methods := range d.Paths {
		for method := range methods {
			patterns = append(patterns, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(patterns)
	return patterns
}

func pointer(parts ...string) (p string) {
	for _, part := range parts {
		p += "/" + url.PathEscape(strings.ReplaceAll(part, "/", "~1"))
	}
	return p
}

// checkAgainstOpenAPI holds a reply's status, type, error code and body against its route's description, if it has one.
func checkAgainstOpenAPI(t *testing.T, req *http.Request, r reply) {
	t.Helper()
	d, err := loadDescription()
	must(t, err)
	_, pattern := d.router.Handler(req)
	method, path, found := strings.Cut(pattern, " ")
	if !found || req.Method != method {
		return
	}
	method = strings.ToLower(method)
	status := strconv.Itoa(r.status)
	if r.status == 500 || r.status == 501 || (r.status >= 400 && strings.HasPrefix(path, relayPrefix)) {
		status = "default"
	}
	response, described := d.Paths[path][method].Responses[status]
	contentType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	if _, anyType := response.Content["*/*"]; anyType {
		return
	}
	location := "#" + pointer("paths", path, method, "responses", status)
	if _, typed := response.Content[contentType]; !described || (!typed && (r.body != "" || response.Content != nil)) {
		t.Fatalf("%s: %d with %q is not described", pattern, r.status, contentType)
	}
	if r.status >= 400 && !strings.HasPrefix(path, relayPrefix) {
		contains(t, response.Description, "`"+bodyOf[errorReply](r).Error.Code+"`")
	}
	if contentType == "application/json" {
		d.validate(t, openAPIAddress+location+pointer("content", contentType, "schema"), r.body)
	}
}

func TestOpenAPIHasOnlyWhatIsServed(t *testing.T) {
	s := start(t, setup{prepare: func(_ *server, opts *Options) { opts.Metrics = nil }})
	paths := bodyOf[description](s.do("GET /openapi.json", "").is(200)).Paths
	equal(t, "has metrics, a relay and backups", fmt.Sprint(paths["/metrics"] != nil, paths["/relay/v1/relays"] != nil, paths["/v1/backup"] != nil), "false false true")
}

// The manual's tables are written by hand.
func TestTheManualHasEveryRouteAndCode(t *testing.T) {
	manual, err := os.ReadFile("../docs/api.md")
	must(t, err)
	failures := []failure{errNoRoute, errWrongMethod, errInternal, errNotImplemented}
	for _, rt := range start(t, setup{}).handler.routes() {
		failures = append(failures, rt.failures()...)
		contains(t, string(manual), fmt.Sprintf("| `%s` | %s |", strings.Replace(rt.pattern, "/v1/sessions/{sid}", "…", 1), cmp.Or(rt.scope, "none")))
	}
	for _, code := range errorCodes {
		i := slices.IndexFunc(failures, func(f failure) bool { return f.Code == code })
		if i < 0 || !regexp.MustCompile(fmt.Sprintf("(?m)^\\| %d \\|[^|]*`%s`", failures[i].status, code)).Match(manual) {
			t.Errorf("no route or no row has %s", code)
		}
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	d, err := loadDescription()
	must(t, err)
	for _, match := range regexp.MustCompile(`"\$ref": ?"([^"]+)"`).FindAllSubmatch(d.content, -1) {
		ref := string(match[1])
		if strings.HasPrefix(ref, "#/components/headers/") {
			ref += "/schema"
		}
		d.compile(t, openAPIAddress+ref)
	}
}

func TestOpenAPIDescribesTheRelay(t *testing.T) {
	s := start(t, setup{Options: Options{Token: ownerToken}, prepare: mountRelay})
	d, err := loadDescription()
	must(t, err)
	served := bodyOf[description](s.as("").do("GET /openapi.json", "").is(200))
	equal(t, "routes", fmt.Sprint(served.patterns()), fmt.Sprint(d.patterns()))

	id := s.do("POST /relay/v1/relays", `{"title":"Plan","brief":"A plan."}`).is(201).field("relay_id")
	routes := slices.DeleteFunc(d.patterns(), func(p string) bool { return !strings.Contains(p, relayPrefix) })
	slices.SortStableFunc(routes, func(a, b string) int { return strings.Index(a, "DELETE") - strings.Index(b, "DELETE") })
	equal(t, "has routes", len(routes) > 20, true)
	for _, pattern := range routes {
		request := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, id)
		body := "{}"
		if strings.HasSuffix(pattern, "/mcp") {
			body = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
		}
		r := s.do(request+"?wait_seconds=0", body, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		if r.status == 405 || r.status >= 500 || strings.Contains(r.body, "no such route") {
			t.Errorf("%s: %d %s", pattern, r.status, r.body)
		}
	}
}

// The protocol's own schemas are not part of this repository.
const (
	protocolFolder  = "../../shared/wire/schema"
	protocolAddress = "https://looprig.dev/serve/v1/"
)

// addedCodes are the codes that the protocol's routes can give here, and that its schema lacks.
var addedCodes = []string{"unauthorized", "forbidden", "read_only", "not_found", "method_not_allowed", "queue_full", "overloaded", "store_full"}

var loadProtocol = sync.OnceValues(func() (*schemas, error) {
	files, err := filepath.Glob(protocolFolder + "/*.schema.json")
	if len(files) == 0 {
		return nil, err
	}
	s := newSchemas()
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		content = regexp.MustCompile(`("enum": ?\[\s*)"internal"`).ReplaceAll(content, fmt.Appendf(nil, `${1}"%s","internal"`, strings.Join(addedCodes, `","`)))
		if err := s.add(protocolAddress+filepath.Base(file), content); err != nil {
			return nil, err
		}
	}
	return s, nil
})

// checkAgainstProtocol does nothing without the schemas. TestProtocolSchemas reports that.
func checkAgainstProtocol(t *testing.T, schema, body string) {
	t.Helper()
	protocol, err := loadProtocol()
	must(t, err)
	if protocol != nil {
		protocol.validate(t, protocolAddress+schema+".schema.json", body)
	}
}

func TestProtocolSchemas(t *testing.T) {
	if protocol, _ := loadProtocol(); protocol == nil && os.Getenv("CI") != "true" {
		t.Skip("the protocol's schemas are not in " + protocolFolder)
	} else if protocol == nil {
		t.Fatal("the protocol's schemas cannot be read from " + protocolFolder)
	}
	s := start(t, setup{})
	check := func(schema, request, body string, status int) {
		t.Helper()
		checkAgainstProtocol(t, schema, s.do(request, body).is(status).body)
	}
	check("session_list", "GET /v1/sessions", "", 200)
	check("capabilities", "GET /v1/capabilities", "", 200)
	check("create_response", "POST /v1/sessions", "", 201)
	check("create_response", "POST /v1/sessions", say("hi"), 201)

	of := s.create("")
	stream := s.follow(of.get("/events?from_journal_seq=0"))
	for _, input := range []string{"/tool", "hello <b>", "/fail", "/ask"} {
		check("input_response", of.post("/input"), say(input), 200)
	}
	gate := s.await(of, reader.WaitingOnGate).WaitingGateID
	check("session_status", of.get("/status"), "", 200)
	check("gate_accepted_response", of.post("/gates/"+gate.String()), `{"action":"Approve"}`, 202)
	frames := stream.until("UserInputRequested")
	check("interrupt_response", of.post("/interrupt"), "", 200)
	check("restore_response", of.post("/restore"), "", 200)
	check("session_status", of.get("/status"), "", 200)
	check("session_list", "GET /v1/sessions?limit=1", "", 200)
	check("event_journal_page", of.get("/journal"), "", 200)
	check("event_journal_page", of.get("/journal?from_journal_seq=999"), "", 200)

	kinds := map[string]bool{}
	for _, f := range append(frames, stream.until("SessionIdle")...) {
		if f.name != "" {
			checkAgainstProtocol(t, f.name+"_frame", f.data)
			kinds[bodyOf[struct{ Kind string }](reply{t: t, body: f.data}).Kind] = true
		}
	}
	equal(t, "kinds", fmt.Sprint(slices.Sorted(maps.Keys(kinds))), "[ input_queued token_delta tool_call_completed tool_call_started]")
}
