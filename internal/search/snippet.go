package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/turnlog/turnlog/reader/view"
)

// A snippet has about so many bytes of its text, of which a few come before the first match.
const (
	snippetBytes = 240
	leadBytes    = 60
)

// snippet returns the stretch of text with the most phrases as one line, and where the places are in that.
func snippet(text string, places []place) (string, []view.Match) {
	first := richest(places)
	from := max(0, min(first.start-leadBytes, len(text)-snippetBytes))
	if space := strings.IndexAny(text[from:first.start], " \t\n"); from > 0 && space >= 0 {
		from += space
	}
	to := min(len(text), from+snippetBytes)
	if space := strings.LastIndexAny(text[:to], " \t\n"); to < len(text) && space > max(first.end, to-leadBytes) {
		to = space
	}
	for from < first.start && !utf8.RuneStart(text[from]) {
		from++
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to++
	}

	var line []rune
	var matches []view.Match
	if from > 0 {
		line = append(line, '…')
	}
	matchedTo, begun := 0, len(line)
	for at, r := range text[from:to] {
		for at += from; len(places) > 0 && places[0].start <= at; places = places[1:] {
			matchedTo = max(matchedTo, places[0].end)
		}
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			if r = ' '; len(line) == begun || line[len(line)-1] == ' ' {
				continue
			}
		}
		switch last := len(matches) - 1; {
		case at >= matchedTo:
		case last >= 0 && matches[last].End == len(line):
			matches[last].End++
		default:
			matches = append(matches, view.Match{Start: len(line), End: len(line) + 1})
		}
		line = append(line, r)
	}
	if to < len(text) {
		return string(line) + "…", matches
	}
	return strings.TrimRight(string(line), " "), matches
}

// richest returns the first place that has the most different phrases near it.
func richest(places []place) (best place) {
	most, near := 0, map[int]bool{}
	for i, first := range places {
		clear(near)
		near[first.phrase] = true
		for _, p := range places[i:] {
			if p.end > first.start+snippetBytes-leadBytes {
				break
			}
			near[p.phrase] = true
		}
		if len(near) > most {
			best, most = first, len(near)
		}
	}
	return best
}
