package acp

import (
	"encoding/json"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// This file records what the program says beside its text and calls: its plan, its changes, its mode and its model.

func (c *child) handlePlan(data json.RawMessage) {
	var plan struct{ Entries []event.PlanEntry }
	if json.Unmarshal(data, &plan) == nil && plan.Entries != nil {
		c.router.say(func(r *recorder) { r.do(func() { r.coder.ReportPlan(plan.Entries) }) }, len(data))
	}
}

// reportOutcome records what a call that has succeeded did: its changes, or the plan of opencode, which sends that in no other way.
func (r *recorder) reportOutcome(call *toolCall) {
	r.coder.ReportChanges(call.key, call.changes)
	var input struct{ Todos []event.PlanEntry }
	if r.namer.program == opencode && call.name == "todowrite" && json.Unmarshal(call.arguments, &input) == nil && input.Todos != nil {
		r.coder.ReportPlan(input.Todos)
	}
}

// noteSession takes a mode or a model that the program has changed by itself.
func (c *child) noteSession(mode, model string) {
	if model != "" {
		c.model.Store(&model)
	}
	c.router.withTurn(func(turn turns.CoderTurn) { turn.ReportAgent(mode, model) })
	c.mode.note(mode)
}

// reportSession records the mode and the model in the open turn. Between turns, that is left to the next.
func (c *child) reportSession() {
	c.router.withTurn(func(turn turns.CoderTurn) { turn.ReportAgent(c.mode.current(), *c.model.Load()) })
}

// withTurn calls fn if a turn is being recorded.
func (r *router) withTurn(fn func(turns.CoderTurn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recorder != nil {
		fn(r.recorder.coder)
	}
}
