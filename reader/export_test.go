package reader_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/uuid"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"golang.org/x/text/encoding/unicode"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// firstExport was written by the first version of the format. It must load for ever, so never write it anew.
func firstExport(t testing.TB) string { return fixture(t, "export-v1.jsonl") }

// secondExport is the same for version 2. It has instructions and a file.
func secondExport(t testing.TB) string { return fixture(t, "export-v2.jsonl") }

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readExport(export io.Reader) (session uuid.UUID, records []journal.Record, err error) {
	session, events, err := reader.ReadExport(export)
	if err != nil {
		return session, nil, err
	}
	for e, err := range events {
		if err != nil {
			return session, nil, err
		}
		records = append(records, journal.Record{Seq: e.JournalSeq, Tag: e.Event.Type.Tag(), Data: e.Data})
	}
	return session, records, nil
}

func (s *store) export(id uuid.UUID) string {
	var export strings.Builder
	s.must(s.Export(id, &export))
	return export.String()
}

// rewrite passes each line through a JSON encoder, which sorts its keys and escapes <, > and &.
func rewrite(export, indent string) string {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetIndent("", indent)
	for line := range strings.Lines(export) {
		var fields map[string]any
		_ = json.Unmarshal([]byte(line), &fields)
		_ = enc.Encode(fields)
	}
	return out.String()
}

func TestAnExportThatWasSavedAgainLoadsTheSame(t *testing.T) {
	export := firstExport(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)
	for name, saved := range map[string]string{
		"unchanged":        export,
		"CRLF":             strings.ReplaceAll(export, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + export,
		"UTF-16":           utf16,
		"blank lines":      "\n" + strings.ReplaceAll(export, "\n", " \n\t\n"),
		"no final newline": strings.TrimSpace(export),
		"respaced":         strings.ReplaceAll(export, `,"check":`, ` , "check" : `),
		"escaped":          strings.NewReplacer("é", `\u00e9`, "🙂", `\ud83d\ude42`).Replace(export),
		"keys sorted":      rewrite(export, ""),
		"pretty-printed":   rewrite(export, "  "),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			id, records, err := readExport(iotest.HalfReader(strings.NewReader(saved)))
			s.must(err)
			_, err = s.journal.Import(reader.Stream(id), func(yield func(journal.Record, error) bool) {
				slices.Values(records)(func(r journal.Record) bool { return yield(r, nil) })
			})
			if s.must(err); !slices.Equal(eventLines(s.export(id)), eventLines(export)) {
				t.Errorf("exported again:\n%s\nwant:\n%s", s.export(id), export)
			}
		})
	}
}

// eventLines is an export without its header and its checks, which differ between versions.
func eventLines(export string) (lines []string) {
	for line := range strings.Lines(export) {
		lines = append(lines, line[:strings.LastIndex(line, `,"check":`)])
	}
	return lines[1:]
}

func wantRefusal(t *testing.T, what, export string, line int, reason string) {
	t.Helper()
	_, _, err := readExport(strings.NewReader(export))
	if refused, _ := errors.AsType[reader.ExportError](err); refused.Line != line || !strings.Contains(refused.Reason, reason) {
		t.Errorf("%s: %v, want line %d and %q", what, err, line, reason)
	}
}

func TestAnAlteredExportIsRefusedWithItsLine(t *testing.T) {
	export := firstExport(t)
	lines := slices.Collect(strings.Lines(export))
	splice := func(from, to int, with ...string) string {
		return strings.Join(slices.Replace(slices.Clone(lines), from, to, with...), "")
	}
	wantRefusal(t, "a word changed", strings.Replace(export, "héllo", "hello", 1), 4, "altered")
	wantRefusal(t, "the same after blank lines", "\r\n\r\n"+strings.Replace(export, "héllo", "hello", 1), 6, "altered")
	wantRefusal(t, "a number changed", strings.Replace(export, `"journal_seq":2,`, `"journal_seq":3,`, 1), 3, "altered")
	wantRefusal(t, "a field added", strings.Replace(export, `"v":1`, `"v":1,"w":2`, 1), 2, "altered")
	wantRefusal(t, "a line removed", splice(4, 5), 5, "removed")
	wantRefusal(t, "the last event removed", splice(len(lines)-2, len(lines)-1), len(lines)-1, "removed")
	wantRefusal(t, "lines swapped", splice(4, 6, lines[5], lines[4]), 5, "moved")
	wantRefusal(t, "a line twice", splice(4, 4, lines[4]), 6, "check")
	wantRefusal(t, "half a line", splice(4, 5, lines[4][:60]+"\n"), 5, "not whole JSON")
	wantRefusal(t, "a line that is no object", splice(4, 4, "null\n"), 5, "check")
	wantRefusal(t, "saved as Latin-1", strings.ReplaceAll(export, "é", "\xe9"), 4, "UTF-8")
	wantRefusal(t, "two exports", export+export, len(lines)+1, "one session")
	wantRefusal(t, "no header", splice(0, 1), 1, "first line")
	wantRefusal(t, "Markdown", "# A title\n", 1, "not a Turnlog export")
	wantRefusal(t, "empty", "\n", 1, "empty")
	wantRefusal(t, "a later version", `{"turnlog_export":3,"session_id":{}}`, 1, "newer Turnlog")
}

func TestAnExportCutAnywhereIsRefused(t *testing.T) {
	for _, export := range []string{strings.TrimSpace(firstExport(t)), strings.TrimSpace(secondExport(t))} {
		for size := len(export) - 1; size > 0; size -= 1 + size%149 {
			wantRefusal(t, "cut", export[:size], 1+strings.Count(export[:size-1], "\n"), "cut short")
		}
	}
}

func TestAnExportKeepsUnknownFieldsAndCrossesPages(t *testing.T) {
	s, id := newStore(t), uuid.New()
	stored := slices.Repeat([]journal.Record{{Data: []byte(`{"type":"SessionIdle","later":[1.50,null]}`)}, {Private: true, Data: []byte("secret")}}, 600)
	_, err := s.journal.Append(context.Background(), reader.Stream(id), stored...)
	s.must(err)
	_, records, err := readExport(strings.NewReader(s.export(id)))
	if s.must(err); len(records) != 600 || records[599].Seq != 1199 || !bytes.Equal(records[599].Data, stored[0].Data) {
		t.Errorf("got %d events, the last %+v", len(records), records[len(records)-1])
	}

	var out bytes.Buffer
	for _, err := range []error{s.Export(uuid.New(), &out), s.ExportMarkdown(uuid.New(), &out)} {
		if !errors.As(err, &reader.SessionNotFoundError{}) || out.Len() > 0 {
			t.Errorf("an unknown session: %v, and %d bytes written", err, out.Len())
		}
	}
}

func FuzzReadExport(f *testing.F) {
	export := secondExport(f)
	_, original, _ := readExport(strings.NewReader(export))
	f.Add(export)
	f.Add(rewrite(export, "\t"))
	f.Fuzz(func(t *testing.T, changed string) {
		_, records, err := readExport(strings.NewReader(changed))
		if refused, ok := errors.AsType[reader.ExportError](err); err != nil && (!ok || refused.Line < 1 || refused.Line > len(changed)+1) {
			t.Fatalf("not a refusal with a line: %v", err)
		}
		if err == nil && !slices.EqualFunc(records, original, func(a, b journal.Record) bool { return a.Seq == b.Seq && bytes.Equal(a.Data, b.Data) }) {
			t.Fatal("a change of content was not noticed")
		}
	})
}

// rendered is a session's Markdown in a viewer that trusts it.
func (s *store) rendered(said ...string) string {
	var events []event.Event
	for _, text := range said {
		blocks := []event.Block{event.Text(text)}
		events = append(events,
			event.Event{Type: event.TurnStarted, Message: &event.Message{Role: event.RoleUser, Blocks: blocks}},
			event.Event{Type: event.StepDone, Messages: []event.Message{
				{Role: event.RoleAssistant, Blocks: []event.Block{{Type: event.ToolUseBlock, Name: text, Input: []byte("{}")}}},
				{Role: event.RoleTool, Blocks: blocks},
			}},
			event.Event{Type: event.TurnFailed, Err: &event.Failure{Message: text}})
	}
	var source, page bytes.Buffer
	s.must(s.ExportMarkdown(s.session(events...), &source))
	s.must(goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert(source.Bytes(), &page))
	return page.String()
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	s := newStore(t)
	if page := s.rendered("Use `a<b>`, **now**:\n\n- [docs](https://example.com)"); !strings.Contains(page, `<code>a&lt;b&gt;</code>, <strong>now</strong>`) {
		t.Errorf("ordinary Markdown was not kept:\n%s", page)
	}
	said := []string{
		"<script>alert(1)</script>", "a <img src=x> b", "![x](http://example.com/x.png)", "![x][y]", "[y]: http://example.com/x.png",
		"[x](JavaScript:alert(1))", "[x](&#106;avascript:alert(1))", "<javascript:alert(1)>", "a|b\n-|-\n`x|<img src=x>`",
		"```\nnever closed", "````\n<img src=x>", "a\r<img src=x>\r", "<!--",
	}
	page := s.rendered(said...)
	for _, active := range []string{"<script", "<img", `href="java`, "<!--"} {
		if strings.Contains(strings.ToLower(page), active) {
			t.Errorf("the page has %s:\n%s", active, page)
		}
	}
	if turns := strings.Count(page, "<h2>Turn"); turns != len(said) {
		t.Errorf("the page has %d turns, want %d:\n%s", turns, len(said), page)
	}
}
