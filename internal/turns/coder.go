package turns

import (
	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

// CoderTurn is what an agent that runs in a process of its own, with its own tools, may ask of the registry's turns.
// What it reports is cut to size, and lost if it cannot be stored: the agent's work goes on either way.
type CoderTurn interface {
	// AwaitProcess says that the turn has begun, or has ceased, to wait for a place among the processes.
	AwaitProcess(waiting bool)
	// ReportPlan stores the agent's whole plan, if it differs from the last.
	ReportPlan(entries []event.PlanEntry)
	// ReportAgent stores the agent's mode and model, if one has changed. An empty one is not known.
	ReportAgent(mode, model string)
	// ReportChanges stores what an unfinished call has changed.
	ReportChanges(callID string, diffs []event.Diff)
	// Propose says what an unfinished call is about to ask leave for.
	Propose(callID string, proposal Proposal)
}

// Proposal is what a call's request for permission has beside the call.
type Proposal struct {
	Diffs []event.Diff // for its gate to show
}

// CoderOf returns t as a [CoderTurn]. One that is not the registry's own keeps no reports.
func CoderOf(t agent.Turn) CoderTurn {
	if full, ok := t.(CoderTurn); ok {
		return full
	}
	return plainCoder{}
}

type plainCoder struct{}

func (plainCoder) AwaitProcess(bool)                  {}
func (plainCoder) ReportPlan([]event.PlanEntry)       {}
func (plainCoder) ReportAgent(string, string)         {}
func (plainCoder) ReportChanges(string, []event.Diff) {}
func (plainCoder) Propose(string, Proposal)           {}
