// Package openapi has the parts from which the session API and the relay build their OpenAPI 3.1 documents.
package openapi

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Object is a part of a document.
type Object = map[string]any

// Schema is a JSON Schema.
type Schema = jsonschema.Schema

// Infer returns a new schema of t's JSON. special has those of the types whose JSON does not follow from their fields.
// A field's jsonschema tag is its description. Infer panics on a type that has no JSON.
func Infer(t reflect.Type, special map[reflect.Type]*Schema) *Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		panic(err)
	}
	return schema
}

// Enum returns the schema of a string that is one of values.
func Enum[T ~string](values ...T) *Schema {
	schema := &Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// Const returns the schema of one value.
func Const(value any) *Schema { return &Schema{Const: &value} }

// Ref refers to a schema among the document's components.
func Ref(name string) *Schema { return &Schema{Ref: "#/components/schemas/" + name} }

// WithoutNulls changes a schema so that pointers and slices have one type each, and returns it.
func WithoutNulls(schema *Schema) *Schema {
	walk(schema, func(s *Schema) {
		switch {
		case s.Ref != "":
			s.Types = nil
		case len(s.Types) == 2 && slices.Contains(s.Types, "null"):
			s.Type, s.Types = s.Types[1], nil
		}
	})
	return schema
}

// NullIsAbsent changes a request's schema to say what encoding/json does: null is as good as leaving
// out an optional field, or a body that has no required one. It returns the schema.
func NullIsAbsent(schema *Schema) *Schema {
	walk(schema, func(s *Schema) {
		for name, field := range s.Properties {
			if !slices.Contains(s.Required, name) {
				OrNull(field)
			}
		}
	})
	if len(schema.Required) == 0 {
		OrNull(schema)
	}
	return schema
}

// OrNull changes a schema of one type so that it takes null too.
func OrNull(s *Schema) {
	if s.Type == "" {
		return
	}
	if s.Type, s.Types = "", []string{"null", s.Type}; s.Enum != nil {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
}

// Open changes a schema so that its structs may have further fields, and returns it.
func Open(schema *Schema) *Schema {
	walk(schema, func(s *Schema) {
		if s.Properties != nil {
			s.AdditionalProperties = nil
		}
	})
	return schema
}

func walk(schema *Schema, visit func(*Schema)) {
	if schema == nil {
		return
	}
	visit(schema)
	walk(schema.Items, visit)
	for _, property := range schema.Properties {
		walk(property, visit)
	}
}

// JSON is the "content" of a body with a schema.
func JSON(schema any) Object { return Object{"application/json": Object{"schema": schema}} }

// Response describes a reply with a JSON body.
func Response(description string, schema any) Object {
	return Object{"description": description, "content": JSON(schema)}
}

var wildcards = regexp.MustCompile(`\{(\w+)\}`)

// PathParameters describes a path's {wildcards}. Those that are named in ids are UUIDs.
func PathParameters(path string, ids ...string) []Object {
	parameters := []Object{}
	for _, match := range wildcards.FindAllStringSubmatch(path, -1) {
		schema := &Schema{Type: "string"}
		if slices.Contains(ids, match[1]) {
			schema.Format = "uuid"
		}
		parameters = append(parameters, Object{"name": match[1], "in": "path", "required": true, "schema": schema})
	}
	return parameters
}
