package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"plain\tübung 👩‍💻 שלום\n": "plain\tübung 👩‍💻 שלום\n",
		"\x1b]52;c;aGk=\a":        "␛]52;c;aGk=␇",
		"rm -rf\rls\r\n":          "rm -rfls\n",
		"\u009b2J\x9b\x7f\u202e":  "\ufffd2J\ufffd\ufffd\ufffd",
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzSafe(f *testing.F) {
	f.Add("a\x1b[2J\u009b\u202e\\\"\n\xc2")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, _ := event.Marshal(text)
		escaped := safeJSON(string(encoded))
		var before, after string
		if json.Unmarshal(encoded, &before) != nil || json.Unmarshal([]byte(escaped), &after) != nil || before != after {
			t.Errorf("safeJSON changed %s to %s", encoded, escaped)
		}
		if line := SafeLine(text); strings.ContainsFunc(line+escaped, unicode.IsControl) {
			t.Errorf("a control character is left in %q or %q", line, escaped)
		}
	})
}

func TestPickGate(t *testing.T) {
	id := func(start string) uuid.UUID { return uuid.MustParse(start + "000000-0000-0000-0000-000000000000") }
	gate := func(session, gate string) reader.OpenGate {
		return reader.OpenGate{SessionID: id(session), Gate: event.Gate{ID: id(gate)}}
	}
	for prefix, want := range map[string]string{
		"c1": "c1000000", "C2": "c2000000", "b": "d1000000",
		"a": "2 open gates", "c": "more than one", "e": "no open gate", " ": "empty",
	} {
		picked, err := pickGate([]reader.OpenGate{gate("a1", "c1"), gate("a1", "c2"), gate("b1", "d1")}, prefix)
		got := short(picked.Gate.ID)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("pickGate(%q) = %s, want %s", prefix, got, want)
		}
	}
}
