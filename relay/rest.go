package relay

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

var wildcards = regexp.MustCompile(`\{(\w+)\}`)

// routes groups the operations by path.
func routes() map[string][]*operation {
	byPath := map[string][]*operation{}
	for _, op := range operations {
		byPath[op.path] = append(byPath[op.path], op)
	}
	return byPath
}

func (s *Service) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for path, ops := range routes() {
		endpoint := newEndpoint(ops)
		mux.Handle(Prefix+path, s.handle(endpoint.serve))
	}
	mux.Handle(Prefix+inRelay+"/events", s.handle(serveEvents))
	mux.HandleFunc(Prefix+"mcp", s.serveMCP)
	mux.Handle("/", s.handle(func(http.ResponseWriter, *request) error {
		return rules.Refuse(rules.NotFound, "There is no such route.")
	}))
	return mux
}

// handle identifies the caller of a REST route, and writes its error.
func (s *Service) handle(serve func(http.ResponseWriter, *request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, err := s.identify(r, true)
		if err == nil {
			err = serve(w, &request{Service: s, http: r, caller: c})
		}
		if err != nil {
			refusal := s.refusalOf(w.Header(), err)
			body := fieldsOf(refusal)
			body["ok"] = false
			writeRefusal(w, refusal, body)
		}
	}
}

// endpoint is the operations at one path.
type endpoint struct {
	byMethod map[string][]*operation
	methods  []string
	inPath   []string // the fields that the path holds
	inQuery  []string // the fields of its GET, all numbers or booleans
}

func newEndpoint(ops []*operation) *endpoint {
	e := &endpoint{byMethod: map[string][]*operation{}, inPath: ops[0].pathFields()}
	for _, op := range ops {
		if e.byMethod[op.method] == nil {
			e.methods = append(e.methods, op.method)
		}
		e.byMethod[op.method] = append(e.byMethod[op.method], op)
		if op.method == http.MethodGet {
			e.inQuery = op.queryFields()
		}
	}
	return e
}

// pathFields are the fields of the input that the path holds.
func (op *operation) pathFields() (names []string) {
	for _, match := range wildcards.FindAllStringSubmatch(strings.TrimPrefix(op.path, inRelay), -1) {
		names = append(names, match[1])
	}
	return names
}

// queryFields are the other fields of a GET's input.
func (op *operation) queryFields() []string {
	return slices.DeleteFunc(schemaOf(op.input).PropertyOrder, func(name string) bool { return slices.Contains(op.pathFields(), name) })
}

func (e *endpoint) serve(w http.ResponseWriter, r *request) error {
	ops := e.byMethod[r.http.Method]
	if ops == nil {
		return wrongMethod(w, e.methods...)
	}
	if err := r.admit(ops[0]); err != nil { // Those that share a route share its audience.
		return err
	}
	args, err := e.arguments(w, r.http)
	if err != nil {
		return err
	}
	op, err := pick(ops, args)
	if err != nil {
		return err
	}
	reply, err := op.invoke(r, args)
	if err != nil {
		return err
	}
	body, err := success(reply)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if ack, ok := reply.(interface{ isDuplicate() bool }); ok && op.creates && !ack.isDuplicate() {
		status = http.StatusCreated
	}
	writeJSON(w, status, body)
	return nil
}

// admit checks the caller against an operation, and against the relay in the path.
func (r *request) admit(op *operation) (err error) {
	if err = r.caller.may(op); err == nil && op.isInRelay() {
		r.relay, err = r.caller.relayNamed(r.http.PathValue("relay_id"))
	}
	return err
}

func wrongMethod(w http.ResponseWriter, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return rules.Refuse(rules.MethodNotAllowed, "This route takes %s.", strings.Join(allowed, " and "))
}

func (e *endpoint) arguments(w http.ResponseWriter, r *http.Request) (args arguments, err error) {
	if r.Method == http.MethodPost {
		args, err = bodyArguments(w, r)
	} else {
		args, err = e.queryArguments(r)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range e.inPath {
		args[name], _ = json.Marshal(r.PathValue(name)) // A string always has JSON.
	}
	return args, nil
}

func bodyArguments(w http.ResponseWriter, r *http.Request) (arguments, error) {
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	return parseArguments(body)
}

func (e *endpoint) queryArguments(r *http.Request) (arguments, error) {
	args, query := arguments{}, r.URL.Query()
	for _, name := range e.inQuery {
		switch value := query.Get(name); value {
		case "":
		case "true", "false":
			args[name] = []byte(value)
		default:
			n, err := number(name, value)
			if err != nil {
				return nil, err
			}
			args[name] = strconv.AppendUint(nil, n, 10)
		}
	}
	return args, nil
}

func number(name, value string) (uint64, error) {
	n, err := strconv.ParseUint(value, 10, 63)
	if err != nil {
		return 0, rules.Refuse(rules.InvalidRequest, "%s must be a whole number, 0 or more.", name)
	}
	return n, nil
}

// pick chooses among the operations of one route.
func pick(ops []*operation, args arguments) (*operation, error) {
	if len(ops) == 1 {
		return ops[0], nil
	}
	chosen, names := args.take("operation"), make([]string, len(ops))
	for i, op := range ops {
		if op.dispatch == chosen {
			return op, nil
		}
		names[i] = op.dispatch
	}
	return nil, rules.Refuse(rules.InvalidRequest, "operation must be one of %s.", strings.Join(names, ", "))
}
