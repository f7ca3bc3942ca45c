package registry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func settingsOf(text string) (changes registry.Changes) {
	if err := json.Unmarshal([]byte(text), &changes.Settings); err != nil {
		panic(err)
	}
	return changes
}

func (r *rig) start(wanted registry.NewSession) uuid.UUID {
	r.t.Helper()
	receipt, err := r.Start(background, wanted, anyone)
	r.must(err)
	return receipt.SessionID
}

// reply sends input, and returns the last thing that the agent says to it.
func (r *rig) reply(id uuid.UUID, input string) string {
	r.t.Helper()
	r.submit(id, input)
	r.finished(id)
	said := strings.Split(r.said(id, event.RoleAssistant), "|")
	return said[len(said)-1]
}

func TestDescriptionLastsAndReachesTheAgent(t *testing.T) {
	r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.AutoRestore = true })
	changes := settingsOf(`{"instructions":"a secret rule","temperature":0,"model":"m"}`)
	changes.Title, changes.Metadata = new("旅行"), map[string]*string{"plan": new("pro"), "team": new("red")}
	id := r.start(registry.NewSession{Owner: "alice", Name: "chat-1", Changes: changes})
	r.crash()

	changes = settingsOf(`{"model":null,"max_tokens":5}`)
	changes.Archived, changes.Metadata = new(true), map[string]*string{"team": nil}
	r.must(r.Update(background, id, changes, anyone))
	if state := r.state(id); r.Live(id) || !state.Archived || state.Name != "chat-1" {
		t.Errorf("after the update the state is %+v, live %t", state, r.Live(id))
	}
	r.restart()
	want := `{"instructions_bytes":13,"metadata":{"plan":"pro"},"owner":"alice","settings":{"temperature":0,"max_tokens":5}}`
	if got := r.reply(id, "/session"); got != want {
		t.Errorf("the agent sees %s, want %s", got, want)
	}
	if state := r.state(id); state.Archived || state.Title != "旅行" {
		t.Errorf("after input the state is %+v", state)
	}
	for _, record := range r.records(id) {
		if !record.Private && bytes.Contains(record.Data, []byte("secret")) {
			t.Errorf("an event holds the instructions: %s", record.Data)
		}
	}
	r.wantFoldsToAgree(id)
}

func TestBadDescriptionsAreRefusedByField(t *testing.T) {
	r := newRig(t, demo.Agent{})
	many := map[string]*string{}
	for i := range 33 {
		many[strconv.Itoa(i)] = new("")
	}
	long := strings.Repeat("x", 256)
	for i, tc := range []struct {
		field  string
		wanted registry.NewSession
	}{
		{"owner", registry.NewSession{Owner: long}},
		{"owner", registry.NewSession{Owner: "\xff"}},
		{"name", registry.NewSession{Name: long}},
		{"title", registry.NewSession{Changes: registry.Changes{Title: new(strings.Repeat(long, 5))}}},
		{"metadata", registry.NewSession{Changes: registry.Changes{Metadata: many}}},
		{"metadata", registry.NewSession{Changes: registry.Changes{Metadata: map[string]*string{"k": new(long + long + "x")}}}},
		{"settings", registry.NewSession{Changes: settingsOf(`{"colour":"red"}`)}},
		{"settings.mode", registry.NewSession{Changes: settingsOf(`{"mode":"plan"}`)}},
		{"settings.temperature", registry.NewSession{Changes: settingsOf(`{"temperature":"hot"}`)}},
		{"settings.max_tokens", registry.NewSession{Changes: settingsOf(`{"max_tokens":0}`)}},
		{"settings.instructions", registry.NewSession{Changes: settingsOf(`{"instructions":"` + strings.Repeat(long, 257) + `"}`)}},
		{"settings.tools", registry.NewSession{Changes: settingsOf(`{"tools":[{"name":"a"},{"name":"a"}]}`)}},
		{"settings.tools", registry.NewSession{Changes: settingsOf(`{"tools":[{"name":"a","parameters":{}}]}`)}},
		{"settings.tools", registry.NewSession{Changes: settingsOf(`{"tools":[{"name":"deploy"}]}`)}},
	} {
		_, err := r.Start(background, tc.wanted, anyone)
		if refused, _ := errors.AsType[registry.FieldError](err); refused.Field != tc.field {
			t.Errorf("case %d: %v, want a refusal of %s", i, err, tc.field)
		}
	}
	if page, _, err := r.reader.List(0, 10); err != nil || len(page) > 0 {
		t.Errorf("the store lists %v, %v", page, err)
	}
}

func TestNameIsUniqueForAnOwnerAndAgent(t *testing.T) {
	r := newRig(t, demo.Agent{})
	named := registry.NewSession{Owner: "alice", Name: "n"}
	made := make(chan uuid.UUID, 8)
	var racing sync.WaitGroup
	for range cap(made) {
		racing.Go(func() {
			if receipt, err := r.Start(background, named, anyone); err == nil {
				made <- receipt.SessionID
			} else if !errors.Is(err, registry.ErrSessionExists) {
				t.Error(err)
			}
		})
	}
	if racing.Wait(); len(made) != 1 {
		t.Fatalf("%d sessions got the name", len(made))
	}
	id := <-made
	r.start(registry.NewSession{Owner: "bob", Name: "n"})
	r.restart()
	if _, err := r.Fork(background, id, registry.Fork{NewSession: named}, anyone); !errors.Is(err, registry.ErrSessionExists) {
		t.Errorf("a fork under its source's name: %v", err)
	}

	export := r.export(id)
	r.must(r.Delete(background, id))
	second := r.start(named)
	if err := r.load(export); !errors.Is(err, registry.ErrSessionExists) {
		t.Errorf("an import under a name that is taken: %v", err)
	}
	r.must(r.Delete(background, second))
	r.must(r.load(export))
	if _, err := r.Start(background, named, anyone); !errors.Is(err, registry.ErrSessionExists) {
		t.Errorf("an imported name again: %v", err)
	}
}

func TestKeysArePerOwner(t *testing.T) {
	r := newRig(t, demo.Agent{})
	seen := map[uuid.UUID]bool{}
	for _, owner := range []string{"", "alice", "bob", "alice"} {
		receipt, err := r.Start(background, registry.NewSession{Owner: owner}, registry.Origin{Key: "k", Owner: owner})
		r.must(err)
		seen[receipt.SessionID] = true
	}
	if len(seen) != 3 {
		t.Errorf("three callers got %d sessions", len(seen))
	}
}

func TestClientToolKeepsItsTurnsSettingsThroughARestart(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.start(registry.NewSession{Blocks: text("/call locate"), Changes: settingsOf(`{"tools":[{"name":"locate"}]}`)})
	gate := r.gate(id)
	r.must(r.Update(background, id, settingsOf(`{"tools":null}`), anyone))
	r.crash()
	r.must(r.Restore(background, id))

	if opened := r.events(id, event.GateOpened)[0]; opened.Gate.Kind != event.ClientToolGate || opened.ToolUseID != "call_1" || string(opened.Input) != "{}" {
		t.Errorf("the gate opened as %+v", opened)
	}
	result := func(values map[string]any) error {
		return r.Answer(background, id, gate, event.GateResponse{Action: event.ActionResult, Values: values}, anyone)
	}
	for _, err := range []error{r.answer(id, gate, event.ActionApprove), result(nil), result(map[string]any{"output": "", "is_error": "no"})} {
		if !errors.As(err, &registry.GateError{}) {
			t.Errorf("a bad answer: %v", err)
		}
	}
	r.must(result(map[string]any{"output": map[string]any{"city": "東京"}}))
	r.finished(id)
	r.wantSaid(id, event.RoleTool, `{"city":"東京"}`)
	r.must(newRig(t, demo.Agent{}).load(r.export(id)))
}

func TestInterruptedClientToolMayHaveRun(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.start(registry.NewSession{Blocks: text("/call pay"), Changes: settingsOf(`{"tools":[{"name":"pay"}]}`)})
	r.gate(id)
	_, err := r.Interrupt(background, id, false)
	r.must(err)
	r.finished(id)
	r.wantSaid(id, event.RoleTool, agent.OutcomeUnknown.Text)
}

func TestDenialCarriesItsReason(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	r.must(r.Answer(background, id, r.gate(id), event.GateResponse{Action: event.ActionDeny, Values: map[string]any{"reason": "not on Friday"}}, anyone))
	r.finished(id)
	r.wantSaid(id, event.RoleTool, "permission denied: not on Friday")
}

func TestDrainFinishesTurnsAndStoresNewInput(t *testing.T) {
	proceed := make(chan struct{})
	r := newRig(t, agent.Func(func(_ context.Context, turn agent.Turn) error {
		<-proceed
		turn.Text(event.TextOf(turn.Input()))
		return nil
	}))
	running := r.create("one")
	ended, cancel := context.WithCancel(background)
	cancel()
	if err := r.Drain(ended); !errors.Is(err, context.Canceled) {
		t.Fatalf("Drain = %v while a turn runs", err)
	}
	r.submit(running, "two")
	late := r.create("late")
	close(proceed)
	r.must(r.Drain(background))
	r.wantEvents(running, begin, "InputQueued StepDone TurnDone", end)
	r.wantEvents(late, "InputQueued")

	r.opts.AutoRestore = true
	r.restart()
	r.finished(running)
	r.finished(late)
	r.wantSaid(running, event.RoleAssistant, "one|two")
	r.wantSaid(late, event.RoleAssistant, "late")
}
