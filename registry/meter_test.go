package registry_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// spender takes input such as "large 0.5": a model, and what to charge. A turn uses 1,000 tokens.
func spender(then agent.Func) agent.Func {
	return func(ctx context.Context, turn agent.Turn) error {
		var model string
		var charge float64
		_, _ = fmt.Sscan(event.TextOf(turn.Input()), &model, &charge)
		turns.MeterOf(turn).UseModel(model)
		turns.MeterOf(turn).Charge(charge)
		turn.Text("ok")
		turn.Usage(event.Usage{InputTokens: 400, OutputTokens: 100, CacheReadTokens: 300, CacheCreationTokens: 200, ReasoningTokens: 50})
		return then(ctx, turn)
	}
}

func justEnd(context.Context, agent.Turn) error { return nil }

func withBudget(b registry.Budget) func(*rig) {
	return func(r *rig) { r.opts.Agents[0].Budget = &b }
}

func (r *rig) wantSpent(id uuid.UUID, want string) {
	r.t.Helper()
	spent := r.state(id).Spent()
	got := fmt.Sprint(spent.InputTokens, spent.OutputTokens)
	if spent.Cost != nil {
		got += fmt.Sprint(" $", *spent.Cost)
	}
	if got != want {
		r.t.Fatalf("spent %s, want %s", got, want)
	}
}

func TestATurnCostsWhatItsAgentReportsOrElseItsPrices(t *testing.T) {
	r := newRig(t, spender(justEnd), withBudget(registry.Budget{Prices: map[string]registry.Prices{
		"large": {Input: 10, Output: 100, CacheRead: 1, CacheWrite: 20}, "local": {},
	}}))
	for input, want := range map[string]string{
		"large": "900 100 $0.0183", "large 0.5": "900 100 $0.5", "local": "900 100 $0", "other": "900 100", "other -1": "900 100", "other NaN": "900 100",
	} {
		id := r.create(input)
		r.finished(id)
		r.wantSpent(id, want)
	}
}

func TestABudgetFailsTheTurnThatPassesItAndAllLaterOnes(t *testing.T) {
	for want, budget := range map[string]registry.Budget{
		"cost $0.3000, which is over its agent's max_cost of $0.2.":                 {MaxCost: 0.2},
		"3000 tokens, which is over its agent's max_tokens_per_session of 2000. St": {MaxTokens: 2000},
	} {
		var runs, started atomic.Int32
		r := newRig(t, spender(func(_ context.Context, turn agent.Turn) error {
			runs.Add(1)
			if err := turn.Call(agent.ToolCall{ID: "c", Name: "tool", Input: []byte("{}")}); err != nil {
				return err
			}
			if err := turn.Start("c"); err != nil {
				return err
			}
			started.Add(1)
			turn.Finish("c", agent.Result{Text: "done"})
			return nil
		}), withBudget(budget))
		id := r.create("m 0.1")
		for range 3 {
			r.submit(id, "m 0.1")
		}
		r.finished(id)
		r.restart()
		r.must(r.Restore(background, id))
		r.submit(id, "m 0.1")
		r.finished(id)
		failed := r.events(id, event.TurnFailed)
		if len(failed) != 3 || runs.Load() != 3 || started.Load() != 2 {
			t.Fatalf("%d turns failed, %d ran and %d tools started", len(failed), runs.Load(), started.Load())
		}
		for _, e := range failed {
			if e.Err.Kind != "budget_exceeded" || !strings.Contains(e.Err.Message, want) {
				t.Errorf("got %v, want %s", e.Err, want)
			}
		}
		r.wantSpent(id, "2700 300 $0.3")
	}
}

func TestATurnThatACrashCutsOffKeepsItsCost(t *testing.T) {
	running := make(chan struct{})
	r := newRig(t, spender(func(ctx context.Context, turn agent.Turn) error {
		_ = turn.Call(agent.ToolCall{ID: "c", Name: "tool", Input: []byte("{}")})
		_ = turn.Start("c")
		close(running)
		<-ctx.Done()
		return nil
	}))
	id := r.create("large 0.25")
	<-running
	r.crash()
	r.wantSpent(id, "900 100 $0.25")
	if model := r.events(id, event.TurnInterrupted)[0].Model; model != "large" {
		t.Errorf("the model is %q", model)
	}
}

// gatedSpender asks for an approval after it has spent, and goes on from there after a restart.
type gatedSpender struct{ started *atomic.Int32 }

func (a gatedSpender) Run(ctx context.Context, turn agent.Turn) error {
	return spender(func(ctx context.Context, turn agent.Turn) error {
		_ = turn.Call(agent.ToolCall{ID: "c", Name: "tool", Input: []byte("{}")})
		return a.Resume(ctx, turn)
	})(ctx, turn)
}

func (a gatedSpender) Resume(ctx context.Context, turn agent.Turn) error {
	if _, err := turn.Permit(ctx, "c"); err != nil {
		return err
	}
	a.started.Add(1)
	turns.MeterOf(turn).Charge(0.5)
	return nil
}

func TestAParkedTurnIsHeldToTheBudgetOfItsRestart(t *testing.T) {
	for limit, want := range map[float64]struct {
		started int32
		end     event.Type
		spent   string
	}{0.2: {0, event.TurnFailed, "$0.25"}, 0.6: {1, event.TurnFailed, "$0.75"}, 0.75: {1, event.TurnDone, "$0.75"}} {
		for _, stop := range stops {
			a := gatedSpender{new(atomic.Int32)}
			r := newRig(t, a, withBudget(registry.Budget{MaxCost: 1}))
			id := r.create("m 0.25")
			gate := r.gate(id)
			r.opts.Agents[0].Budget, r.opts.AutoRestore = &registry.Budget{MaxCost: limit}, true
			stop(r)
			r.must(r.answer(id, gate, event.ActionApprove))
			r.finished(id)
			if len(r.events(id, want.end)) != 1 || a.started.Load() != want.started {
				t.Errorf("with $%g, the tool ran %d times in %s", limit, a.started.Load(), r.types(id))
			}
			r.wantSpent(id, "900 100 "+want.spent)
		}
	}
}
