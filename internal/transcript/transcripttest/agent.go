package transcripttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// KeptMark is in all that the random agent keeps for its provider, and in nothing that it says.
const KeptMark = "for the provider"

// randomAgent does whatever an agent may, in an order that its seed picks.
type randomAgent struct {
	seed   uint64
	paused atomic.Pointer[pause]
}

// pause holds the agent in mid-step, until the viewer has seen its mark.
type pause struct {
	mark string
	over chan struct{}
}

func (a *randomAgent) Run(ctx context.Context, turn agent.Turn) error {
	random := rand.New(rand.NewPCG(a.seed, uint64(turn.Index())))
	words := []string{"one ", "二つ", "🙂", "\"q\"\n", "<b>&"}
	for n := 0; n < 30 && ctx.Err() == nil; n++ {
		// A refusal, as of a call that is not open, is one more thing that happens to agents.
		switch callID := fmt.Sprint("call", random.IntN(2)); random.IntN(16) {
		case 0, 1, 2:
			turn.Text(words[random.IntN(len(words))])
		case 3:
			turn.Thinking(words[random.IntN(len(words))])
		case 4, 5, 6:
			if !slices.Contains(openCalls(turn), callID) {
				_ = turn.Call(agent.ToolCall{ID: callID, Name: fmt.Sprint("tool", n), Input: fmt.Appendf(nil, `{"n":%d}`, n)})
			}
		case 7:
			_ = turn.Start(callID)
		case 8, 9:
			turn.Finish(callID, agent.Result{Text: fmt.Sprint("gave ", n), IsError: random.IntN(3) == 0})
		case 10:
			permitAll(ctx, turn)
		case 11:
			_, _ = turn.Ask(ctx, callID, "Which?", nil)
		case 12:
			_ = turns.Of(turn).Keep([]byte(`{"signature":"` + KeptMark + `"}`))
			_ = turn.EndStep()
		case 13:
			_ = turn.Notice(event.ContextTrimmed, fmt.Sprint("trimmed ", n))
		default:
			a.pause(ctx, turn, fmt.Sprintf("(%d.%d)", turn.Index(), n))
		}
	}
	if input := event.TextOf(turn.Input()); input != "" && input != lastInput && random.IntN(3) == 0 {
		_ = turns.Of(turn).FollowUp(a.Run)
	}
	if random.IntN(5) == 0 {
		return errors.New("a random failure")
	}
	return nil
}

func openCalls(turn agent.Turn) (ids []string) {
	for _, call := range turn.Calls() {
		if !call.Finished {
			ids = append(ids, call.ID)
		}
	}
	return ids
}

func permitAll(ctx context.Context, turn agent.Turn) {
	var asking sync.WaitGroup
	for _, id := range openCalls(turn) {
		asking.Go(func() { _, _ = turn.Permit(ctx, id) })
	}
	asking.Wait()
}

func (a *randomAgent) pause(ctx context.Context, turn agent.Turn, mark string) {
	p := &pause{mark, make(chan struct{})}
	a.paused.Store(p)
	turn.Text(mark)
	select {
	case <-p.over:
	case <-ctx.Done():
	}
}
