package registry_test

import (
	"context"
	"errors"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

// courier echoes its input once it is let in, like an agent that waits for a process. After "/hold" it waits to be stopped.
type courier struct {
	letIn   chan struct{}
	arrived chan string
}

func newCourier() courier { return courier{make(chan struct{}), make(chan string, 8)} }

func (courier) Delivers() {}

func (c courier) Run(ctx context.Context, turn agent.Turn) error {
	select {
	case <-c.letIn:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := turns.Of(turn).Deliver(); err != nil {
		return err
	}
	input := event.TextOf(turn.Input())
	if c.arrived <- input; input == "/hold" {
		<-ctx.Done()
	}
	turn.Text(input)
	return nil
}

func TestInputThatNeverArrivedRunsAfterTheRestore(t *testing.T) {
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			c := newCourier()
			r := newRig(t, c)
			id := r.create("first")
			r.submit(id, "second")
			for range 2 {
				stop(r)
				if phase := r.state(id).Phase(); phase != reader.Idle {
					t.Fatalf("a stored session is %s", phase)
				}
				r.must(r.Restore(background, id))
				if phase := r.state(id).Phase(); phase != reader.Running {
					t.Fatalf("the restored session is %s", phase)
				}
			}
			close(c.letIn)
			r.finished(id)
			r.wantEvents(id, begin, "InputQueued", restored, restored, "StepDone TurnDone TurnStarted StepDone TurnDone", end)
			r.wantSaid(id, event.RoleAssistant, "first|second")
		})
	}
}

func TestAutoRestoreRunsAHeldTurnAtStart(t *testing.T) {
	c := newCourier()
	r := newRig(t, c, func(r *rig) { r.opts.AutoRestore = true })
	id := r.create("first")
	r.crash()
	close(c.letIn)
	r.finished(id)
	r.wantSaid(id, event.RoleAssistant, "first")
}

func TestInputThatArrivedNeverRunsAgain(t *testing.T) {
	c := newCourier()
	close(c.letIn)
	r := newRig(t, c)
	id := r.create("/hold")
	<-c.arrived
	r.crash()
	r.must(r.Restore(background, id))
	r.wantEvents(id, begin, "TurnInterrupted:crash", end, restored)
}

// silentCourier does not say when its input has arrived, as when it is handed a wrapper of its turn.
type silentCourier struct{ demo.Agent }

func (silentCourier) Delivers() {}

func TestOutputEndsAHold(t *testing.T) {
	r := newRig(t, silentCourier{})
	id := r.create("/tool")
	if r.gate(id); r.state(id).Held() {
		t.Error("a turn that has made a call is still held")
	}
}

func TestFollowUpsComeBeforeWaitingInputAndAfterTheEnd(t *testing.T) {
	late := func(text string) agent.Func {
		return func(_ context.Context, turn agent.Turn) error { turn.Text(text); return nil }
	}
	handles, proceed := make(chan turns.Turn, 8), make(chan struct{})
	r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
		handles <- turns.Of(turn)
		<-proceed
		turn.Text(event.TextOf(turn.Input()))
		return nil
	}))
	id := r.create("one")
	r.submit(id, "two")
	first := <-handles
	r.must(first.FollowUp(late("after one")))
	proceed <- struct{}{}
	second := <-handles
	if err := first.FollowUp(late("lost")); !errors.Is(err, turns.ErrBusy) {
		t.Errorf("a follow-up during a later turn: %v", err)
	}
	close(proceed)
	r.finished(id)
	r.must(second.FollowUp(late("much later")))
	r.finished(id)

	r.wantSaid(id, event.RoleAssistant, "one|after one|two|much later")
	if started := r.events(id, event.TurnStarted)[1]; started.Cause != (event.Cause{}) || len(started.Blocks()) != 0 {
		t.Errorf("a follow-up starts with %+v", started)
	}
	r.must(newRig(t, demo.Agent{}).load(r.export(id)))
	r.must(r.Delete(background, id))
	if err := second.FollowUp(late("lost")); !errors.Is(err, agent.ErrTurnOver) {
		t.Errorf("a follow-up in a deleted session: %v", err)
	}
}

func TestGateOfAnAgentThatIsGoneCloses(t *testing.T) {
	for _, auto := range []bool{false, true} {
		r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.AutoRestore = auto })
		denied, interrupted := r.create("/tool"), r.create("/ask")
		gate := r.gate(denied)
		r.gate(interrupted)
		r.submit(interrupted, "waiting")
		r.opts.Agents[0].Name = "other"
		r.restart()

		if err := r.answer(denied, gate, event.ActionApprove); err == nil {
			t.Error("a call was approved that no agent can run")
		}
		r.must(r.answer(denied, gate, event.ActionDeny))
		r.wantEvents(denied, begin, permitted, "GateResolved:answered StepDone TurnFailed", end)
		r.wantSaid(denied, event.RoleTool, agent.NotRun.Text)

		if stopped, err := r.Interrupt(background, interrupted, true); !stopped || err != nil {
			t.Fatalf("Interrupt = %t, %v", stopped, err)
		}
		r.wantEvents(interrupted, begin, "GateOpened UserInputRequested InputQueued InputCancelled:1 GateResolved:abandoned StepDone TurnInterrupted:user", end)
	}
}
