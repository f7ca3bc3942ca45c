package search

import (
	"cmp"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// rankedAtOnce bounds the work for a common word: the latest so many candidates are ranked, and earlier ones only if those do not fill the reply.
const rankedAtOnce = 5000

// The constants of BM25. There is no weight for how rare a word is, and the usual length
// is fixed: a hit has all the words anyway, and neither may depend on other owners' text.
const (
	saturation   = 1.2
	lengthWeight = 0.75
	usualParts   = 60
)

// candidate is a passage that the index proposes.
type candidate struct {
	passage
	score float64
}

// candidates yields the passages that meet the needs, in runs that are each sorted with the best first. If but is a term, they lack it.
func candidates(segments []segment, needs []need, but string) iter.Seq2[[]candidate, error] {
	return func(yield func([]candidate, error) bool) {
		var run []candidate // the latest first
		give := func() bool {
			slices.SortStableFunc(run, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
			return yield(run, nil)
		}
		for _, s := range slices.Backward(segments) {
			terms := s.dictionary()
			found := terms.meeting(needs)
			if found.AndNot(s.dead); but != "" && !found.IsEmpty() {
				found.AndNot(terms.having(but))
			}
			for latest := found.ReverseIterator(); latest.HasNext() || terms.err != nil; {
				more, err := score(s, terms, needs, take(latest, rankedAtOnce-len(run)))
				if err != nil {
					yield(nil, damaged(err))
					return
				}
				if run = append(run, more...); len(run) == rankedAtOnce {
					if !give() {
						return
					}
					run = run[:0]
				}
			}
		}
		give()
	}
}

func take(from roaring.IntIterable, most int) (numbers []uint64) {
	for len(numbers) < most && from.HasNext() {
		numbers = append(numbers, uint64(from.Next()))
	}
	return numbers
}

// score takes the numbers of passages from the highest down. An identifier that is there only by its parts adds nothing.
func score(s segment, terms *dictionary, needs []need, numbers []uint64) ([]candidate, error) {
	scored := make([]candidate, len(numbers))
	for i, number := range numbers {
		id, err := s.data.DocID(number)
		if err != nil {
			return nil, err
		}
		scored[i].passage = decodePassage(id)
	}
	for _, n := range needs {
		if !n.isWord {
			continue
		}
		list := terms.postings(n.term)
		if list == nil {
			break
		}
		uses := list.Iterator(true, true, false, nil)
		for i := len(numbers) - 1; i >= 0; {
			use, err := uses.Advance(numbers[i])
			if err != nil {
				return nil, err
			}
			if use == nil {
				break
			}
			for ; i >= 0 && numbers[i] <= use.Number(); i-- {
				if count := float64(use.Frequency()); numbers[i] == use.Number() {
					scored[i].score += count / (count + saturation*(1-lengthWeight+lengthWeight*partsOf(use.Norm())/usualParts))
				}
			}
		}
	}
	return scored, terms.err
}
