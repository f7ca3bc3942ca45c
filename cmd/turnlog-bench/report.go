package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
)

// report is everything that a run measured.
type report struct {
	Machine string    `json:"machine"`
	Figures []*series `json:"figures"`
	Targets []target  `json:"targets"`

	Beside      string       `json:"beside,omitzero"`
	Comparisons []comparison `json:"comparisons,omitzero"`

	label string // starts each line of progress
}

// series is one figure, with a sample for each round. It has none if it was skipped.
type series struct {
	Name    string    `json:"name"`
	Unit    string    `json:"unit,omitzero"`
	Samples []float64 `json:"samples"`
	Median  *float64  `json:"median"`
}

func (s *series) add(sample float64) {
	s.Samples = append(s.Samples, sample)
	sorted := slices.Sorted(slices.Values(s.Samples))
	s.Median = new((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2)
}

// cells gives the median and the spread.
func (s *series) cells() string {
	if s.Median == nil {
		return "skipped\t"
	}
	return fmt.Sprintf("%s %s\t%s to %s", round(*s.Median), s.Unit, round(slices.Min(s.Samples)), round(slices.Max(s.Samples)))
}

func round(x float64) string {
	if x >= 1000 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}

func (r *report) series(name, unit string) *series {
	if i := slices.IndexFunc(r.Figures, func(s *series) bool { return s.Name == name }); i >= 0 {
		return r.Figures[i]
	}
	r.Figures = append(r.Figures, &series{Name: name, Unit: unit})
	return r.Figures[len(r.Figures)-1]
}

func (r *report) record(name, unit string, sample float64) {
	r.series(name, unit).add(sample)
	fmt.Fprintf(os.Stderr, "%s%s: %s %s\n", r.label, name, round(sample), unit)
}

// divide divides one figure by another, round by round.
func divide(s, baseline *series) *series {
	quotient := &series{Name: s.Name + " / " + baseline.Name}
	for i, divisor := range baseline.Samples {
		quotient.add(s.Samples[i] / divisor)
	}
	return quotient
}

func (r *report) ratio(name, baseline string) *series {
	return divide(r.figure(name), r.figure(baseline))
}

func (r *report) figure(name string) *series { return r.series(name, "") }

// target is a bound on a series' median.
type target struct {
	*series
	Bound  string `json:"bound"`
	Result string `json:"result"` // met, MISSED or skipped
}

func (r *report) atLeast(s *series, bound float64) {
	r.judge(s, "at least "+round(bound), func(median float64) bool { return median >= bound })
}

func (r *report) atMost(s *series, bound float64) {
	r.judge(s, "at most "+round(bound), func(median float64) bool { return median <= bound })
}

func (r *report) judge(s *series, bound string, holds func(float64) bool) {
	result := "MISSED"
	if s.Median == nil {
		result = "skipped"
	} else if holds(*s.Median) {
		result = "met"
	}
	r.Targets = append(r.Targets, target{s, bound, result})
}

func (r *report) missed() bool {
	return slices.ContainsFunc(r.Targets, func(t target) bool { return t.Result == "MISSED" })
}

func (r *report) print(out io.Writer, jsonPath string) error {
	r.Machine = fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\nFIGURE\tMEDIAN\tSPREAD\n", r.Machine)
	for _, s := range r.Figures {
		fmt.Fprintf(table, "%s\t%s\n", s.Name, s.cells())
	}
	fmt.Fprint(table, "\nTARGET\tMEDIAN\tSPREAD\tBOUND\tRESULT\n")
	for _, t := range r.Targets {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, t.cells(), t.Bound, t.Result)
	}
	r.printComparisons(table)
	if err := table.Flush(); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if jsonPath != "" {
		return os.WriteFile(jsonPath, data, 0o644)
	}
	_, err = fmt.Fprintf(out, "\n%s\n", data)
	return err
}
