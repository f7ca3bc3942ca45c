package registry_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/internal/credential"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

func TestOpenRefusesAJournalWithoutTheFold(t *testing.T) {
	j, err := journal.Open(t.TempDir(), journal.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	_, err = registry.Open(j, sse.NewHub(j, sse.Options{}), registry.Options{Agents: []registry.Agent{{Name: "demo", Agent: demo.Agent{}}}})
	if err == nil || !strings.Contains(err.Error(), "reader.Fold") {
		t.Errorf("Open = %v, want an error that names reader.Fold", err)
	}
}

func TestSubscribingStartsNothing(t *testing.T) {
	r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.AutoRestore = true })
	id := r.create("/tool")
	r.gate(id)
	r.restart()
	sub, err := r.Subscribe(background, id, sse.Cursor{})
	r.must(err)
	sub.Close()
	if r.wantEvents(id, begin, permitted); r.Live(id) {
		t.Error("the session was restored")
	}
}

func TestOnlyAnEndedCredentialStopsAWrite(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	gate, command := r.gate(id), r.submit(id, "waiting")
	revoked := errors.New("revoked")
	ended := context.WithValue(background, credential.Key{}, func() error { return revoked })
	_, created := r.Create(ended, "", nil, anyone)
	_, submitted := r.Submit(ended, id, text("hi"), anyone)
	_, interrupted := r.Interrupt(ended, id, true)
	answered := r.Answer(ended, id, gate, event.GateResponse{Action: event.ActionApprove}, anyone)
	for i, err := range []error{created, submitted, interrupted, answered, r.Withdraw(ended, id, command), r.Restore(ended, id), r.Delete(ended, id)} {
		if !errors.Is(err, revoked) {
			t.Errorf("request %d: %v", i, err)
		}
	}
	r.wantEvents(id, begin, permitted, "InputQueued")

	clientLeft, cancel := context.WithCancel(background)
	cancel()
	r.must(r.Withdraw(clientLeft, id, command))
	r.wantEvents(id, begin, permitted, "InputQueued InputCancelled")
}

func TestLiveWritesAreHeldToTheStateMachine(t *testing.T) {
	r := newRig(t, demo.Agent{})
	r.opts.Agents[0].Name = ""
	r.restart()
	if _, err := r.Create(background, "", nil, anyone); err == nil || !strings.Contains(err.Error(), "needs agent_name") {
		t.Errorf("Create = %v, want the rule that an import would meet", err)
	}
}

func TestTheRegistryKeepsItsOwnListOfAgents(t *testing.T) {
	r := newRig(t, demo.Agent{})
	r.opts.Agents[0].Name = "changed after Open"
	if got := r.Agents()[0].Name; got != "main" {
		t.Errorf("the agent is now called %q", got)
	}
}
