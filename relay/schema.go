package relay

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

func enum[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// patchStep describes a step of an RFC 6902 patch.
type patchStep struct {
	Op    string `json:"op" jsonschema:"add, remove, replace, move, copy or test"`
	Path  string `json:"path" jsonschema:"A JSON pointer, such as /tasks/0/title, or /tasks/- to append."`
	Value any    `json:"value,omitzero" jsonschema:"For add, replace and test."`
	From  string `json:"from,omitzero" jsonschema:"For move and copy."`
}

// specialSchemas are those of the types whose JSON does not follow from their fields.
var specialSchemas = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[uuid.UUID]():       {Type: "string", Format: "uuid"},
	reflect.TypeFor[json.RawMessage](): {Type: "object"},
	reflect.TypeFor[rules.Status]():    enum(rules.Setup, rules.Active, rules.Paused, rules.Handoff, rules.Ready, rules.Closed),
	reflect.TypeFor[rules.Severity]():  enum(rules.Blocking, rules.Major, rules.Minor),
	reflect.TypeFor[rules.Verdict]():   enum(rules.Approve, rules.RequestChanges),
	reflect.TypeFor[rules.Kind]():      enum(rules.Question, rules.Intervention, rules.Decision, rules.Finding),

	reflect.TypeFor[rules.ContractJSON](): infer(reflect.TypeFor[rules.Contract](), nil),
	reflect.TypeFor[rules.PatchJSON]():    {Type: "array", Items: infer(reflect.TypeFor[patchStep](), nil)},
}

func infer(t reflect.Type, special map[reflect.Type]*jsonschema.Schema) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		panic(err) // The types are this package's own.
	}
	return schema
}

// schemaOf returns a new schema of an operation's input or output.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	schema := infer(t, specialSchemas)
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return schema
}

// walk visits a schema and all that are in it.
func walk(schema *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if schema == nil {
		return
	}
	visit(schema)
	walk(schema.Items, visit)
	for _, property := range schema.Properties {
		walk(property, visit)
	}
}

// withoutNulls gives each field one type, as some models' tool APIs take no list of them.
func withoutNulls(schema *jsonschema.Schema) *jsonschema.Schema {
	walk(schema, func(s *jsonschema.Schema) {
		if len(s.Types) == 2 && slices.Contains(s.Types, "null") {
			s.Type, s.Types = s.Types[1], nil
		}
	})
	return schema
}
