package registry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func TestPlainTurnTakesTwoCommits(t *testing.T) {
	var commits atomic.Int64
	r := newRig(t, demo.Agent{}, func(r *rig) {
		r.store.AfterSync = func(journal.Commit) error { commits.Add(1); return nil }
	})
	id := r.create("")
	command := r.submit(id, "héllo <b> & \u2028 世界")
	r.finished(id)

	r.wantEvents(id, begin, "StepDone TurnDone", end)
	r.wantSaid(id, event.RoleAssistant, "héllo <b> & \u2028 世界")
	if got := r.events(id, event.TurnStarted)[0].Cause.CommandID; got != command {
		t.Errorf("the turn's cause is %s, want %s", got, command)
	}
	if got := commits.Load() - 1; got != 2 {
		t.Errorf("the turn took %d commits, want 2", got)
	}
}

func TestWaitingInputRunsInOrderWhateverEndsTheTurnBefore(t *testing.T) {
	a := newHolding()
	r := newRig(t, a)
	id := r.create("/hold")
	<-a.wrote
	r.submit(id, "/fail")
	withdrawn := r.submit(id, "never")
	r.submit(id, "last")
	r.must(r.Withdraw(background, id, withdrawn))
	if err := r.Withdraw(background, id, withdrawn); !errors.Is(err, registry.ErrInputNotFound) {
		t.Errorf("withdrawing twice: %v", err)
	}

	if stopped, err := r.Interrupt(background, id, false); !stopped || err != nil {
		t.Fatalf("Interrupt = %v, %v", stopped, err)
	}
	r.finished(id)
	r.wantEvents(id, begin, "InputQueued InputQueued InputQueued InputCancelled",
		"StepDone TurnInterrupted:user TurnStarted TurnFailed TurnStarted StepDone TurnDone", end)
	r.wantSaid(id, event.RoleAssistant, "half an answer|last")
	if stopped, err := r.Interrupt(background, id, false); stopped || err != nil {
		t.Errorf("Interrupt when idle = %v, %v", stopped, err)
	}
	// A turn is counted just after its end is readable, under the lock that Interrupt waited for.
	if got := r.Stats(); got != (registry.Stats{LiveSessions: 1, TurnsDone: 1, TurnsFailed: 1, TurnsInterrupted: 1}) {
		t.Errorf("Stats = %+v", got)
	}
}

func TestQueueIsBoundedAndCanBeCleared(t *testing.T) {
	r := newRig(t, newHolding())
	id := r.create("/hold")
	for range 64 {
		r.submit(id, "wait")
	}
	if _, err := r.Submit(background, id, text("one more"), anyone); !errors.Is(err, registry.ErrQueueFull) {
		t.Fatalf("input 65: %v", err)
	}
	_, err := r.Interrupt(background, id, true)
	r.must(err)
	r.finished(id)
	cancelled := r.events(id, event.InputCancelled)
	if len(cancelled) != 64 || cancelled[0].Reason != event.ReasonQueueCleared || r.state(id).Turns != 1 {
		t.Errorf("after clearing: %s", r.types(id))
	}
}

func TestInterruptReturnsWhileASlowAgentStops(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, agent.Func(func(context.Context, agent.Turn) error { <-release; return &agent.Failure{Message: "It was killed."} }))
	id := r.create("go")
	if stopped, err := r.Interrupt(background, id, false); !stopped || err != nil {
		t.Errorf("Interrupt = %v, %v", stopped, err)
	}
	close(release)
	r.finished(id)
	r.wantEvents(id, begin, "TurnInterrupted:user", end)
	if got := r.events(id, event.TurnInterrupted)[0].Detail; got != "It was killed." {
		t.Errorf("the detail is %q", got)
	}
}

func TestRefusedInputStoresNothing(t *testing.T) {
	r := newRig(t, forgetful)
	id := r.create("")
	for _, kind := range []event.BlockType{event.ImageBlock, event.ToolUseBlock, event.ThinkingBlock, "Text", ""} {
		blocks := []event.Block{event.Text("look"), {Type: kind}}
		_, submitErr := r.Submit(background, id, blocks, anyone)
		_, createErr := r.Create(background, "", blocks, anyone)
		for _, err := range []error{submitErr, createErr} {
			if refused, ok := errors.AsType[registry.BlockError](err); !ok || refused.Index != 1 {
				t.Errorf("a %q block: %v", kind, err)
			}
		}
	}
	if _, err := r.Create(background, "nobody", nil, anyone); !errors.Is(err, registry.ErrUnknownAgent) {
		t.Errorf("an unknown agent: %v", err)
	}
	if _, err := r.Submit(background, uuid.New(), text("hi"), anyone); !errors.As(err, &reader.SessionNotFoundError{}) {
		t.Errorf("an unknown session: %v", err)
	}
	r.wantEvents(id)
	if page, _, _ := r.reader.List(0, 10); len(page) != 1 {
		t.Errorf("%d sessions are stored, want 1", len(page))
	}
}

func TestOnlyAFailuresWordsReachClients(t *testing.T) {
	for kind, run := range map[string]agent.Func{
		"unknown":    func(context.Context, agent.Turn) error { return errors.New("secret") },
		"turn_panic": func(context.Context, agent.Turn) error { panic("secret") },
		"auth": func(context.Context, agent.Turn) error {
			return fmt.Errorf("secret: %w", &agent.Failure{Kind: "auth", Message: "Check the key.", Cause: errors.New("secret")})
		},
	} {
		r := newRig(t, run)
		id := r.create("go")
		r.finished(id)
		if got := r.events(id, event.TurnFailed)[0].Err; got.Kind != kind || got.Message == "" || strings.Contains(got.Message, "secret") {
			t.Errorf("%s: TurnFailed has %+v", kind, got)
		}
	}
}

// wantSoundSteps checks that no event is too large for a frame, and that each call has its one result.
func (r *rig) wantSoundSteps(id uuid.UUID) (calls int) {
	r.t.Helper()
	for _, record := range r.records(id) {
		if !record.Private && len(record.Data) > 899<<10 {
			r.t.Fatalf("a %s has %d bytes", event.TypeOf(record.Tag), len(record.Data))
		}
	}
	for _, step := range r.events(id, event.StepDone) {
		var uses, results []string
		for _, b := range step.Messages[0].Blocks {
			if b.Type == event.ToolUseBlock {
				uses = append(uses, b.ID)
			}
		}
		for _, m := range step.Messages[1:] {
			results = append(results, m.ToolUseID)
		}
		if !slices.Equal(uses, results) {
			r.t.Fatalf("a step has the calls %v and the results %v", uses, results)
		}
		calls += len(uses)
	}
	return calls
}

func TestLongAnswerGoesOnInAnotherStep(t *testing.T) {
	answer := strings.Repeat("世\x01\"", 200_000)
	r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
		_ = turn.Call(agent.ToolCall{ID: "open", Name: "carried"})
		turn.Text(answer)
		return nil
	}))
	id := r.create("go")
	r.finished(id)
	steps := strings.Split(r.said(id, event.RoleAssistant), "|")
	if len(steps) < 3 || strings.Join(steps, "") != answer || r.wantSoundSteps(id) != 1 {
		t.Errorf("the answer was not kept whole over its %d steps", len(steps))
	}
	r.wantSaid(id, event.RoleTool, agent.NotRun.Text)
}

func TestLargeCallsAndResultsStayWithinAFrame(t *testing.T) {
	input := json.RawMessage(`"` + strings.Repeat("x", agent.MaxInputBytes-2) + `"`)
	var refusals []error
	r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
		for i := range 10 {
			refusals = append(refusals, turn.Call(agent.ToolCall{ID: fmt.Sprint(i), Name: "big", Input: input}))
		}
		for i := range 10 {
			turn.Finish(fmt.Sprint(i), agent.Result{Text: strings.Repeat("世\n", agent.MaxResultBytes)})
		}
		for i := range agent.MaxOpenCalls + 1 {
			refusals = append(refusals[:10], turn.Call(agent.ToolCall{ID: fmt.Sprint("small", i), Input: json.RawMessage("{broken")}))
		}
		return nil
	}))
	id := r.create("go")
	r.finished(id)

	if refusals[1] != nil || !errors.Is(refusals[2], agent.ErrInputTooLarge) || !errors.Is(refusals[10], agent.ErrTooManyCalls) {
		t.Errorf("Call gave %v", refusals)
	}
	if got := r.wantSoundSteps(id); got != 10+agent.MaxOpenCalls {
		t.Errorf("%d calls are stored", got)
	}
	result, _, _ := strings.Cut(r.said(id, event.RoleTool), "|")
	if !utf8.ValidString(result) || len(result) > agent.MaxResultBytes || !strings.HasSuffix(result, "too long to keep]") {
		t.Errorf("the cut result has %d bytes and ends %q", len(result), result[len(result)-60:])
	}
}

func TestAgentSeesItsHistoryAndMemoAfterARestart(t *testing.T) {
	var late agent.Turn
	r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
		late = turn
		memo, err := turn.Memo()
		turn.Text(fmt.Sprintf("%d:%s", turn.Index(), memo))
		for messages, readErr := range turn.History() {
			turn.Text(fmt.Sprintf(" %s/%d", event.TextOf(messages[0].Blocks), len(messages)))
			err = errors.Join(err, readErr)
		}
		return errors.Join(err, turn.SetMemo([]byte("note")), turn.Notice(event.ContextLost, "gone"))
	}))
	id := r.create("one")
	r.finished(id)
	r.restart()
	r.must(r.Restore(background, id))
	r.submit(id, "two")
	r.finished(id)

	late.Text("dropped")
	if err := late.EndStep(); !errors.Is(err, agent.ErrTurnOver) {
		t.Errorf("EndStep after the end: %v", err)
	}
	r.wantSaid(id, event.RoleAssistant, "1: one/1|2:note two/1 one/2")
	if notices := r.events(id, event.ContextLost); len(notices) != 2 || notices[0].Detail != "gone" {
		t.Errorf("notices: %+v", notices)
	}
}

func TestDeepInputIsLeftOutSoThatItsTurnCanEnd(t *testing.T) {
	for depth, want := range map[int]error{1000: nil, 1001: agent.ErrInputTooLarge, 9999: agent.ErrInputTooLarge, 10_000: agent.ErrInputTooLarge} {
		input := strings.Repeat("[", depth) + `"\"[{\\"` + strings.Repeat("]", depth)
		var got error
		r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
			got = turn.Call(agent.ToolCall{ID: "a", Name: "deep", Input: []byte(input)})
			return nil
		}))
		id := r.create("go")
		r.finished(id)
		if r.wantSoundSteps(id) != 1 || !errors.Is(got, want) {
			t.Errorf("depth %d: Call gave %v, want %v", depth, got, want)
		}
	}
}

func TestNilFailureFailsOnlyItsTurn(t *testing.T) {
	r := newRig(t, agent.Func(func(context.Context, agent.Turn) error { return (*agent.Failure)(nil) }))
	id := r.create("go")
	r.finished(id)
	r.wantEvents(id, begin, "TurnFailed", end)
}
