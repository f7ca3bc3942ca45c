package relay

import (
	"encoding/json"
	"reflect"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/openapi"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// patchStep describes a step of an RFC 6902 patch.
type patchStep struct {
	Op    string `json:"op" jsonschema:"add, remove, replace, move, copy or test"`
	Path  string `json:"path" jsonschema:"A JSON pointer, such as /tasks/0/title, or /tasks/- to append."`
	Value any    `json:"value,omitzero" jsonschema:"For add, replace and test."`
	From  string `json:"from,omitzero" jsonschema:"For move and copy."`
}

// specialSchemas are those of the types whose JSON does not follow from their fields.
var specialSchemas = map[reflect.Type]*openapi.Schema{
	reflect.TypeFor[uuid.UUID]():       {Type: "string", Format: "uuid"},
	reflect.TypeFor[json.RawMessage](): {Type: "object"},
	reflect.TypeFor[rules.Status]():    openapi.Enum(rules.Setup, rules.Active, rules.Paused, rules.Handoff, rules.Ready, rules.Closed),
	reflect.TypeFor[rules.Severity]():  openapi.Enum(rules.Blocking, rules.Major, rules.Minor),
	reflect.TypeFor[rules.Verdict]():   openapi.Enum(rules.Approve, rules.RequestChanges),
	reflect.TypeFor[rules.Need]():      openapi.Enum(rules.NeedsAnswer, rules.NeedsResume, rules.NeedsClosing),
	reflect.TypeFor[rules.Kind]():      openapi.Enum(rules.Question, rules.Intervention, rules.Decision, rules.Finding),

	reflect.TypeFor[rules.ContractJSON](): openapi.Infer(reflect.TypeFor[rules.Contract](), nil),
	reflect.TypeFor[rules.PatchJSON]():    {Type: "array", Items: openapi.Infer(reflect.TypeFor[patchStep](), nil)},
}

// schemaOf returns a new schema of an operation's input or output.
func schemaOf(t reflect.Type) *openapi.Schema {
	schema := openapi.Infer(t, specialSchemas)
	if schema.Properties == nil {
		schema.Properties = map[string]*openapi.Schema{}
	}
	return schema
}

// withoutNulls gives each field one type, as some models' tool APIs take no list of them.
func withoutNulls(schema *openapi.Schema) *openapi.Schema { return openapi.WithoutNulls(schema) }
