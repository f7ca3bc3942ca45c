package relay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var (
	describedMu sync.Mutex
	described   = sync.OnceValue(func() *jsonschema.Compiler {
		compiler := jsonschema.NewCompiler()
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(OpenAPI()))
		if err == nil {
			err = compiler.AddResource("file:///openapi.json", doc)
		}
		if err != nil {
			panic(err)
		}
		return compiler
	})
)

// conforms holds a REST exchange against the OpenAPI document. Every test's calls pass through it.
func conforms(op *operation, sent []byte, r reply) error {
	describedMu.Lock()
	defer describedMu.Unlock()
	check := func(part string, value any) error {
		at := "file:///openapi.json#/paths/" + url.PathEscape(strings.ReplaceAll(Prefix+op.path, "/", "~1")) + "/" + strings.ToLower(op.method)
		schema, err := described().Compile(at + "/" + part + "/content/application~1json/schema")
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
	if r.status >= 300 {
		return check("responses/default", r.body)
	}
	var body any
	if json.Unmarshal(sent, &body) == nil && op.name != "verify_contract" { // Checking a bad contract succeeds.
		if err := check("requestBody", body); err != nil {
			return err
		}
	}
	return check("responses/"+strconv.Itoa(r.status), r.body)
}

func TestOpenAPIRefusesAWrongReply(t *testing.T) {
	state := newFixture(t).seated().a.ok("get_state")
	state.body["status"] = "asleep"
	if conforms(operationNamed("get_state"), nil, state) == nil {
		t.Error("a status that does not exist conforms")
	}
}

func TestOpenAPIHasExactlyTheRoutersMethods(t *testing.T) {
	var doc struct{ Paths map[string]object }
	tb := newFixture(t).seated()
	tb.a.must(json.Unmarshal(OpenAPI(), &doc))
	for path, item := range doc.Paths {
		route := wildcards.ReplaceAllString(strings.TrimPrefix(path, Prefix), "x")
		allowed := strings.Split(strings.ToLower(tb.owner.send(http.MethodPut, route, "").header.Get("Allow")), ", ")
		if len(allowed) != len(item) || slices.ContainsFunc(allowed, func(method string) bool { return item[method] == nil }) {
			t.Errorf("%s takes %v, and the document has %d methods", path, allowed, len(item))
		}
	}
	tb.owner.send(http.MethodGet, "relays/x/nothing", "").refused(404, "NOT_FOUND")
}

// The manual's tables are written by hand, so they pin the names that are promised.
func TestTheManualHasEveryOperationAndCode(t *testing.T) {
	manual, err := os.ReadFile("../docs/relay.md")
	if err != nil {
		t.Fatal(err)
	}
	inOneRow := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = regexp.QuoteMeta(cell)
		}
		if !regexp.MustCompile(`(?m)^\|.*` + strings.Join(cells, ".*")).Match(manual) {
			t.Errorf("no row has %v", cells)
		}
	}
	for _, op := range operations {
		route := strings.TrimSpace(op.method + " " + strings.TrimPrefix(strings.TrimPrefix(op.path, inRelay), "/"))
		if op.path == inRelay {
			route = op.method + " " + inRelay
		}
		inOneRow("`"+route+"`", op.dispatch, "`"+string(op.name)+"`")
	}
	for code, status := range httpStatus {
		inOneRow(fmt.Sprint(status), "`"+string(code)+"`")
	}
}
