package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/journal/event"
)

// The limits of one event's diffs. Sizes are in bytes of JSON.
const (
	maxDiffs          = 100
	maxDiffPathBytes  = 1 << 10
	maxDiffsBytes     = 128 << 10 // of all their texts
	maxWholeDiffBytes = 8 << 10   // a larger diff loses the unchanged lines at its ends
	diffContextLines  = 3         // but for these
)

// fitDiffs returns diffs within the limits. The texts share their room, and what a short one leaves goes to the longer.
func fitDiffs(diffs []event.Diff) (fitted []event.Diff) {
	type text struct {
		diff, size int
		isNew      bool
	}
	var texts []text
	for i, d := range diffs[:min(len(diffs), maxDiffs)] {
		if d.Path = cut(d.Path, maxDiffPathBytes); len(d.OldText)+len(d.NewText) > maxWholeDiffBytes {
			d = withoutUnchangedEnds(d)
		}
		fitted = append(fitted, d)
		texts = append(texts, text{i, encodedSize(d.OldText), false}, text{i, encodedSize(d.NewText), true})
	}
	slices.SortStableFunc(texts, func(a, b text) int { return cmp.Compare(a.size, b.size) })
	room := maxDiffsBytes
	for i, t := range texts {
		d := &fitted[t.diff]
		whole := &d.OldText
		if t.isNew {
			whole = &d.NewText
		}
		start, size := event.Fit(*whole, room/(len(texts)-i))
		*whole, d.Truncated, room = start, d.Truncated || size < t.size, room-size
	}
	if len(diffs) > maxDiffs {
		fitted[maxDiffs-1].Truncated = true
	}
	return fitted
}

// withoutUnchangedEnds keeps an edit of one line from storing its file twice.
func withoutUnchangedEnds(d event.Diff) event.Diff {
	before, after := slices.Collect(strings.Lines(d.OldText)), slices.Collect(strings.Lines(d.NewText))
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	head, tail = max(0, head-diffContextLines), max(0, tail-diffContextLines)
	d.OldText, d.NewText = strings.Join(before[head:len(before)-tail], ""), strings.Join(after[head:len(after)-tail], "")
	d.SkippedLines = head
	return d
}
