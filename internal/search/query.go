package search

import (
	"slices"
	"strings"
	"unicode"
)

// phrase is words that must follow each other. Most have one word.
type phrase struct{ words }

// query is the phrases that a passage must all have.
type query []phrase

var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "＂", `"`)

// parse takes any text. What is in quotes is a phrase, also if they are never closed, and so is anything between spaces, such as cmd/main.go.
func parse(text string) (q query) {
	for i, stretch := range strings.Split(straightQuotes.Replace(text), `"`) {
		phrases := []string{stretch}
		if quoted := i%2 == 1; !quoted {
			phrases = strings.FieldsFunc(stretch, separates)
		}
		for _, text := range phrases {
			p := phrase{cut(text)}
			if len(p.parts) > 0 && !slices.ContainsFunc(q, func(other phrase) bool { return other.folded == p.folded && slices.Equal(other.parts, p.parts) }) {
				q = append(q, p)
			}
		}
	}
	return q
}

// separates holds for spaces, and for the punctuation that Chinese and Japanese write with none after it.
func separates(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("，、。；：！？", r)
}

// need is something that the index must have for a passage: a term, or else all of some others.
type need struct {
	term   string
	orAll  []string
	isWord bool
}

// needs holds for every passage that q matches, and for few others.
func (q query) needs() (needs []need) {
	for _, p := range q {
		for first, end := 0, 0; first < len(p.parts); first = end {
			end = p.wordEnd(first)
			needs = append(needs, need{term: wordTerm(p.spell(first, end)), orAll: p.termsOfParts(first, end), isWord: true})
			// An identifier may be cut otherwise in the passage, so only plain words make a pair that is sure to be there.
			if first > 0 && end == first+1 && !p.parts[first-1].continues {
				if term, ok := p.pairTerm(first-1, first, end); ok {
					needs = append(needs, need{term: term})
				}
			}
		}
	}
	return needs
}

// termsOfParts is nil for a word of one part.
func (p *phrase) termsOfParts(first, end int) (terms []string) {
	for i := first; i < end && end > first+1; i++ {
		terms = append(terms, wordTerm(p.spell(i, i+1)))
		if i > first {
			if term, ok := p.pairTerm(i-1, i, i+1); ok {
				terms = append(terms, term)
			}
		}
	}
	return terms
}

// place is where a phrase of a query stands in a text, in bytes.
type place struct{ start, end, phrase int }

// maxPlaces of each phrase are enough to choose a snippet from.
const maxPlaces = 100

// find returns places in the order of the text, or nil unless it has every phrase.
func (q query) find(text string) (places []place) {
	in := cut(text)
	for n, p := range q {
		before := len(places)
		for i := 0; i < len(in.parts) && len(places) < before+maxPlaces; i++ {
			if end, ok := p.matchAt(&in, i); ok {
				places = append(places, place{int(in.parts[i].start), int(in.parts[end-1].end), n})
				i = end - 1
			}
		}
		if len(places) == before {
			return nil
		}
	}
	slices.SortFunc(places, func(a, b place) int { return a.start - b.start })
	return places
}

// matchAt returns the index after the last part that p matches, if it begins at the part at.
// A word matches a whole word with the same letters, or the same parts within a word.
func (p *phrase) matchAt(in *words, at int) (end int, ok bool) {
	if !strings.HasPrefix(in.folded[in.parts[at].from:], p.folded) {
		return 0, false
	}
	for first, next := 0, 0; first < len(p.parts); first = next {
		next = p.wordEnd(first)
		switch wordEnd := in.wordEnd(at); {
		case p.parts[first].touches && !in.parts[at].touches:
			return 0, false
		case !in.parts[at].continues && in.spell(at, wordEnd) == p.spell(first, next):
			at = wordEnd
		case at+next-first <= wordEnd && slices.EqualFunc(p.parts[first:next], in.parts[at:at+next-first], sameLength):
			at += next - first
		default:
			return 0, false
		}
	}
	return at, true
}

func sameLength(a, b part) bool { return a.to-a.from == b.to-b.from }
