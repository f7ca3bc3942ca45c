package registry

import (
	"cmp"
	"slices"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// This file stores what a coding agent reports beside its steps.

const (
	maxPlanEntries    = 200
	maxPlanEntryBytes = 1 << 10
	maxWordBytes      = 255 // a status, a priority, a mode or a model
)

var _ turns.CoderTurn = handle{}

func (h handle) AwaitProcess(waiting bool) {
	mark := event.ProcessGranted
	if waiting {
		mark = event.ProcessAwaited
	}
	_ = h.turn.do(func() error {
		b := h.turn.session.batch()
		if b.after.WaitsForProcess != waiting {
			b.addPrivate(mark, "", nil)
		}
		return h.turn.commit(b)
	})
}

func (h handle) ReportPlan(entries []event.PlanEntry) {
	plan := make([]event.PlanEntry, min(len(entries), maxPlanEntries))
	for i := range plan {
		e := entries[i]
		plan[i] = event.PlanEntry{Content: cut(e.Content, maxPlanEntryBytes), Status: cut(e.Status, maxWordBytes), Priority: cut(e.Priority, maxWordBytes)}
	}
	_ = h.turn.do(func() error {
		s := h.turn.session
		if last, err := s.registry.reader.Plan(s.id, s.state); err == nil && slices.Equal(last, plan) {
			return nil
		}
		return h.store(event.Event{Type: event.PlanUpdated, Entries: plan})
	})
}

func (h handle) ReportAgent(mode, model string) {
	_ = h.turn.do(func() error {
		lastMode, lastModel := h.turn.session.state.ModeAndModel()
		e := event.Event{Type: event.AgentChanged, Mode: cmp.Or(cut(mode, maxWordBytes), lastMode), Model: cmp.Or(cut(model, maxWordBytes), lastModel)}
		if e.Mode == lastMode && e.Model == lastModel {
			return nil
		}
		return h.store(e)
	})
}

func (h handle) ReportChanges(callID string, diffs []event.Diff) {
	if diffs = fitDiffs(diffs); diffs == nil {
		return
	}
	_ = h.turn.do(func() error {
		c, err := h.step.find(callID)
		if err != nil {
			return err
		}
		return h.store(event.Event{Type: event.FilesChanged, CallID: c.ID, ToolExecutionID: c.Execution, Diffs: diffs})
	})
}

func (h handle) Propose(callID string, proposal turns.Proposal) {
	proposal.Diffs = fitDiffs(proposal.Diffs)
	_ = h.withCall(callID, func(c *call) error {
		c.proposal = proposal
		return nil
	})
}
