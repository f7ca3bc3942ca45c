//go:build e2e && linux

package e2e

import (
	"math"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
)

// Claude Code reports a running total, which it takes up again in a new process.
func TestClaudesCostIsCountedOnceThroughARestart(t *testing.T) {
	r := startACP(t, claudeProgram, claudeProgram.flags()...)
	var costs []float64
	say := func() {
		t.Helper()
		r.send("hello")
		end := r.done()
		if end.Cost == nil || *end.Cost <= 0 || end.Model == "" {
			t.Fatalf("the turn's cost is %v, and its model %q", end.Cost, end.Model)
		}
		costs = append(costs, *end.Cost)
	}
	say()
	say()
	harness.Must(t, r.Stop())
	harness.Must(t, r.Restart())
	harness.Must(t, r.client.Restore(t.Context(), r.session))
	say()
	if costs[2] != costs[1] {
		t.Errorf("the same turn cost %v, before and after a restart", costs[1:])
	}
	report, err := r.client.Usage(t.Context(), client.UsageQuery{})
	harness.Must(t, err)
	if total := report.Total; total.Turns != 3 || math.Abs(*total.Cost-costs[0]-costs[1]-costs[2]) > 1e-9 {
		t.Errorf("turns that cost %v add up to %+v", costs, total)
	}
}
