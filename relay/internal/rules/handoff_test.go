package rules

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"
)

var places = []string{
	"title", "summary", "id", "task", "file", "dependency", "acceptance", "other id", "other task", "other file", "interface", "spec", "decision",
}

// handoffWith has a value in one of the places where a participant's text goes.
func handoffWith(place, value string) string {
	at := func(name string) string { return map[bool]string{true: value, false: "plain"}[name == place] }
	s := New(uuid.Nil)
	s.Title, s.Roles = at("title"), []string{"a", "b"}
	s.records[Decision] = []*Record{{ID: "d1", By: "a", SettledBy: "b", SettledAs: DecisionAccepted, Body: at("decision")}}
	return s.handoff("a", Contract{
		Summary: at("summary"),
		Tasks: []Task{
			{at("id"), "a", at("task"), []string{"x", at("file"), "y"}, []string{at("dependency")}, []string{"x", at("acceptance"), "y"}},
			{ID: at("other id"), Owner: "b", Title: at("other task"), Files: []string{at("other file")}},
		},
		Interfaces: []Interface{{at("interface"), "a", "b", at("spec")}},
	})
}

var (
	renderer = goldmark.New(
		goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList), goldmark.WithRendererOptions(goldhtml.WithUnsafe()))
	codeBlocks = regexp.MustCompile(`(?s)<pre><code>(.*?)</code></pre>`)
	headings   = regexp.MustCompile(`<(h\d)>`)
	tags       = regexp.MustCompile(`<[^>]*>`)
	gaps       = regexp.MustCompile(`[ \t\r\n\f]+`)
)

// rendered is what a browser shows: the running text, with its white space collapsed and its headings marked, and the code blocks.
func rendered(t *rapid.T, source string) (text string, blocks []string) {
	var page strings.Builder
	if err := renderer.Convert([]byte(source), &page); err != nil {
		t.Fatal(err)
	}
	for _, match := range codeBlocks.FindAllStringSubmatch(page.String(), -1) {
		blocks = append(blocks, html.UnescapeString(match[1]))
	}
	text = headings.ReplaceAllString(codeBlocks.ReplaceAllString(page.String(), ""), "[$1]")
	return strings.TrimSpace(gaps.ReplaceAllString(html.UnescapeString(tags.ReplaceAllString(text, "")), " ")), blocks
}

var fragments = []string{
	"server/__init__.py", "api/__tests__/", `^\d+\.\d+$`, "2*3*4", "# errors", "## Your tasks", "    ", "\t", "\n", "\n\n", "\r\n", "\r", " ", " ", "\x00",
	"`", "``", "```", "~~~", "~~", "*", "**", "_", `\`, "<b>", "<!--", "&amp;", "&", "[a](b)", "![", "[^1]", "[ ] ", "|", "---", "===", "- ", "1. ", "> ", ": ",
	"#", "www.example.com", "https://example.com/a_b_", "a@example.com", "word", "word", "Two words", ".", "'", "(", ")", "注意：", "\u00a0", "\u2028", "\ufeff",
}

func TestAnyTextReadsTheSameRenderedAndAsSource(t *testing.T) {
	pieces := rapid.OneOf(rapid.SampledFrom(fragments), rapid.SampledFrom(fragments), rapid.StringN(1, 3, -1), rapid.StringMatching(`[a-z][ -~]{0,6}`))
	rapid.Check(t, func(t *rapid.T) {
		place, value := rapid.SampledFrom(places).Draw(t, "place"), strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "pieces"), "")
		source := handoffWith(place, value)
		value = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD").Replace(value)
		if !strings.Contains(source, value) {
			t.Fatalf("%q is not in the source:\n%s", value, source)
		}

		frame, _ := rendered(t, handoffWith(place, "VALUE"))
		text, blocks := rendered(t, source)
		inLine := len(blocks) == 0 && text == strings.Replace(frame, "VALUE", value, 1)
		inBlock := slices.Equal(blocks, []string{value + "\n"}) &&
			(text == strings.Replace(frame, "VALUE", "(below)", 1) || text == strings.Replace(frame, " VALUE", "", 1))
		if !inLine && !inBlock {
			t.Fatalf("%q is rendered as %q and the blocks %q, from:\n%s", value, text, blocks, source)
		}
	})
}

func TestOrdinaryWordsStayOutOfCode(t *testing.T) {
	for _, value := range []string{"GET /todos answers 200, or 404 (if it's gone).", "Note: a well-known path", "每个待办事项都会列出。"} {
		if source := handoffWith("acceptance", value); !strings.Contains(source, "\n- "+value+"\n") {
			t.Error(source)
		}
	}
}

func TestWhomAFileBelongsTo(t *testing.T) {
	s := &State{contract: []byte(`{"tasks": [
		{"owner": "a", "files": ["./Server", "go.mod", "app/[id]/page.tsx", "docs/*.md"]},
		{"owner": "b", "files": ["web\\", "lib/**", "docs/w*"]}]}`)}
	owners, err := s.Owners()
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"server/main.go": "a", "go.mod": "a", "app/[id]/page.tsx": "a", "docs/api.md": "a", "Web/a/b.js": "b", "lib/a/b.js": "b",
		"docs/web.md": "a b", "serverless.yml": "", "docs/a.png": "", "x/go.mod": "",
	} {
		if got := strings.Join(owners(file), " "); got != want {
			t.Errorf("%s belongs to %q, not %q", file, got, want)
		}
	}
}
