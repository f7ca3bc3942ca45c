package diffview

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// maxMarkedBytes is the longest line whose words are compared.
const maxMarkedBytes = 500

var word = regexp.MustCompile(`[\p{Latin}\p{Cyrillic}\p{Greek}\pN_]+|\s+|.`)

// markChanges marks the words that differ, wherever some lines are replaced by as many others.
func markChanges(lines []Line) {
	for len(lines) > 0 {
		removed := leading(lines, func(l Line) bool { return l.New == 0 })
		added := leading(lines[removed:], func(l Line) bool { return l.Old == 0 })
		if removed == added {
			for i := range removed {
				markPair(&lines[i], &lines[removed+i])
			}
		}
		lines = lines[max(1, removed+added):]
	}
}

func leading(lines []Line, matches func(Line) bool) (n int) {
	for n < len(lines) && matches(lines[n]) {
		n++
	}
	return n
}

// markPair leaves lines that have little in common unmarked, which reads better.
func markPair(before, after *Line) {
	a, b := before.text(), after.text()
	if max(len(a), len(b)) > maxMarkedBytes {
		return
	}
	wordsA, wordsB := word.FindAllString(a, -1), word.FindAllString(b, -1)
	changedA, changedB := make([]bool, len(a)), make([]bool, len(b))
	var changed int
	for _, d := range lcs.DiffLines(wordsA, wordsB) {
		changed += flag(changedA, wordsA, d.Start, d.End) + flag(changedB, wordsB, d.ReplStart, d.ReplEnd)
	}
	if 2*changed <= len(a)+len(b) {
		before.mark(changedA)
		after.mark(changedB)
	}
}

// flag sets the bytes of words[from:to], and returns their number.
func flag(bytes []bool, words []string, from, to int) int {
	start, length := len(strings.Join(words[:from], "")), len(strings.Join(words[from:to], ""))
	for i := range length {
		bytes[start+i] = true
	}
	return length
}

func (l *Line) text() string {
	var text strings.Builder
	for _, span := range l.Spans {
		text.WriteString(span.Text)
	}
	return text.String()
}

// mark cuts the spans wherever changed, which has an entry for each byte, switches.
func (l *Line) mark(changed []bool) {
	spans := []Span{}
	for _, span := range l.Spans {
		start := 0
		for end := 1; end <= len(span.Text); end++ {
			if end == len(span.Text) || changed[end] != changed[start] {
				spans, start = append(spans, Span{span.Text[start:end], span.Style, changed[start]}), end
			}
		}
		changed = changed[len(span.Text):]
	}
	l.Spans = spans
}
