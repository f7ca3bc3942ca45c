package jsonscan

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzAgainstDecoder holds every function to what encoding/json reads from the same bytes.
func FuzzAgainstDecoder(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"b":{"a":[1,"]",{"c":"}\\"}]},"A":"x\"y"}`, ` { "\u0061" : [ ] , "b" : null } `, `[1, "a\\", [2,[3]], {"a":{}} ,true]`,
		`"日本語 \ud83d\ude00 \n \u00e9 🙂"`, `{}`, `[]`, `12345`, `{"a":"`, `{"a"`, `[[[`, `{1:2}`, `{"":0}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		items, a, rest := slices.Collect(Items(data)), Get(data, "a"), Without(data, "a")
		Start(data, 3)
		if !json.Valid(data) {
			return
		}
		var array []json.RawMessage
		_ = json.Unmarshal(data, &array)
		if !slices.EqualFunc(items, array, func(got []byte, want json.RawMessage) bool { return bytes.Equal(got, want) }) {
			t.Errorf("Items = %q, want %q", items, array)
		}

		var object struct{ A json.RawMessage }
		_ = json.Unmarshal(data, &object)
		if !bytes.Equal(a, object.A) {
			t.Errorf("Get = %q, want %q", a, object.A)
		}

		got, want := map[string]json.RawMessage{}, map[string]json.RawMessage{}
		_ = json.Unmarshal(data, &want)
		delete(want, "a")
		delete(want, "A")
		if err := json.Unmarshal(rest, &got); err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Errorf("Without = %s, %v; want %s", rest, err, want)
		}

		var text string
		_ = json.Unmarshal(data, &text)
		data = bytes.TrimSpace(data)
		for limit := range min(len(data), 200) + 1 {
			if start, whole := Start(data, limit); !strings.HasPrefix(text, start) || whole && start != text {
				t.Errorf("Start(%d) = %q, %t of %q", limit, start, whole, text)
			}
		}
	})
}

func TestStartKeepsWhatFits(t *testing.T) {
	for limit, want := range map[int]string{3: "ab", 5: "ab", 9: "abé", 11: "abé", 12: "abé語", 13: "abé語"} {
		if got, whole := Start([]byte(`"ab\u00e9語"`), limit); got != want || whole != (limit == 13) {
			t.Errorf("Start(%d) = %q, %t; want %q", limit, got, whole, want)
		}
	}
}

func TestGetCopiesNothing(t *testing.T) {
	data := []byte(`{"message":{"blocks":"` + strings.Repeat("A", 1<<20) + `"},"cause":{"command_id":"x"}}`)
	if allocs := testing.AllocsPerRun(5, func() { Get(data, "cause", "command_id") }); allocs > 0 {
		t.Errorf("Get made %v allocations", allocs)
	}
}
