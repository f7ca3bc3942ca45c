package llm

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

func encoded(schema object) string {
	text, _ := json.Marshal(schema)
	return string(text)
}

var schemaCases = map[string]struct{ given, sound, plain string }{
	"nothing": {`null`, `{"properties":{},"type":"object"}`, `{"properties":{},"type":"object"}`},
	"arrays without items, under names that are keywords": {
		`{"$schema":"x","required":null,"properties":{"items":{"type":["null","array"],"default":{"type":"array"}},"type":{"anyOf":[{"type":"null"},{"type":"array"}]}}}`,
		`{"properties":{"items":{"default":{"type":"array"},"items":{},"type":["null","array"]},"type":{"anyOf":[{"type":"null"},{"items":{},"type":"array"}]}},"type":"object"}`,
		`{"properties":{"items":{"items":{"type":"string"},"type":"array"},"type":{"items":{"type":"string"},"type":"array"}},"type":"object"}`,
	},
	"choices at the top": {
		`{"oneOf":[{"$ref":"#/$defs/a"},{"properties":{"b":{"type":"integer","enum":[1],"required":true}}}],"$defs":{"a":{"properties":{"a":{"enum":["x"]}}}}}`,
		`{"$defs":{"a":{"properties":{"a":{"enum":["x"]}}}},"properties":{"a":{"enum":["x"]},"b":{"enum":[1],"type":"integer"}},"type":"object"}`,
		`{"properties":{"a":{"enum":["x"],"type":"string"},"b":{"type":"integer"}},"type":"object"}`,
	},
	"a reference": {
		`{"properties":{"a":{"$ref":"#/$defs/n","description":"d"}},"required":["a","gone"],"$defs":{"n":{"type":"number"}}}`,
		`{"$defs":{"n":{"type":"number"}},"properties":{"a":{"$ref":"#/$defs/n","description":"d"}},"required":["a","gone"],"type":"object"}`,
		`{"properties":{"a":{"description":"d","type":"number"}},"required":["a"],"type":"object"}`,
	},
}

func TestSchemas(t *testing.T) {
	for name, c := range schemaCases {
		var given object
		if err := json.Unmarshal([]byte(c.given), &given); err != nil {
			t.Fatal(err)
		}
		sound := SoundSchema(given)
		if got := encoded(PlainSchema(sound, true)); got != c.plain {
			t.Errorf("%s, plain:\n%s, want\n%s", name, got, c.plain)
		}
		if got := encoded(sound); got != c.sound {
			t.Errorf("%s, sound:\n%s, want\n%s", name, got, c.sound)
		}
	}
}

func TestReferencesCannotBlowUpASchema(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	for _, leaf := range []object{{"description": large}, {"enum": []any{large}}, {"properties": object{large: object{}}}} {
		properties := object{}
		for n := range 1000 {
			properties[strconv.Itoa(n)] = object{"$ref": "#/$defs/leaf"}
		}
		plain := PlainSchema(SoundSchema(object{"properties": properties, "$defs": object{"leaf": leaf}}), true)
		if size := len(encoded(plain)); size > 2*len(large) {
			t.Errorf("%.20s gives %d bytes", encoded(leaf), size)
		}
	}
}

// FuzzSchemas checks that mending ends, gives an object, and leaves its input, which turns share, as it is.
func FuzzSchemas(f *testing.F) {
	for _, c := range schemaCases {
		f.Add(c.given)
	}
	f.Add(`{"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"},"c":{"$ref":"#"},"d":{"$ref":"#"}},"type":[{}],"anyOf":[{"$ref":"#"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var given object
		_ = json.Unmarshal([]byte(text), &given)
		before := encoded(given)
		sound := SoundSchema(given)
		plain := PlainSchema(sound, true)
		if encoded(given) != before || plain["type"] != "object" || encoded(sound) == "" {
			t.Errorf("%s became %s, and gave %s", before, encoded(given), encoded(plain))
		}
	})
}
