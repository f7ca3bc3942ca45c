package llm

import (
	"maps"
	"slices"
	"strings"
)

// Limits on following references, which can make a small schema endless. An end user may have written it.
const (
	maxPlainDepth = 8
	maxPlainBytes = 64 << 10 // roughly
	nodeBytes     = 32
	maxBranches   = 32 // of one combinator
	maxRefBytes   = 256
)

// The keywords of JSON Schema whose values hold more schemas.
var (
	schemaTables = []string{"properties", "patternProperties", "$defs", "definitions"}
	schemaValues = []string{"items", "prefixItems", "additionalProperties", "not", "if", "then", "else", "anyOf", "oneOf", "allOf"}
	combinators  = []string{"allOf", "anyOf", "oneOf"}
)

var plainKeywords = slices.Concat(combinators, []string{"type", "description", "enum", "items", "properties", "required"})

// SoundSchema returns a tool's schema without the faults that the big providers all refuse:
// the top is a plain object, and every array has items. It leaves schema as it is.
func SoundSchema(schema map[string]any) map[string]any {
	top := sound(schema).(object)
	properties, _ := top["properties"].(object)
	if properties == nil {
		properties = object{}
	}
	for _, key := range combinators {
		for _, branch := range branchesOf(top[key]) {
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
	p := plainer{root: schema, withDescriptions: withDescriptions, bytesLeft: maxPlainBytes}
	return p.plain(schema, 0)
}

type plainer struct {
	root             object
	withDescriptions bool
	bytesLeft        int
}

func (p *plainer) plain(value any, depth int) object {
	p.bytesLeft -= nodeBytes
	given := resolve(value, p.root)
	for _, key := range combinators {
		for _, branch := range branchesOf(given[key]) {
			if first := resolve(branch, p.root); given["type"] == nil && first["type"] != "null" {
				maps.Copy(given, first)
			}
		}
	}
	schema := object{"type": plainType(given)}
	if text, _ := given["description"].(string); p.withDescriptions && p.bytesLeft > 0 {
		setIf(schema, "description", text)
		p.bytesLeft -= len(text)
	}
	if depth >= maxPlainDepth || p.bytesLeft <= 0 {
		given = nil
	}
	switch schema["type"] {
	case "array":
		schema["items"] = p.plain(given["items"], depth+1)
	case "object":
		properties, _ := given["properties"].(object)
		plain, required, isRequired := object{}, []any(nil), map[string]bool{}
		for _, name := range p.texts(given["required"]) {
			isRequired[name] = true
		}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			p.bytesLeft -= len(name)
			plain[name] = p.plain(properties[name], depth+1)
			if isRequired[name] {
				required = append(required, name)
				schema["required"] = required
			}
		}
		schema["properties"] = plain
	case "string":
		if choices := p.texts(given["enum"]); len(choices) > 0 && !slices.Contains(choices, "") {
			schema["enum"] = choices
		}
	}
	return schema
}

// texts reads a list, with "" for an item that is not text, and counts its size.
func (p *plainer) texts(list any) (texts []string) {
	for _, item := range listOf(list) {
		text, _ := item.(string)
		texts, p.bytesLeft = append(texts, text), p.bytesLeft-len(text)-len(`"",`)
	}
	return texts
}

func plainType(schema object) string {
	for _, t := range branchesOf(schema["type"]) {
		if name, _ := t.(string); slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean"}, name) {
			return name
		}
	}
	if schema["properties"] != nil {
		return "object"
	}
	return "string"
}

// resolve returns the plain keywords of a schema, and of what its $ref points at within root.
func resolve(value any, root object) object {
	given, _ := value.(object)
	var target object
	ref, _ := given["$ref"].(string)
	if path, isLocal := strings.CutPrefix(ref, "#"); isLocal && len(ref) <= maxRefBytes {
		target = root
		for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
			target, _ = target[name].(object)
		}
	}
	schema := object{}
	for _, from := range []object{target, given} {
		for _, key := range plainKeywords {
			if from[key] != nil {
				schema[key] = from[key]
			}
		}
	}
	return schema
}

func branchesOf(value any) []any {
	list := listOf(value)
	return list[:min(len(list), maxBranches)]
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
