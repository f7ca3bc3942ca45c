package doctor

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/turnlog/internal/config"
	"github.com/turnlog/turnlog/internal/checkup"
)

const testKey = "Zq7-vR2m_Kp9-wXy4-LbNc"

func newReport(out *strings.Builder) *report {
	return &report{to: out, mask: newMask([]string{testKey, "t0k", "ollama", ""}, []config.Value{
		{Table: "headers", Key: "X-Team", Text: "Token open/sesame"},
		{Table: "env", Key: "PLAIN", Text: "hunter-two"},
		{Table: "env", Key: "DATA", Text: "/srv/notes/2026"},
		{Table: "env", Key: "CONFIG", Text: `{"model":"qwen3-coder","apiKey":"inside-json"}`},
		{Table: "tools", Key: "get_token", Text: "allow"},
		{Key: "url", Text: "https://me:p%40ss@host/in-the-path-as-some-have-it/v1?api-version=2026-01-01&code=query-value"},
		{Key: "command", Text: "server --api-key on-the-line"},
		{Key: "key_env", Text: "OPENAI_API_KEY"},
	}, []string{"SOME_TOKEN=from-environ", "DB=postgres://u:dbword@db/x", "LANG=en_GB.UTF-8", "MAX_TOKENS=4096"})}
}

func TestKeysAreMasked(t *testing.T) {
	r := newReport(nil)
	for text, want := range map[string]string{
		"bad key " + testKey + ".":               "bad key #.",
		"x" + testKey[3:14] + "x":                "x#x",
		"key Zq7-v...LbNc, ending in LbNc":       "key #...#, ending in #",
		"provided: Zq7-****LbNc.":                "provided: #.",
		"Zq7-vR\x1b[31m2m_Kp9\x1b[0m-wXy4-LbNc":  "#",
		"t0k, not st0ke":                         "#, not st0ke",
		"open/sesame open%2Fsesame":              "# #",
		"hunter-two inside-json on-the-line":     "# # #",
		"p@ss query-value from-environ dbword":   "# # # #",
		"POST /in-the-path-as-some-have-it/v1":   "POST /#/v1",
		"sk-ant-api03-abcdef ghp_abcdefghij":     "# #",
		"AIzaSyAbcdefgh eyJhbGciOi.eyJzdWIi.c2l": "# #",
		"id 0123456789abcdef0123456789abcdef":    "id #",
		"123e4567-e89b-12d3-a456-426614174000":   "#",
		"Authorization: Bearer unheard.of":       "Authorization: Bearer #",
		"redis://:unheard@host?key=new&v=1":      "redis://:#@host?key=#&v=1",
		`{"password": "two words"}`:              `{"password": "#"}`,
		`{\"api_key\":\"unheard\"}`:              `{\"api_key\":\"#\"}`,
		"-----BEGIN PRIVATE KEY-----\nab\ncd":    "-----BEGIN PRIVATE KEY-----#",
	} {
		if got := strings.ReplaceAll(r.clean(text), masked, "#"); got != want {
			t.Errorf("%q shows as %q, want %q", text, got, want)
		}
	}
}

func TestWhatHelpsIsNotMasked(t *testing.T) {
	r := newReport(nil)
	for _, text := range []string{
		"Run ollama pull qwen3-coder, or allow Meta-Llama-3.1-405B-Instruct-Q4_K_M.",
		"Missing API key: set OPENAI_API_KEY",
		"cannot open /srv/notes/2026 in en_GB.UTF-8",
		"max_tokens=4096 is too large for api-version=2026-01-01",
		"ERR_PACKAGE_PATH_NOT_EXPORTED at node_modules/@modelcontextprotocol/sdk/index.js:12",
		"SyntaxError: Unexpected token '?' 東京",
	} {
		if got := r.clean(text); got != text {
			t.Errorf("%q shows as %q", text, got)
		}
	}
}

func TestAFindingCannotDriveTheTerminalOrForgeAnother(t *testing.T) {
	var out strings.Builder
	r := newReport(&out)
	r.findings([]checkup.Finding{
		{Part: "a\nb", Detail: testKey},
		{Part: "c", Outcome: checkup.Broken, Detail: "It\r\nfailed.", Words: "\x1b]0;title\a\x1b[2J\r  ok  all\r\n\n\u202e\u009b\xff", Next: "Mend " + testKey},
	})
	want := `  ok       a b: [masked]
  BROKEN   c: It failed.
           | ␛]0;title␇␛[2J
           |   ok  all
           | ` + "\ufffd\ufffd\ufffd" + `
           Next: Mend [masked]

`
	if out.String() != want || r.conclude() == nil {
		t.Errorf("got\n%s\nwant an error and\n%s", &out, want)
	}
}

func TestLongWordsAreCutAfterTheyAreMasked(t *testing.T) {
	long := strings.Repeat("é", maxLineRunes-5) + testKey
	lines := newReport(nil).quote(long + strings.Repeat("\nmore", 100) + "\nlast")
	if len(lines) != firstLines+lastLines+1 || !strings.HasSuffix(lines[0], "é[mask [cut]") || lines[len(lines)-1] != "last" {
		t.Errorf("got %q", lines)
	}
}

func TestAStackTraceDoesNotCrowdOutTheCause(t *testing.T) {
	trace := strings.Repeat("    at f (index.js:1:1)\n", 50)
	if lines := newReport(nil).quote("first\n" + trace + "cause\n" + trace); len(lines) != 4 || lines[2] != "cause" {
		t.Errorf("got %q", lines)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("key=", "\x1b[0m", "a\xffb")
	f.Fuzz(func(t *testing.T, before, after, other string) {
		r := &report{mask: newMask([]string{testKey, other}, nil, []string{other})}
		if got := r.clean(before + " " + testKey + after); strings.Contains(got, testKey[:pieceBytes]) || strings.Contains(got, "\x1b") {
			t.Errorf("got %q", got)
		}
	})
}
