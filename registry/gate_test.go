package registry_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func gateKind(err error) string {
	refused, _ := errors.AsType[registry.GateError](err)
	return refused.Kind
}

func TestPermissionGate(t *testing.T) {
	for action, result := range map[string]string{event.ActionApprove: "deploy ok", event.ActionDeny: "permission denied"} {
		r := newRig(t, demo.Agent{})
		id := r.create("/tool")
		gate := r.gate(id)
		for wrong, kind := range map[string]string{"approve": registry.GateActionInvalid, "": registry.GateActionInvalid, "answer": registry.GateKindMismatch} {
			if err := r.answer(id, gate, wrong); gateKind(err) != kind {
				t.Errorf("the action %q gave %v, want %s", wrong, err, kind)
			}
		}
		r.must(r.Answer(background, id, gate, event.GateResponse{Action: action}, registry.Origin{Caller: "phone"}))
		r.finished(id)

		r.wantEvents(id, begin, permitted, "GateResolved:answered StepDone StepDone TurnDone", end)
		r.wantSaid(id, event.RoleTool, result)
		if got := *r.events(id, event.GateResolved)[0].Source; got != (event.Source{Kind: "user", Name: "phone"}) {
			t.Errorf("the source is %+v", got)
		}
		if err := r.answer(id, gate, action); gateKind(err) != registry.GateNotFound {
			t.Errorf("a second answer gave %v", err)
		}
	}
}

func TestAskGateChecksItsAnswer(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/ask")
	gate := r.gate(id)
	answer := func(value any) error {
		return r.Answer(background, id, gate, event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": value}}, anyone)
	}
	for _, wrong := range []any{"green", "", nil, 1.0} {
		if err := answer(wrong); gateKind(err) != registry.GateActionInvalid {
			t.Errorf("the answer %v gave %v", wrong, err)
		}
	}
	if err := r.answer(id, gate, event.ActionApprove); gateKind(err) != registry.GateKindMismatch {
		t.Errorf("Approve gave %v", err)
	}
	r.must(answer("blue"))
	r.finished(id)
	r.wantSaid(id, event.RoleAssistant, "tool said: blue")
}

func TestApproveAlwaysOutlivesARestartInItsSessionOnly(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	r.must(r.answer(id, r.gate(id), event.ActionApproveAlways))
	r.finished(id)
	r.crash()
	r.must(r.Restore(background, id))
	r.submit(id, "/tool")
	r.finished(id)

	r.wantSaid(id, event.RoleTool, "deploy ok|deploy ok")
	if gates, decided := r.events(id, event.GateOpened), r.events(id, event.PermissionDecided); len(gates) != 1 || len(decided) != 1 {
		t.Errorf("events: %s", r.types(id))
	}
	r.gate(r.create("/tool"))
}

func TestGateTimesOut(t *testing.T) {
	r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.GateTimeout = time.Millisecond })
	for input, result := range map[string]string{"/tool": "permission denied", "/ask": agent.ErrNoAnswer.Error()} {
		id := r.create(input)
		r.finished(id)
		r.wantSaid(id, event.RoleTool, result)
		if got := r.events(id, event.GateResolved)[0]; got.Action != event.ActionDeny || got.Source.Kind != "policy" {
			t.Errorf("%s was resolved with %s by %+v", input, got.Action, got.Source)
		}
	}
}

func TestGateThatRanOutWhileStoredCannotBeApproved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.GateTimeout, r.opts.AutoRestore = time.Hour, true })
		id := r.create("/tool")
		gate := r.gate(id)
		r.restart()
		time.Sleep(2 * time.Hour)
		if err := r.answer(id, gate, event.ActionApprove); gateKind(err) != registry.GateNotFound {
			t.Errorf("Approve gave %v", err)
		}
		r.finished(id)
		r.wantSaid(id, event.RoleTool, "permission denied")
	})
}

func TestInterruptResolvesGatesBeforeTheEnd(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	gate := r.gate(id)
	_, err := r.Interrupt(background, id, false)
	r.must(err)
	if err := r.answer(id, gate, event.ActionApprove); gateKind(err) != registry.GateNotFound {
		t.Errorf("approving after an interrupt gave %v", err)
	}
	r.finished(id)
	r.wantEvents(id, begin, permitted, "GateResolved:abandoned StepDone TurnInterrupted:user", end)
	r.wantSaid(id, event.RoleTool, agent.NotRun.Text)
}

// holdCommits lets a test stop the next commit between its sync and its publication.
type holdCommits struct {
	armed         atomic.Bool
	held, release chan struct{}
}

func (h *holdCommits) install(r *rig) {
	h.held, h.release = make(chan struct{}), make(chan struct{})
	r.store.AfterSync = func(journal.Commit) error {
		if h.armed.Swap(false) {
			close(h.held)
			<-h.release
		}
		return nil
	}
}

func TestAnAnswerBeingStoredTurnsAwayItsRival(t *testing.T) {
	var hold holdCommits
	r := newRig(t, demo.Agent{}, hold.install)
	id := r.create("/tool")
	gate := r.gate(id)

	hold.armed.Store(true)
	first := make(chan error)
	go func() { first <- r.answer(id, gate, event.ActionDeny) }()
	<-hold.held
	if err := r.answer(id, gate, event.ActionApprove); gateKind(err) != registry.GateNotReady {
		t.Errorf("the rival got %v", err)
	}
	close(hold.release)
	r.must(<-first)
	r.finished(id)
	r.wantSaid(id, event.RoleTool, "permission denied")
}

func TestOneOfRacingAnswersWins(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	gate := r.gate(id)
	var wins atomic.Int64
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if r.answer(id, gate, event.ActionApprove) == nil {
				wins.Add(1)
			}
		})
	}
	racers.Wait()
	r.finished(id)
	if wins.Load() != 1 || len(r.events(id, event.GateResolved)) != 1 {
		t.Errorf("%d answers won: %s", wins.Load(), r.types(id))
	}
}

func TestAskingAboutACallAgainOpensANewGate(t *testing.T) {
	var secondStart error
	r := newRig(t, agent.Func(func(ctx context.Context, turn agent.Turn) error {
		_ = turn.Call(agent.ToolCall{ID: "a", Name: "shell"})
		_, first := turn.Permit(ctx, "a")
		_, second := turn.Permit(ctx, "a")
		started := turn.Start("a")
		secondStart = turn.Start("a")
		return errors.Join(first, second, started)
	}))
	id := r.create("go")
	var gates []uuid.UUID
	for range 2 {
		gates = append(gates, r.gate(id))
		r.must(r.answer(id, gates[len(gates)-1], event.ActionApprove))
	}
	r.finished(id)
	if gates[0] == gates[1] || !errors.Is(secondStart, agent.ErrAlreadyStarted) {
		t.Errorf("gates %v, second Start: %v", gates, secondStart)
	}
	r.wantSaid(id, event.RoleTool, agent.OutcomeUnknown.Text)
}
