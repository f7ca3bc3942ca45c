package registry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

var stops = map[string]func(*rig){"crash": (*rig).crash, "shutdown": (*rig).restart}

func isNotFound(err error) bool { return errors.As(err, &reader.SessionNotFoundError{}) }

func TestStopKeepsTextAndWaitingInput(t *testing.T) {
	for reason, stop := range stops {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newHolding())
			id := r.create("/hold")
			r.submit(id, "next")
			r.until(id, "the text to be saved", func() bool {
				return slices.ContainsFunc(r.records(id), func(rec journal.Record) bool { return rec.Tag == event.StepSaved.Tag() })
			})
			stop(r)
			r.crash()

			cutOff := []string{begin, "InputQueued StepDone TurnInterrupted:" + reason, end}
			r.wantEvents(id, cutOff...)
			if _, err := r.Submit(background, id, text("early"), anyone); !isNotFound(err) {
				t.Errorf("input before restore: %v", err)
			}
			r.must(r.Restore(background, id))
			r.finished(id)
			r.must(r.Restore(background, id))
			r.wantEvents(id, append(cutOff, restored, begin, "StepDone TurnDone", end)...)
			r.wantSaid(id, event.RoleAssistant, "half an answer|next")
		})
	}
}

func TestTurnStaysParkedOnlyIfItsAgentCanResume(t *testing.T) {
	for reason, stop := range stops {
		r := newRig(t, demo.Agent{})
		id := r.create("/tool")
		gate := r.gate(id)
		stop(r)
		stop(r)
		if status, _ := r.reader.Status(id); status.State != reader.WaitingOnGate || status.WaitingGateID != gate || r.Live(id) {
			t.Fatalf("after a %s: %+v", reason, status)
		}
		r.must(r.Restore(background, id))
		r.must(r.answer(id, gate, event.ActionApprove))
		r.finished(id)
		r.wantEvents(id, begin, permitted, restored, "GateResolved:answered StepDone StepDone TurnDone", end)
		r.wantSaid(id, event.RoleTool, "deploy ok")

		r = newRig(t, forgetful)
		id = r.create("/tool")
		r.gate(id)
		stop(r)
		r.wantEvents(id, begin, permitted, "GateResolved:restore_unavailable StepDone TurnInterrupted:"+reason, end)
	}
}

// threeCalls finishes one call, starts another, and waits at the gate of a third.
type threeCalls struct{}

func (threeCalls) Run(ctx context.Context, turn agent.Turn) error {
	turn.Thinking("hm")
	turn.Text("calling")
	for _, id := range []string{"done", "cut", "gated"} {
		_ = turn.Call(agent.ToolCall{ID: id, Name: id, Input: []byte(`{"n": 1}`)})
	}
	err := errors.Join(turn.Start("done"), turn.Start("cut"))
	turn.Finish("done", agent.Result{Text: "ok"})
	_, permitErr := turn.Permit(ctx, "gated")
	return errors.Join(err, permitErr)
}

func (threeCalls) Resume(ctx context.Context, turn agent.Turn) error {
	for _, c := range turn.Calls() {
		turn.Text(fmt.Sprintf(" %s%s:%t,%t", c.ID, c.Input, c.Started, c.Finished))
	}
	if err := turn.Start("cut"); !errors.Is(err, agent.ErrAlreadyStarted) {
		return fmt.Errorf("starting a cut-off call again: %w", err)
	}
	_, err := turn.Permit(ctx, "gated")
	return err
}

func TestResumedTurnKnowsHowFarEachCallCame(t *testing.T) {
	r := newRig(t, threeCalls{})
	id := r.create("go")
	gate := r.gate(id)
	r.crash()
	r.must(r.Restore(background, id))
	r.must(r.answer(id, gate, event.ActionDeny))
	r.finished(id)

	r.wantEvents(id, begin, permitted, restored, "GateResolved:answered StepDone TurnDone", end)
	r.wantSaid(id, event.RoleAssistant, `calling done{"n":1}:true,true cut{"n":1}:true,false gated{"n":1}:false,false`)
	r.wantSaid(id, event.RoleTool, "ok|"+agent.OutcomeUnknown.Text+"|"+agent.NotRun.Text)
}

func TestAutoRestore(t *testing.T) {
	r := newRig(t, newHolding(), func(r *rig) { r.opts.AutoRestore = true })
	waiting, idle := r.create("/hold"), r.create("")
	r.submit(waiting, "next")
	r.crash()
	r.finished(waiting)
	if r.state(waiting).Turns != 2 || r.Live(idle) {
		t.Errorf("at start: %s, and the idle session is live: %t", r.types(waiting), r.Live(idle))
	}
	r.submit(idle, "hi")
	if _, err := r.Submit(background, uuid.New(), text("hi"), anyone); !isNotFound(err) {
		t.Errorf("an unknown session: %v", err)
	}
}

func TestSessionOutlivesItsAgent(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	r.gate(id)
	r.opts.Agents[0].Name = "other"
	r.restart()
	if err := r.Restore(background, id); !errors.Is(err, registry.ErrAgentGone) {
		t.Errorf("Restore: %v", err)
	}
	r.wantEvents(id, begin, permitted)
	r.must(r.Delete(background, id))
}

func TestCloseEndsTheTurnOfAnAgentThatWillNotStop(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	r := newRig(t, agent.Func(func(context.Context, agent.Turn) error { <-release; return nil }))
	id := r.create("go")
	ctx, cancel := context.WithCancel(background)
	cancel()
	if err := r.Close(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Close: %v", err)
	}
	r.wantEvents(id, begin, "TurnInterrupted:shutdown", end)
	if _, err := r.Create(background, "", nil, anyone); !errors.Is(err, registry.ErrClosed) {
		t.Errorf("Create after Close: %v", err)
	}
}

type releasing struct {
	holding
	released chan uuid.UUID
}

func (a releasing) Release(id uuid.UUID) { a.released <- id }

func TestDeleteStopsAndRemovesASession(t *testing.T) {
	a := releasing{newHolding(), make(chan uuid.UUID, 1)}
	r := newRig(t, a)
	id := r.create("/hold")
	r.submit(id, "waiting")
	r.must(r.Delete(background, id))
	if got := <-a.released; got != id || r.Stats().LiveSessions != 0 {
		t.Errorf("released %s; %+v", got, r.Stats())
	}
	r.crash()
	_, statusErr := r.reader.Status(id)
	for _, err := range []error{statusErr, r.Restore(background, id), r.Delete(background, id)} {
		if !isNotFound(err) {
			t.Errorf("after deletion: %v", err)
		}
	}
}

func TestExpireSparesUnfinishedAndRecentSessions(t *testing.T) {
	r := newRig(t, newHolding())
	old, queued, gated := r.create("hi"), r.create("/hold"), r.create("/tool")
	r.submit(queued, "waiting")
	r.finished(old)
	r.gate(gated)
	r.restart()
	running := r.create("/hold")
	since := time.Now()
	r.must(r.Restore(background, old)) // which is no activity
	r.create("")

	if deleted, err := r.Expire(background, since); deleted != 1 || err != nil {
		t.Fatalf("Expire = %d, %v", deleted, err)
	}
	for id, kept := range map[uuid.UUID]bool{old: false, queued: true, gated: true, running: true} {
		if _, err := r.reader.Status(id); (err == nil) != kept {
			t.Errorf("kept is %t, and Status gives %v", kept, err)
		}
	}
}

// inquisitive has three gates for one call, and resumes by running again.
type inquisitive struct{}

func (inquisitive) Run(ctx context.Context, turn agent.Turn) error {
	_ = turn.Call(agent.ToolCall{ID: "a", Name: "shell"})
	allowed, permitErr := turn.Permit(ctx, "a")
	why, whyErr := turn.Ask(ctx, "a", "Why?", nil)
	when, whenErr := turn.Ask(ctx, "a", "When, then?", nil)
	turn.Text(fmt.Sprintf("%t, %s, %s", allowed, why, when))
	return errors.Join(permitErr, whyErr, whenErr)
}

func (a inquisitive) Resume(ctx context.Context, turn agent.Turn) error { return a.Run(ctx, turn) }

func TestResumedCallGetsEachAnswerFromItsOwnGate(t *testing.T) {
	r := newRig(t, inquisitive{})
	id := r.create("go")
	say := func(answer string) {
		r.must(r.Answer(background, id, r.gate(id), event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": answer}}, anyone))
	}
	r.must(r.answer(id, r.gate(id), event.ActionDeny))
	say("too risky")
	r.gate(id)
	r.crash()
	r.must(r.Restore(background, id))
	say("tomorrow")
	r.finished(id)
	r.wantSaid(id, event.RoleAssistant, "false, too risky, tomorrow")
}
