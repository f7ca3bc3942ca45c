package registry_test

import (
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal/event"
)

func TestManyWaitingSessionsAreRecoveredAfterTheStart(t *testing.T) {
	r := newRig(t, demo.Agent{})
	var ids, gates []uuid.UUID
	for range 40 {
		ids = append(ids, r.create("/tool"))
	}
	for _, id := range ids {
		gates = append(gates, r.gate(id))
	}
	r.submit(ids[1], "waits")

	// Only a session that has been recovered knows that its agent is gone, and takes a denial without a restore.
	name := r.opts.Agents[0].Name
	r.opts.Agents[0].Name = "another"
	r.restart()
	if stats, err := r.journal.Stats(); err != nil || !stats.ClosedCleanly {
		t.Fatalf("the stop was not clean: %v", err)
	}
	r.must(r.answer(ids[0], gates[0], event.ActionDeny))

	r.opts.Agents[0].Name, r.opts.AutoRestore = name, true
	r.restart()
	r.until(ids[1], "the background to restore the session whose input waits", func() bool {
		return len(r.events(ids[1], event.RestoreDone)) > 0
	})
}
