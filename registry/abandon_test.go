package registry_test

import (
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/registry"
)

func TestNothingRunsOnceItIsAbandoned(t *testing.T) {
	for _, c := range []struct {
		name, input string
		agent       agent.Agent
		clean       bool // The store is left by a clean stop, not in mid-work.
		want        registry.Abandoned
	}{
		{"a gate", "/tool", demo.Agent{}, false, registry.Abandoned{Turns: 1, Gates: 1, Inputs: 2}},
		{"a parked gate", "/tool", demo.Agent{}, true, registry.Abandoned{Turns: 1, Gates: 1, Inputs: 2}},
		{"a held turn", "first", newCourier(), false, registry.Abandoned{Turns: 1, Inputs: 2}},
		{"a parked held turn", "first", newCourier(), true, registry.Abandoned{Turns: 1, Inputs: 2}},
		{"a running turn", "/slow 100000", demo.Agent{}, false, registry.Abandoned{Turns: 1, Inputs: 2}},
		{"input alone", "/slow 100000", demo.Agent{}, true, registry.Abandoned{Inputs: 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.agent, func(r *rig) { r.opts.AutoRestore = true })
			id := r.create(c.input)
			if c.want.Gates > 0 {
				r.gate(id)
			}
			r.submit(id, "second")
			r.submit(id, "third")
			if !c.clean {
				r.must(r.journal.Close())
			}
			r.stop()
			r.openJournal()
			got, err := registry.Abandon(background, r.journal)
			r.must(err)
			r.openRegistry()
			r.must(r.Restore(background, id))

			types := r.types(id)
			if got != c.want || r.state(id).Unfinished() || strings.Count(types, "TurnStarted") != 1 || strings.Count(types, "InputCancelled") != 2 ||
				strings.Count(types, "TurnInterrupted:crash") != c.want.Turns || strings.Count(types, "GateResolved:restore_unavailable") != c.want.Gates {
				t.Errorf("it closed %+v, want %+v; the events are %s", got, c.want, types)
			}
			var stored []byte
			for _, record := range r.records(id) {
				stored = append(stored, record.Data...)
			}
			if c.want.Gates > 0 && !strings.Contains(string(stored), agent.OutcomeUnknown.Text) {
				t.Error("the agent is not told that its call may have run")
			}
		})
	}
}
