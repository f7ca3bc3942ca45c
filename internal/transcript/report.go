package transcript

import "github.com/turnlog/turnlog/journal/event"

// These changes are what a coding agent reports beside its steps. They are for displays: no
// [Turn] has them, and [Builder.Stored] passes over them, so that a history decodes no diffs.
type (
	// Planned is the agent's whole plan, in place of the one before.
	Planned struct{ Entries []event.PlanEntry }
	// FilesChanged is what a call has changed. It comes before the call finishes.
	FilesChanged struct{ Diffs []event.Diff }
	// AgentChanged is the agent's mode and model from now on.
	AgentChanged struct{ Mode, Model string }
)

func (Planned) isChange()      {}
func (FilesChanged) isChange() {}
func (AgentChanged) isChange() {}

func reportIn(e *event.Event) []Change {
	switch e.Type {
	case event.PlanUpdated:
		return []Change{Planned{e.Entries}}
	case event.FilesChanged:
		return []Change{FilesChanged{e.Diffs}}
	case event.AgentChanged:
		return []Change{AgentChanged{e.Mode, e.Model}}
	}
	return nil
}
