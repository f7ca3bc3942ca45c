package markdown

import (
	"errors"
	"html"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The clock of chroma's patterns stops by itself, a second after its last use.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func render(t testing.TB, text string) string {
	t.Helper()
	rendered, err := Render([]string{text})
	if err != nil {
		t.Fatal(err)
	}
	return rendered[0]
}

func plain(text string) string { return `<p class="plain">` + html.EscapeString(text) + "</p>\n" }

const opensApart = ` target="_blank" rel="noopener noreferrer"`

var examples = []struct{ text, want string }{
	{"", ""},
	{"**a** `<b>` ~~c~~", "<p><strong>a</strong> <code>&lt;b&gt;</code> <del>c</del></p>"},
	{"\ufeff# a\r\nb\r\nc", "<h1>a</h1>\n<p>b<br>\nc</p>"},
	{"```go\"><b\nx\n```", "<pre><code class=\"language-go&quot;&gt;&lt;b\">x\n</code></pre>"},
	{"```JS title\nif (a<b) '</span>'\n```", `<pre><code class="language-JS"><span class="hl-keyword">if</span> (a&lt;b) ` +
		"<span class=\"hl-string\">'&lt;/span&gt;'</span>\n</code></pre>"},
	{"|a|\n|-:|", "<table>\n<thead>\n<tr>\n<th align=\"right\">a</th>\n</tr>\n</thead>\n</table>"},
	{"- [x] a", "<ul>\n<li><input checked=\"\" disabled=\"\" type=\"checkbox\"> a</li>\n</ul>"},

	{"**注意：**这是重要的内容。", "<p><strong>注意：</strong>这是重要的内容。</p>"},
	{"这是**“重点”**和~~（旧的）~~，**注意：**abc", "<p>这是<strong>“重点”</strong>和<del>（旧的）</del>，<strong>注意：</strong>abc</p>"},
	{"**스크립트(script)**는 *「強調」*です", "<p><strong>스크립트(script)</strong>는 <em>「強調」</em>です</p>"},
	{"甲 * 乙 * 丙 变量_名_字 **a:**b", "<p>甲 * 乙 * 丙 变量_名_字 **a:**b</p>"},
	{"# 1 שלום\n\n`go` **مرحبا** a\n\na مرحبا", "<h1 dir=\"rtl\">1 שלום</h1>\n<p dir=\"rtl\"><code>go</code> <strong>مرحبا</strong> a</p>\n<p>a مرحبا</p>"},
	{"- واحد\n\n```\nواحد\n```", "<ul dir=\"rtl\">\n<li>واحد</li>\n</ul>\n<pre><code>واحد\n</code></pre>"},
	{"|حالة|\n|-|", "<table dir=\"rtl\">\n<thead>\n<tr>\n<th>حالة</th>\n</tr>\n</thead>\n</table>"},

	{`[a](HTTPS://example.com/?a="b"&c "title")`, `<p><a href="HTTPS://example.com/?a=%22b%22&amp;c"` + opensApart + `>a</a></p>`},
	{"see https://example.com", `<p>see <a href="https://example.com"` + opensApart + `>https://example.com</a></p>`},
	{"<a@example.com>", `<p><a href="mailto:a@example.com"` + opensApart + `>a@example.com</a></p>`},
	{"![a](https://example.com/a.png)", `<p><a href="https://example.com/a.png"` + opensApart + `>Image: a</a></p>`},

	{"[a](javascript:alert(1))", "<p><a>a</a></p>"},
	{"[a](&#106;avascript:alert(1))", "<p><a>a</a></p>"},
	{"[a](<\tjavascript:alert(1)>)", "<p><a>a</a></p>"},
	{"[a]\n\n[a]: vscode://open", "<p><a>a</a></p>"},
	{"[a](/v1/backup) [b](//example.com)", "<p><a>a</a> <a>b</a></p>"},
	{"<javascript:alert(1)>", "<p><a>javascript:alert(1)</a></p>"},
	{"![a](data:image/png;base64,AA)", "<p><a>Image: a</a></p>"},
	{"a Vec<T> <b onclick=x>", "<p>a Vec&lt;T&gt; &lt;b onclick=x&gt;</p>"},
	{"<script>\nalert(1)\n</script>", "<p class=\"plain\">&lt;script&gt;\nalert(1)\n&lt;/script&gt;</p>"},
}

func TestRender(t *testing.T) {
	for _, example := range examples {
		if got := strings.TrimSpace(render(t, example.text)); got != example.want {
			t.Errorf("%q gives\n%s\nwant\n%s", example.text, got, example.want)
		}
	}
}

// costly are texts on which a Markdown parser spends time or memory that grows with the square of n.
func costly(n int) map[string]string {
	return map[string]string{
		"open links":   strings.Repeat("[a](", n),
		"brackets":     strings.Repeat("[", n) + strings.Repeat("]", n),
		"emphasis":     strings.Repeat("*a_ ", n),
		"comments":     "a" + strings.Repeat("<!--", n),
		"quotes":       strings.Repeat(">", n) + "a",
		"lists":        strings.Repeat("- ", n) + "a" + strings.Repeat("\n", n),
		"sparse table": strings.Repeat("|a", n) + "\n" + strings.Repeat("|-", n) + "\n" + strings.Repeat("a\n", n),
		"references":   "[a]: https://example.com/" + strings.Repeat("a", n) + strings.Repeat("\n\n[a]", n),
	}
}

func TestWhatIsTooCostlyStaysPlain(t *testing.T) {
	texts := costly(10_000)
	texts["long"] = strings.Repeat("a", maxTextBytes+1)
	for name, text := range texts {
		if got := render(t, text); got != plain(text) {
			t.Errorf("%s: got %.60q, want the plain text", name, got)
		}
	}
}

func TestALongAnswerIsRendered(t *testing.T) {
	const section = "## Step\n\nSome **words** about `code`, and [a link](https://example.com).\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n" +
		"```go\nfunc f(p *T) []int {\n\t\t\treturn p.items[:n]\n}\n```\n\n"
	if got := render(t, strings.Repeat(section, 700)); strings.Count(got, "<h2>") != 700 {
		t.Errorf("got %.60q, want 700 sections", got)
	}
}

func TestLimitsOfACall(t *testing.T) {
	if _, err := Render(make([]string, MaxTexts+1)); !errors.Is(err, ErrTooManyTexts) {
		t.Errorf("got %v, want ErrTooManyTexts", err)
	}
	heavy := strings.Repeat("*a* ", 2500)
	rendered, err := Render([]string{heavy, heavy, "*a*"})
	if err != nil || rendered[0] == plain(heavy) || rendered[1] != plain(heavy) || rendered[2] != "<p><em>a</em></p>\n" {
		t.Errorf("got %.30q and %v, want only the second text plain", rendered, err)
	}
}

var harmlessTag = regexp.MustCompile(`</?(p|h[1-6]|br|hr|em|strong|del|code|pre|blockquote|[uo]l|li|table|t[hdr]|thead|tbody|a|input|span)` +
	`( (class|dir|align|start|checked|disabled|type|target|rel)="[^"<>]*"| href="(?i:https?://|mailto:)[^"<>]*")*>`)

func FuzzRender(f *testing.F) {
	for _, example := range examples {
		f.Add(example.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := render(t, text); strings.ContainsAny(harmlessTag.ReplaceAllString(got, ""), "<>") {
			t.Errorf("%q gives other markup than the harmless tags: %s", text, got)
		}
	})
}

// BenchmarkCostly times the largest text of each costly kind that is still parsed.
func BenchmarkCostly(b *testing.B) {
	largest := map[string]string{}
	for n := 100; n < maxTextBytes; n += n / 10 {
		for name, text := range costly(n) {
			if len(text) <= maxTextBytes && cost(text) <= maxCost {
				largest[name] = text
			}
		}
	}
	for name, text := range largest {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				render(b, text)
			}
		})
	}
}
