package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/transcript"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader/view"
)

// showReport prints a line for what a coding agent reports beside its steps.
func (p *printer) showReport(change transcript.Change) {
	switch c := change.(type) {
	case transcript.Planned:
		p.note(faint, "[plan: "+planProgress(c.Entries)+"]")
	case transcript.FilesChanged:
		p.note(faint, "[changed: "+changedPaths(c.Diffs)+"]")
	case transcript.AgentChanged:
		var parts []string
		for _, row := range reportRows(view.AgentReport{Mode: c.Mode, Model: c.Model}) {
			parts = append(parts, strings.ToLower(row[0])+": "+row[1])
		}
		p.note(faint, "["+strings.Join(parts, ", ")+"]")
	}
}

// planProgress counts what is done, and names the task at hand.
func planProgress(plan []event.PlanEntry) string {
	open := slices.DeleteFunc(slices.Clone(plan), func(e event.PlanEntry) bool { return e.Status == "completed" })
	progress := fmt.Sprintf("%d of %d done", len(plan)-len(open), len(plan))
	if i := slices.IndexFunc(open, func(e event.PlanEntry) bool { return e.Status == "in_progress" }); i >= 0 {
		return progress + "; now: " + preview(open[i].Content)
	} else if len(open) > 0 {
		return progress + "; next: " + preview(open[0].Content)
	}
	return progress
}

func changedPaths(diffs []event.Diff) string {
	var paths []string
	for _, d := range diffs {
		paths = append(paths, SafeLine(d.Path))
	}
	return strings.Join(slices.Compact(paths), ", ")
}

// reportRows are the lines of a status about those parts of a report that a session has.
func reportRows(report view.AgentReport) (rows [][]string) {
	if report.Model != "" {
		rows = append(rows, []string{"Model", preview(report.Model)})
	}
	if report.Mode != "" {
		rows = append(rows, []string{"Mode", preview(report.Mode)})
	}
	if len(report.Plan) > 0 {
		rows = append(rows, []string{"Plan", planProgress(report.Plan)})
	}
	return rows
}
