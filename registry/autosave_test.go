package registry_test

import (
	"context"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

func TestTextDoesNotWaitForASaveAndIsInTheNext(t *testing.T) {
	var hold holdCommits
	wrote := make(chan struct{}, 1)
	r := newRig(t, agent.Func(func(ctx context.Context, turn agent.Turn) error {
		hold.armed.Store(true)
		turn.Text("before, ")
		<-hold.held
		turn.Text("during")
		wrote <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}), hold.install)
	id := r.create("hi")
	<-wrote
	close(hold.release)
	r.until(id, "the next save", func() bool {
		saves := 0
		for _, record := range r.records(id) {
			if record.Tag == event.StepSaved.Tag() {
				saves++
			}
		}
		return saves == 2
	})
	r.crash()
	r.wantSaid(id, event.RoleAssistant, "before, during")
}
