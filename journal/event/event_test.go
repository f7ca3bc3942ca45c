package event_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/turnlog/turnlog/journal/event"
)

func TestWireForms(t *testing.T) {
	for want, value := range map[string]any{
		`{"Text":"<a> & b","type":"text"}`: event.Text("<a> & b"),
		`{"Text":"","type":"text"}`:        event.Text(""),
		`{"MediaType":"image/png","Source":{"URL":"u","Data":null},"type":"image"}`: event.Block{
			Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{URL: "u"},
		},
		`{"Data":"aGk=","MediaType":"","type":"audio"}`:                       event.Block{Type: event.AudioBlock, Data: []byte("hi")},
		`{"Data":null,"MediaType":"","Name":"n","Text":"","type":"document"}`: event.Block{Type: event.DocumentBlock, Name: "n"},
		`{"Thinking":"hm","type":"thinking"}`:                                 event.Block{Type: event.ThinkingBlock, Thinking: "hm"},
		`{"ID":"1","Input":{},"Name":"ls","type":"tool_use"}`: event.Block{
			Type: event.ToolUseBlock, ID: "1", Name: "ls", Input: json.RawMessage("{}"),
		},
		`1`:       event.ReasonQueueCleared,
		`"crash"`: event.ReasonCrash,
	} {
		if got, err := event.Marshal(value); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		back := reflect.New(reflect.TypeOf(value))
		if err := json.Unmarshal([]byte(want), back.Interface()); err != nil || !reflect.DeepEqual(back.Elem().Interface(), value) {
			t.Errorf("%s was read as %+v, %v", want, back.Elem(), err)
		}
	}
}

func TestBlockKeysMatchLoosely(t *testing.T) {
	var got event.Block
	err := json.Unmarshal([]byte(`{"TYPE":"document","text":"t","Media_Type":"text/plain","other":1}`), &got)
	if want := (event.Block{Type: event.DocumentBlock, Text: "t", MediaType: "text/plain"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzFit(f *testing.F) {
	for limit := range 40 {
		f.Add("a世\"\\\n\b\x01\x7f\u2028\xff\ufffd<😀", limit)
	}
	f.Fuzz(func(t *testing.T, text string, limit int) {
		start, size := event.Fit(text, limit)
		encoded, _ := event.Marshal(start)
		if !strings.HasPrefix(text, start) || size != len(encoded)-2 || size > max(limit, 0) {
			t.Fatalf("Fit(%q, %d) = %q, %d; it encodes as %s", text, limit, start, size, encoded)
		}
		_, width := utf8.DecodeRuneInString(text[len(start):])
		if longer, _ := event.Marshal(text[:len(start)+width]); width > 0 && len(longer)-2 <= limit {
			t.Fatalf("Fit(%q, %d) stopped early, at %q", text, limit, start)
		}
		if utf8.ValidString(text) && !utf8.ValidString(start) {
			t.Fatalf("Fit(%q, %d) cut a code point", text, limit)
		}
	})
}
