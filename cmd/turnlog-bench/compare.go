package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// leastNoise is the noise of a figure whose rounds happen to agree, or that is measured once.
const leastNoise = 0.02

// comparison sets one figure beside another commit's.
type comparison struct {
	ours   *series
	Theirs *series `json:"theirs"`
	Ratio  float64 `json:"ratio"`  // the median of each round's ours / theirs
	Noise  float64 `json:"noise"`  // the wider spread of the two
	Result string  `json:"result"` // better, same or WORSE
}

// spread is the distance from the lowest round to the highest, as a share of the median.
func (s *series) spread() float64 { return (slices.Max(s.Samples) - slices.Min(s.Samples)) / *s.Median }

// compare adds a comparison for each figure that both reports have.
func (r *report) compare(commit string, other *report) {
	r.Beside = commit
	for _, ours := range r.Figures {
		theirs := other.figure(ours.Name)
		if theirs.Median == nil || slices.Min(theirs.Samples) <= 0 || *ours.Median <= 0 {
			continue
		}
		c := comparison{ours, theirs, *divide(ours, theirs).Median, max(ours.spread(), theirs.spread(), leastNoise), "same"}
		cost := c.Ratio
		if strings.HasSuffix(ours.Unit, "/s") { // A rate should be high, and all else low.
			cost = 1 / cost
		}
		if cost > 1+c.Noise {
			c.Result = "WORSE"
		} else if 1/cost > 1+c.Noise {
			c.Result = "better"
		}
		r.Comparisons = append(r.Comparisons, c)
	}
}

func (r *report) worse() bool {
	return slices.ContainsFunc(r.Comparisons, func(c comparison) bool { return c.Result == "WORSE" })
}

func (r *report) printComparisons(table io.Writer) {
	if r.Beside == "" {
		return
	}
	fmt.Fprintf(table, "\nFIGURE\tHERE\tAT %s\tSPREAD THERE\tRATIO\tNOISE\tRESULT\n", r.Beside)
	for _, c := range r.Comparisons {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%.0f%%\t%s\n", c.ours.Name, round(*c.ours.Median), c.Theirs.cells(), c.Ratio, 100*c.Noise, c.Result)
	}
}
