package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

const (
	maxBodyBytes = 512 << 10
	inRelay      = "relays/{relay_id}"
)

// operation is one thing that can be asked of the service, on either transport.
type operation struct {
	name     rules.Op
	audience rules.Audience
	about    string // for a model
	readOnly bool

	method, path string // below Prefix; a {wildcard} is a field of the input
	dispatch     string // where operations share a route, the "operation" that picks this one
	creates      bool   // REST answers 201

	input, output reflect.Type
	run           func(*request, arguments) (any, error)
}

// request is one call of an operation.
type request struct {
	*Service
	http   *http.Request
	caller caller
	relay  uuid.UUID // if the operation is within one
}

// arguments are an input's fields, from a body, a path and a query, or from a tool call.
type arguments map[string]json.RawMessage

// define makes an operation of a function. Its route is a method and a path,
// which is within a relay if it is empty or starts with a slash.
func define[In, Out any](name rules.Op, audience rules.Audience, route string, run func(*request, In) (Out, error), about string) *operation {
	method, path, _ := strings.Cut(route, " ")
	if path == "" || path[0] == '/' {
		path = inRelay + path
	}
	return &operation{
		name: name, audience: audience, about: about, readOnly: method == http.MethodGet, method: method, path: path,
		input: reflect.TypeFor[In](), output: reflect.TypeFor[Out](),
		run: func(r *request, args arguments) (any, error) {
			var in In
			if err := args.decode(&in); err != nil {
				return nil, err
			}
			return run(r, in)
		},
	}
}

// write makes an operation of a command.
func write[C rules.Command](path, about string) *operation {
	name, audience := rules.Header(*new(C))
	return define(name, audience, "POST "+path, func(r *request, cmd C) (written, error) {
		res, err := r.store(cmd)
		return writtenOf(res), err
	}, about)
}

func (op *operation) creating() *operation {
	op.creates = true
	return op
}

func (op *operation) reading() *operation {
	op.readOnly = true
	return op
}

func (op *operation) dispatchedAs(name string) *operation {
	op.dispatch = name
	return op
}

func (op *operation) isInRelay() bool { return strings.HasPrefix(op.path, inRelay) }

// invoke runs an operation. A panic costs only its request, also on MCP, whose SDK would not catch it.
func (op *operation) invoke(r *request, args arguments) (reply any, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in %s: %v\n%s", op.name, p, debug.Stack())
		}
	}()
	return op.run(r, args)
}

// locked runs fn with the request's relay loaded and locked.
func (r *request) locked(fn func(*room) error) error { return r.as(r.caller, r.relay, fn) }

func (r *request) store(cmd rules.Command) (res result, err error) {
	err = r.locked(func(room *room) (err error) {
		res, err = r.execute(room, r.caller.role, cmd)
		return err
	})
	return res, err
}

// readBody reads JSON text, whatever its Content-Type says.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, rules.Refuse(rules.PayloadTooLarge, "The request's body is over %d bytes.", maxBodyBytes)
	}
	if err != nil {
		return nil, rules.Refuse(rules.InvalidRequest, "The request's body was cut off.")
	}
	if !utf8.Valid(body) {
		return nil, rules.Refuse(rules.InvalidRequest, "The request's body must be UTF-8.")
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// parseArguments reads a JSON object. Nothing at all counts as an empty one.
func parseArguments(data []byte) (args arguments, err error) {
	if len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(data, &args)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, rules.Refuse(rules.InvalidRequest, "The body is not valid JSON, at byte %d.", syntax.Offset)
	}
	if err != nil {
		return nil, rules.Refuse(rules.InvalidRequest, "The body must be a JSON object.")
	}
	if args == nil {
		args = arguments{}
	}
	return args, nil
}

// take removes a field, and returns it if it is a string.
func (args arguments) take(field string) (value string) {
	_ = json.Unmarshal(args[field], &value) // Anything else is as good as missing.
	delete(args, field)
	return value
}

// decode fills in an input. A field that it does not have is refused, as it may be a misspelt one that matters.
func (args arguments) decode(input any) error {
	data, err := event.Marshal(args)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(input)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return rules.Refuse(rules.InvalidRequest, "%s has the wrong type: expected %s.", field, jsonTypes[wrong.Type.Kind()])
	}
	if err != nil {
		return rules.Refuse(rules.InvalidRequest, "The request has an %.80s.", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "an object",
	reflect.Int: "a whole number", reflect.Uint64: "a whole number, 0 or more",
}
