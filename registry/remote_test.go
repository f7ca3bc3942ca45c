package registry_test

import (
	"context"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// Were the call lost, the next request would let the model make it again.
func TestARemotesCallOutlivesACrashRightAfterIt(t *testing.T) {
	shown := make(chan error, 1)
	r := newRig(t, agent.Func(func(ctx context.Context, turn agent.Turn) error {
		shown <- turn.(turns.RemoteTurn).Show(agent.ToolCall{ID: "a", Name: "pay"})
		<-ctx.Done()
		return ctx.Err()
	}))
	id := r.create("hi")
	r.must(<-shown)
	r.crash()
	r.wantSaid(id, event.RoleTool, agent.OutcomeUnknown.Text)
}
