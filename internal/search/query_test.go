package search

import (
	"strings"
	"testing"
	"unicode/utf8"

	index "github.com/blevesearch/bleve_index_api"
	"pgregory.net/rapid"
)

// matches has a query, a text, and that text's snippet, which is empty if it is no hit.
var matches = [][3]string{
	{"hello WORLD", "World, hello!", "[World], [hello]!"},
	{"hello moon", "hello world", ""},
	{"hell", "hello", ""},
	{`"quick brown" fox`, "A fox, quick,\r\n\tbrown.", "A [fox], [quick, brown]."},
	{`"brown quick"`, "quick brown", ""},
	{"“brown quick”", "quick brown", ""},
	{`"quick brown`, "quick and brown", ""},
	{"cmd/main.go", "see cmd/main.go:12", "see [cmd/main.go]:12"},
	{"cmd/main.go", "go to main, cmd", ""},
	{"don’t", "Don't", "[Don't]"},

	{"parseConfig", "call parseConfig()", "call [parseConfig]()"},
	{"PARSECONFIG", "parseConfig", "[parseConfig]"},
	{"parseConfig", "parseconfig", "[parseconfig]"},
	{"config", "parseConfig", "parse[Config]"},
	{"parseConfig", "mustParseConfigFile", "must[ParseConfig]File"},
	{"parseConfig", "parse the config", ""},
	{"parseConfig", "parse config", ""},
	{`"parse config"`, "parse_config", "[parse_config]"},
	{"user_id", "WHERE USER_ID = 1 OR userId = 2", "WHERE [USER_ID] = 1 OR [userId] = 2"},
	{"id", "user_id", "user_[id]"},
	{"__init__", "def __init__(self)", "def __[init]__(self)"},
	{"server", "HTTPServer", "HTTP[Server]"},
	{"ids urls", "userIDs, parseURLsOnce", "user[IDs], parse[URLs]Once"},
	{"IDs", "user_ids", "user_[ids]"},
	{"json user", "JSONAsText DBUser", "[JSON]AsText DB[User]"},
	{"sha256", "sha256Sum", "[sha256]Sum"},
	{`"isok now"`, "isOk now", "[isOk now]"},
	{`"isOk now"`, "isok now", "[isok now]"},

	{"cafe STRASSE", "Café, Straße", "[Café], [Straße]"},
	{"café", "cafe\u0301!", "[cafe\u0301]!"},
	{"ΟΔΟΣ привет", "οδός ПРИВЕТ", "[οδός] [ПРИВЕТ]"},
	{"abc123", "ＡＢＣ１２３", "[ＡＢＣ１２３]"},
	{"猫", "我的猫很好", "我的[猫]很好"},
	{"数据库 连接", "连接到数据库失败", "[连接]到[数据库]失败"},
	{"数据库，连接", "连接到数据库失败", "[连接]到[数据库]失败"},
	{`"数据库，连接"`, "连接到数据库失败", ""},
	{"京都", "去东京。都好", ""},
	{"京都", "都在北京", ""},
	{"サーバー", "新しいｻｰﾊﾞｰです", "新しい[ｻｰﾊﾞｰ]です"},
	{"か", "がっこう", ""},
	{"Go言語", "私はGo言語が好き", "私は[Go言語]が好き"},
	{"서울", "서울에서", "[서울]에서"},
	{"🚀", "😀 ship🚀", "😀 ship[🚀]"},

	{"needle", strings.Repeat("hay ", 100) + "needle" + strings.Repeat(" hay", 100),
		"…" + strings.Repeat("hay ", 14) + "[needle]" + strings.Repeat(" hay", 44) + "…"},
	{"a b", "a " + strings.Repeat("x ", 200) + "a b", "…" + strings.Repeat("x ", 118) + "[a] [b]"},
	{"猫", strings.Repeat("犬", 100) + "猫" + strings.Repeat("犬", 100), "…" + strings.Repeat("犬", 20) + "[猫]" + strings.Repeat("犬", 59) + "…"},
	{strings.Repeat("f", 60) + "1", strings.Repeat("f", 60) + "2", ""},
}

func TestWhatAQueryMatches(t *testing.T) {
	for _, m := range matches {
		if got := checkMatch(t, m[0], m[1]); got != m[2] {
			t.Errorf("%s in %q: got %q, want %q", m[0], m[1], got, m[2])
		}
	}
}

// checkMatch returns the snippet of a hit, and fails unless that is well formed and the index would propose it.
func checkMatch(t interface{ Fatalf(string, ...any) }, queryText, text string) string {
	q := parse(queryText)
	places := q.find(text)
	if places == nil {
		return ""
	}
	s, err := newSegment([]index.Document{newDocument(passage{}, text)})
	if err != nil || s.dictionary().meeting(q.needs()).IsEmpty() {
		t.Fatalf("%q matches %q, which the index does not propose (%v)", queryText, text, err)
	}
	line, marks := snippet(text, places)
	end := -1
	for _, m := range marks {
		if m.Start <= end || m.End <= m.Start {
			t.Fatalf("%q in %q has the matches %v", queryText, text, marks)
		}
		end = m.End
	}
	if end < 0 || end > utf8.RuneCountInString(line) || !utf8.ValidString(line) {
		t.Fatalf("%q in %q has the snippet %q and the matches %v", queryText, text, line, marks)
	}
	return bracketed(line, marks)
}

func TestTheIndexProposesEveryMatch(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "A", "B", "ab", "s", "_", " ", ".", "1", "猫", "é", "\u3099", `"`})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(pieces, 1, 8).Draw(t, "text")
		for from := range text {
			for to := from + 1; to <= len(text); to++ {
				q := strings.Join(text[from:to], "")
				checkMatch(t, `"`+q, strings.Join(text, ""))
				checkMatch(t, `"`+strings.ToLower(q), strings.Join(text, ""))
				checkMatch(t, `"`+q, strings.ToLower(strings.Join(text, "")))
			}
		}
	})
}

func FuzzMatching(f *testing.F) {
	for _, m := range matches {
		f.Add(m[0], m[1])
	}
	f.Fuzz(func(t *testing.T, query, text string) {
		checkMatch(t, query, text)
		if len(parse(text)) > 0 && !strings.ContainsAny(text, `"“”„＂`) && checkMatch(t, `"`+text, text) == "" {
			t.Fatalf("%q does not find itself", text)
		}
	})
}
