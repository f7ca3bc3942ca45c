package jsonscan_test

import (
	"encoding/json"
	"testing"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

func FuzzStringsAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{"", "plain", `a\nb\\`, `\ud83d\ude00 \ud83d`, "é\u2028<\x00\x7f\"", "\xff\ufffd", `\/\b\f\r\t\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, _ := event.Marshal(text)
		if got := jsonscan.AppendString(nil, text); string(got) != string(want) {
			t.Errorf("AppendString(%q) = %s, want %s", text, got, want)
		}
		for _, quoted := range [][]byte{want, []byte(`"` + text + `"`)} {
			var decoded string
			if got := jsonscan.Unquote(quoted); json.Unmarshal(quoted, &decoded) == nil && got != decoded {
				t.Errorf("Unquote(%s) = %q, want %q", quoted, got, decoded)
			}
		}
	})
}

func TestPiecesJoinASurrogatePair(t *testing.T) {
	for want, list := range map[string][]string{
		"a😀b":      {`"a\ud83d"`, `""`, `"\uDE00b"`},
		"😀😀":       {`"\ud83d"`, `"\ude00\ud83d"`, `"\ude00"`},
		`\ud83dx`:  {`"\\ud83d"`, `"x"`},
		"\\😀":      {`"\\\ud83d"`, `"\ude00"`},
		"\ufffdxé": {`"\ud83d"`, `"x\u00e9"`},
	} {
		var pieces jsonscan.Pieces
		got := ""
		for _, quoted := range list {
			got += pieces.Unquote([]byte(quoted))
		}
		if got != want {
			t.Errorf("%v gave %q, want %q", list, got, want)
		}
	}
}
