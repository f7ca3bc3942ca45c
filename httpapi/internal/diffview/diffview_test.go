package diffview

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// spell writes each line as "old new text", with what changed within it in brackets.
func spell(file File) (lines []string) {
	for _, hunk := range file.Hunks {
		for _, line := range hunk.Lines {
			text := fmt.Sprintf("%d %d ", line.Old, line.New)
			for _, span := range line.Spans {
				if span.Changed {
					span.Text = "[" + span.Text + "]"
				}
				text += span.Text
			}
			if line.NoNewline {
				text += "∅"
			}
			lines = append(lines, text)
		}
	}
	return lines
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		want                []string
	}{
		{"same", "a\n", "a\n", nil},
		{"new file", "", "a\n\n", []string{"0 1 a", "0 2 "}},
		{"emptied", "a\n", "", []string{"1 0 a"}},
		{"a word", "a\nwait for 10 秒钟\n", "a\nwait for 30 分钟\n", []string{"1 1 a", "2 0 wait for [10] [秒]钟", "0 2 wait for [30] [分]钟"}},
		{"another line", "one\n", "two\n", []string{"1 0 one", "0 1 two"}},
		{"CRLF throughout", "a\r\n", "a\r\nb\r\n", []string{"1 1 a", "0 2 b"}},
		{"only the ending", "a b\n", "a b\r\n", []string{"1 0 a b", "0 1 a b[\r]"}},
		{"last newline", "a\n", "a", []string{"1 0 a", "0 1 a∅"}},
		{"a patch as content", "-- a\n", "++ b\n@@ -1 +1 @@\n", []string{"1 0 -- a", "0 1 ++ b", "0 2 @@ -1 +1 @@"}},
	} {
		if file, err := Compare("a.txt", c.before, c.after); err != nil || !slices.Equal(spell(file), c.want) {
			t.Errorf("%s: got %q and %v, want %q", c.name, spell(file), err, c.want)
		}
	}
}

// Someone approves what they see: each line is the one of its number, and what is not shown is the same on both sides.
func TestTheLinesAreTheWholeChange(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var before, after []string
		for range r.IntN(400) {
			line, fate := fmt.Sprintln("line", r.IntN(30)), r.IntN(2+int(seed%20))
			if fate != 0 {
				before = append(before, line)
			}
			if fate != 1 {
				after = append(after, line)
			}
		}
		file, err := Compare("a", strings.Join(before, ""), strings.Join(after, ""))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, hunk := range file.Hunks {
			for _, line := range hunk.Lines {
				for side, number := range map[*[]string]int{&before: line.Old, &after: line.New} {
					if number == 0 {
						continue
					}
					if (*side)[number-1] != line.text()+"\n" {
						t.Fatalf("seed %d: line %+v is %q in the file", seed, line, (*side)[number-1])
					}
					(*side)[number-1] = ""
				}
			}
		}
		if strings.Join(before, "") != strings.Join(after, "") {
			t.Fatalf("seed %d: a change is not shown", seed)
		}
	}
}

const patch = `diff --git "a/\346\227\245.go" "b/\346\227\245.go"
--- "a/\346\227\245.go"
+++ "b/\346\227\245.go"
@@ -7,2 +7,2 @@ func f() {
 	// why
-	return 1
+	return 2
diff --git a/a.png b/a.png
deleted file mode 100644
Binary files a/a.png and /dev/null differ
`

func TestRead(t *testing.T) {
	files, err := Read(patch)
	if err != nil || len(files) != 2 || files[0].Path != "日.go" || files[0].Added != 1 || files[0].Removed != 1 || files[1].Path != "a.png" {
		t.Fatalf("got %+v and %v", files, err)
	}
	if got, want := spell(files[0]), []string{"7 7 \t// why", "8 0 \treturn [1]", "0 8 \treturn [2]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := files[0].Hunks[0].Lines[1].Spans[1]; got != (Span{Text: "return", Style: "keyword"}) {
		t.Errorf("got %+v, want a keyword", got)
	}
}

func TestRefusals(t *testing.T) {
	for _, bad := range []string{"hello", patch[:strings.Index(patch, "+\treturn")]} {
		if _, err := Read(bad); !errors.Is(err, ErrBadPatch) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
	if _, err := Compare("a", "", strings.Repeat("a\n", maxLines+1)); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(patch)
	f.Fuzz(func(t *testing.T, patch string) {
		if files, err := Read(patch); err == nil && len(files) == 0 {
			t.Error("neither a file nor an error")
		}
	})
}
