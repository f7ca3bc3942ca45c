// Package diffview lays out the changes to files for a person to read: numbered lines, styled code, and what changed within a line.
package diffview

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/turnlog/turnlog/httpapi/internal/highlight"
)

// maxLines is how many lines one call lays out. No part of a diff is ever left out, since someone may approve what they see.
const maxLines = 20_000

// The messages of these errors are fit for a client.
var (
	ErrTooLong  = fmt.Errorf("a diff has at most %d lines", maxLines)
	ErrBadPatch = errors.New("patch must be a unified diff")
)

// File is the changes to one file.
type File struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Hunks   []Hunk `json:"hunks"`
}

// Hunk is a run of changed lines, with those around them.
type Hunk struct {
	Lines []Line `json:"lines"`
}

// Line has the numbers of the sides that it is on, from 1.
type Line struct {
	Old       int    `json:"old,omitzero"`
	New       int    `json:"new,omitzero"`
	Spans     []Span `json:"spans"`
	NoNewline bool   `json:"no_newline,omitzero"`
}

// Span is a part of a line. It is Changed if the line's counterpart on the other side differs there.
type Span struct {
	Text    string `json:"text"`
	Style   string `json:"style,omitzero"`
	Changed bool   `json:"changed,omitzero"`
}

// Compare lays out the changes from one text of a file to another.
func Compare(path, before, after string) (File, error) {
	files, _, err := gitdiff.Parse(strings.NewReader(udiff.Unified("file", "file", before, after)))
	if err != nil || len(files) == 0 {
		return File{Path: path, Hunks: []Hunk{}}, err
	}
	files[0].NewName = path
	laid, err := layOut(files)
	if err != nil {
		return File{}, err
	}
	return laid[0], nil
}

// Read lays out a unified diff, such as git's.
func Read(patch string) ([]File, error) {
	files, _, err := gitdiff.Parse(strings.NewReader(patch))
	if err != nil || len(files) == 0 {
		return nil, ErrBadPatch
	}
	return layOut(files)
}

func layOut(files []*gitdiff.File) ([]File, error) {
	var laid []File
	painter, room := highlight.NewPainter(), maxLines
	for _, f := range files {
		file, ending := File{Path: cmp.Or(f.NewName, f.OldName), Hunks: []Hunk{}}, lineEnding(f)
		for _, fragment := range f.TextFragments {
			if room -= len(fragment.Lines); room < 0 {
				return nil, ErrTooLong
			}
			paint := func(code string) []highlight.Span { return painter.Paint(highlight.OfFile(file.Path), code) }
			file.Hunks = append(file.Hunks, hunkOf(fragment, ending, paint))
			file.Added += int(fragment.LinesAdded)
			file.Removed += int(fragment.LinesDeleted)
		}
		laid = append(laid, file)
	}
	return laid, nil
}

// lineEnding is CRLF only if every line has it. Otherwise a carriage return stays in its line, where it can be seen.
func lineEnding(f *gitdiff.File) string {
	for _, fragment := range f.TextFragments {
		for _, line := range fragment.Lines {
			if !line.NoEOL() && !strings.HasSuffix(line.Line, "\r\n") {
				return "\n"
			}
		}
	}
	return "\r\n"
}

func hunkOf(fragment *gitdiff.TextFragment, ending string, paint func(string) []highlight.Span) Hunk {
	// Each side is read as one text, since a string or a comment may take several lines.
	side := func(has func(gitdiff.Line) bool) [][]Span {
		var code strings.Builder
		for _, line := range fragment.Lines {
			if has(line) {
				code.WriteString(strings.TrimSuffix(line.Line, ending) + "\n")
			}
		}
		return splitLines(paint(code.String()))
	}
	before, after := side(gitdiff.Line.Old), side(gitdiff.Line.New)
	lines := make([]Line, len(fragment.Lines))
	var i, j int
	for n, line := range fragment.Lines {
		lines[n].NoNewline = line.NoEOL()
		if line.Old() {
			lines[n].Old, lines[n].Spans = int(fragment.OldPosition)+i, before[i]
			i++
		}
		if line.New() {
			lines[n].New, lines[n].Spans = int(fragment.NewPosition)+j, after[j]
			j++
		}
	}
	markChanges(lines)
	return Hunk{lines}
}

func splitLines(spans []highlight.Span) [][]Span {
	lines := [][]Span{{}}
	for _, span := range spans {
		for part := range strings.Lines(span.Text) {
			text, ends := strings.CutSuffix(part, "\n")
			if last := len(lines) - 1; text != "" {
				lines[last] = append(lines[last], Span{Text: text, Style: span.Style})
			}
			if ends {
				lines = append(lines, []Span{})
			}
		}
	}
	return lines
}
