package registry_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// conversation is the inputs of the turns that an agent sees, oldest first.
func (r *rig) conversation(id uuid.UUID) (inputs []string) {
	for messages, err := range r.reader.Turns(id) {
		r.must(err)
		inputs = append(inputs, event.TextOf(messages[0].Blocks))
	}
	slices.Reverse(inputs)
	return inputs
}

func (r *rig) lastTurnID(id uuid.UUID) uuid.UUID {
	started := r.events(id, event.TurnStarted)
	return started[len(started)-1].TurnID
}

func TestRewindsAndForksAgainstAList(t *testing.T) {
	type turn struct {
		id    uuid.UUID
		input string
	}
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 2))
		r := newRig(t, demo.Agent{}, func(r *rig) { r.opts.AutoRestore = true })
		id := r.create("")
		var kept, aside []turn
		for step := range 30 {
			input, at := "input "+strconv.Itoa(step), random.IntN(len(kept)+1)
			switch op := random.IntN(8); {
			case op == 0:
				r.crash()
				continue
			case op <= 2 && at < len(kept):
				to := registry.Rewind{TurnID: kept[at].id, Blocks: text(input)}
				if op == 1 {
					input, to.Blocks = kept[at].input, nil
				}
				_, err := r.Rewind(background, id, to, anyone)
				r.must(err)
				aside, kept = append(aside, kept[at:]...), kept[:at]
			case op == 3 && at < len(kept):
				receipt, err := r.Fork(background, id, registry.Fork{TurnID: kept[at].id, NewSession: registry.NewSession{Blocks: text(input)}}, anyone)
				r.must(err)
				r.must(r.Delete(background, id))
				id, aside, kept = receipt.SessionID, append(aside, kept[at+1:]...), kept[:at+1]
			default:
				r.submit(id, input)
			}
			r.finished(id)
			kept = append(kept, turn{r.lastTurnID(id), input})

			if got := r.conversation(id); !slices.EqualFunc(got, kept, func(input string, k turn) bool { return input == k.input }) {
				t.Fatalf("seed %d: the agent sees %q, want %v", seed, got, kept)
			}
			if len(aside) > 0 {
				if _, err := r.Rewind(background, id, registry.Rewind{TurnID: aside[random.IntN(len(aside))].id}, anyone); !errors.Is(err, registry.ErrTurnNotFound) {
					t.Fatalf("seed %d: rewinding to a turn that is set aside: %v", seed, err)
				}
			}
			r.wantFoldsToAgree(id)
		}
		other := newRig(t, demo.Agent{})
		other.must(other.load(r.export(id)))
		if got, want := other.conversation(id), r.conversation(id); !slices.Equal(got, want) {
			t.Errorf("seed %d: imported as %q, want %q", seed, got, want)
		}
	}
}

func TestForkTakesTheDescriptionButNoApprovals(t *testing.T) {
	r := newRig(t, demo.Agent{})
	changes := settingsOf(`{"instructions":"rule","model":"m"}`)
	changes.Metadata = map[string]*string{"plan": new("pro")}
	source := r.start(registry.NewSession{Owner: "alice", Name: "n", Blocks: text("/tool"), Changes: changes})
	r.must(r.answer(source, r.gate(source), event.ActionApproveAlways))
	r.finished(source)
	r.submit(source, "/ask")
	r.gate(source)
	open := r.lastTurnID(source)
	if _, err := r.Rewind(background, source, registry.Rewind{TurnID: open}, anyone); !errors.Is(err, registry.ErrTurnRunning) {
		t.Errorf("a rewind during a turn: %v", err)
	}
	if _, err := r.Fork(background, source, registry.Fork{TurnID: open}, anyone); !errors.Is(err, registry.ErrTurnRunning) {
		t.Errorf("a fork of an open turn: %v", err)
	}

	wanted, keyed := registry.Fork{NewSession: registry.NewSession{Changes: settingsOf(`{"model":"n"}`)}}, registry.Origin{Key: "k"}
	receipt, err := r.Fork(background, source, wanted, keyed)
	r.must(err)
	fork := receipt.SessionID
	if got := r.conversation(fork); !slices.Equal(got, []string{"/tool"}) {
		t.Errorf("the fork has the turns %q", got)
	}
	if got, want := r.reply(fork, "/session"), `{"instructions_bytes":4,"metadata":{"plan":"pro"},"owner":"alice","settings":{"model":"n"}}`; got != want {
		t.Errorf("the fork's agent sees %s, want %s", got, want)
	}
	r.submit(fork, "/tool")
	r.gate(fork)
	r.crash()
	if again, err := r.Fork(background, source, wanted, keyed); err != nil || again != receipt {
		t.Errorf("the repeat gives %v, %v; want %v", again, err, receipt)
	}
}

func TestEditingTheFirstTurnChangesATitleMadeFromIt(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("my password")
	edit := func(input, wantTitle string) {
		t.Helper()
		r.finished(id)
		_, err := r.Rewind(background, id, registry.Rewind{TurnID: r.lastTurnID(id), Blocks: text(input)}, anyone)
		if got := r.state(id).Title; err != nil || got != wantTitle {
			t.Fatalf("after the edit to %q the title is %q, %v", input, got, err)
		}
	}
	edit("hello", "hello")
	r.finished(id)
	r.must(r.Update(background, id, registry.Changes{Title: new("chosen")}, anyone))
	edit("hi", "chosen")
	r.reply(id, "chosen")
	edit("a later turn", "chosen")
}
