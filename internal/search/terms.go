package search

import (
	"crypto/sha256"
	"hash/crc32"

	"github.com/google/uuid"
)

// The index keeps no positions, which would make it larger than the text. A phrase is looked for in the text of the
// passages that have all its words. Short words are in too many of those, so two of them in a row also make a term.
const (
	maxTermBytes  = 48 // A longer word is indexed by its start.
	maxShortBytes = 4
	pairTerms     = 1 << 13 // Pairs share this many terms, as each term costs more than ten of its uses.
)

// Terms that are no words begin with a byte that no word has.
const (
	titleTerm     = "\x01"
	sessionPrefix = "\x02"
	ownerPrefix   = "\x03"
	pairPrefix    = "\x04"
)

func wordTerm(folded string) string { return folded[:min(len(folded), maxTermBytes)] }

func sessionTerm(id uuid.UUID) string { return sessionPrefix + string(id[:]) }

func ownerTerm(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return ownerPrefix + string(sum[:16])
}

// allPairTerms has each term of a pair at three times its number.
var allPairTerms = func() string {
	var all []byte
	for n := range pairTerms {
		all = append(all, pairPrefix[0], byte(n>>8), byte(n))
	}
	return string(all)
}()

// pairTerm is the term for the parts from first up to middle, followed by those up to end. ok is false if they make none.
func (w *words) pairTerm(first, middle, end int) (term string, ok bool) {
	if len(w.spell(first, middle)) > maxShortBytes || len(w.spell(middle, end)) > maxShortBytes {
		return "", false
	}
	at := crc32.ChecksumIEEE([]byte(w.spell(first, end))) % pairTerms * 3
	return allPairTerms[at : at+3], true
}

// eachTerm tells of every part, every whole identifier, and every pair of those that follow each other.
func (w *words) eachTerm(word, pair func(term string)) {
	wordStart := 0
	for i, p := range w.parts {
		word(wordTerm(w.spell(i, i+1)))
		starts, ends := [2]int{i - 1, i - 1}, [2]int{i + 1, i + 1} // of what ends here, and of what begins here
		if !p.continues {
			starts[1], ends[1], wordStart = wordStart, w.wordEnd(i), i
		}
		if ends[1] != ends[0] {
			word(wordTerm(w.spell(i, ends[1])))
		}
		if i == 0 {
			continue
		}
		for _, start := range distinct(&starts) {
			for _, end := range distinct(&ends) {
				if term, ok := w.pairTerm(start, i, end); ok {
					pair(term)
				}
			}
		}
	}
}

func distinct(two *[2]int) []int {
	if two[0] == two[1] {
		return two[:1]
	}
	return two[:]
}
