package llm

import (
	"maps"
	"slices"
	"strings"
)

// Limits of a plain schema, which a reference to itself would otherwise make endless.
const (
	maxPlainDepth = 8
	maxPlainNodes = 2000
)

// The keywords of JSON Schema whose values hold more schemas.
var (
	schemaTables = []string{"properties", "patternProperties", "$defs", "definitions"}
	schemaValues = []string{"items", "prefixItems", "additionalProperties", "not", "if", "then", "else", "anyOf", "oneOf", "allOf"}
	combinators  = []string{"allOf", "anyOf", "oneOf"}
)

// SoundSchema returns a tool's schema without the faults that the big providers all refuse:
// the top is a plain object, and every array has items. It leaves schema as it is.
func SoundSchema(schema map[string]any) map[string]any {
	top := sound(schema).(object)
	properties, _ := top["properties"].(object)
	if properties == nil {
		properties = object{}
	}
	for _, key := range combinators {
		branches, _ := top[key].([]any)
		for _, branch := range branches {
			more, _ := resolve(branch, top)["properties"].(object)
			for name, property := range more {
				if properties[name] == nil {
					properties[name] = property
				}
			}
		}
	}
	for _, key := range slices.Concat(combinators, []string{"enum", "not", "$schema"}) {
		delete(top, key)
	}
	top["type"], top["properties"] = "object", properties
	return top
}

// sound mends a schema or a list of them, into a copy.
func sound(value any) any {
	if list, ok := value.([]any); ok {
		mended := make([]any, len(list))
		for i, item := range list {
			mended[i] = sound(item)
		}
		return mended
	}
	given, ok := value.(object)
	if !ok {
		return value
	}
	schema := object{}
	for key, value := range given {
		table, isTable := value.(object)
		switch _, isFlag := value.(bool); {
		case value == nil && key != "default" && key != "const", isFlag && key == "required":
		case isTable && slices.Contains(schemaTables, key):
			table = maps.Clone(table)
			for name, inner := range table {
				table[name] = sound(inner)
			}
			schema[key] = table
		case slices.Contains(schemaValues, key):
			schema[key] = sound(value)
		default:
			schema[key] = value
		}
	}
	if schema["items"] == nil && slices.Contains(listOf(schema["type"]), any("array")) {
		schema["items"] = object{}
	}
	return schema
}

// PlainSchema returns a sound schema in the few keywords that every server takes. It is less
// exact, which does no harm: the tool checks its own input.
func PlainSchema(schema map[string]any, withDescriptions bool) map[string]any {
	p := plainer{root: schema, withDescriptions: withDescriptions, nodesLeft: maxPlainNodes}
	return p.plain(schema, 0)
}

type plainer struct {
	root             object
	withDescriptions bool
	nodesLeft        int
}

func (p *plainer) plain(value any, depth int) object {
	p.nodesLeft--
	given := resolve(value, p.root)
	for _, key := range combinators {
		for _, branch := range listOf(given[key]) {
			if first := resolve(branch, p.root); given["type"] == nil && first["type"] != "null" {
				maps.Copy(given, first)
			}
		}
	}
	schema := object{"type": plainType(given)}
	if text, _ := given["description"].(string); p.withDescriptions {
		setIf(schema, "description", text)
	}
	if depth >= maxPlainDepth || p.nodesLeft <= 0 {
		given = nil
	}
	switch schema["type"] {
	case "array":
		schema["items"] = p.plain(given["items"], depth+1)
	case "object":
		properties, _ := given["properties"].(object)
		plain, required := object{}, []any(nil)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			plain[name] = p.plain(properties[name], depth+1)
			if slices.Contains(listOf(given["required"]), any(name)) {
				required = append(required, name)
				schema["required"] = required
			}
		}
		schema["properties"] = plain
	case "string":
		if choices := listOf(given["enum"]); len(choices) > 0 && !slices.ContainsFunc(choices, isNotText) {
			schema["enum"] = choices
		}
	}
	return schema
}

func plainType(schema object) string {
	for _, t := range listOf(schema["type"]) {
		if name, _ := t.(string); slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean"}, name) {
			return name
		}
	}
	if schema["properties"] != nil {
		return "object"
	}
	return "string"
}

// resolve returns a copy of a schema, together with what its $ref points at within root.
func resolve(value any, root object) object {
	given, _ := value.(object)
	schema := object{}
	ref, _ := given["$ref"].(string)
	if path, isLocal := strings.CutPrefix(ref, "#"); isLocal {
		target := root
		for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
			target, _ = target[name].(object)
		}
		maps.Copy(schema, target)
	}
	maps.Copy(schema, given)
	return schema
}

// listOf returns a list as it is, and any other value as a list of one.
func listOf(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	case []string:
		var list []any
		for _, text := range value {
			list = append(list, text)
		}
		return list
	}
	return []any{value}
}

func isNotText(value any) bool {
	text, _ := value.(string)
	return text == ""
}
