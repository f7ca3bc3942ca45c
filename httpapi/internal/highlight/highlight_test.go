package highlight

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// patient has all the time that a busy machine needs.
func patient() *Painter { return &Painter{bytes: maxBytes, deadline: time.Now().Add(time.Hour)} }

func TestPaint(t *testing.T) {
	got := patient().Paint(Named("Golang"), "return \"é\" // 好\r\n")
	want := []Span{{"return", "keyword"}, {" ", ""}, {`"é"`, "string"}, {" ", ""}, {"// 好", "comment"}, {"\r\n", ""}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLanguages(t *testing.T) {
	for want, found := range map[string][]Language{
		"Python":     {Named("py"), Named("PYTHON"), OfFile("src/a.b.PY")},
		"Bash":       {Named("sh"), Named("shell"), OfFile("run.sh")},
		"TypeScript": {Named("ts"), Named("tsx"), OfFile("a.tsx")},
		"Docker":     {Named("dockerfile"), OfFile("deploy/Dockerfile")},
		"YAML":       {Named("yml")},
	} {
		for i, language := range found {
			if language.lexer == nil || language.lexer.Config().Name != want {
				t.Errorf("%s, way %d: got %v", want, i, language.lexer)
			}
		}
	}
	if Named("") != (Language{}) || OfFile("notes.txt") != (Language{}) {
		t.Error("plain text has a language")
	}
}

func TestCodePastTheBudgetStaysPlain(t *testing.T) {
	const code = "return 1\n"
	short, late := patient(), patient()
	short.bytes, late.deadline = len(code)+1, time.Now()
	if got := short.Paint(Named("go"), code); len(got) == 1 {
		t.Errorf("within the budget: got %q", got)
	}
	for _, spent := range []*Painter{short, late} {
		if got := spent.Paint(Named("go"), code); !slices.Equal(got, []Span{{Text: code}}) {
			t.Errorf("got %q, want one plain span", got)
		}
	}
}

func FuzzPaint(f *testing.F) {
	for i := range names {
		f.Add(uint8(i), "#include <a>\nif (a[0] == 'b) { /* \"${c}\r\n\t<d e=`f`> <<EOF\n- g: @h\\")
	}
	f.Add(uint8(0), "a\xffb")
	f.Fuzz(func(t *testing.T, language uint8, code string) {
		var joined strings.Builder
		for _, span := range NewPainter().Paint(Named(names[int(language)%len(names)]), code) {
			joined.WriteString(span.Text)
		}
		if joined.String() != code {
			t.Errorf("%q became %q", code, joined.String())
		}
	})
}
