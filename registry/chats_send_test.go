package registry_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// Two tabs have each chosen a turn to rewind to, and the first has set the other's aside.
func TestARewindThatComesTooLateStopsNothing(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("one")
	r.finished(id)
	first, _, err := r.Chats().Last(id)
	r.must(err)
	_, _, err = r.Chats().Send(background, id, chats.Send{Message: event.Message{ID: "a", Blocks: text("/tool")}, Rewind: first.Seq})
	r.must(err)
	gate := r.gate(id)

	_, _, err = r.Chats().Send(background, id, chats.Send{Message: event.Message{ID: "b", Blocks: text("late")}, Rewind: first.Seq})
	if !errors.Is(err, chats.ErrChanged) {
		t.Errorf("the late rewind got %v", err)
	}
	r.must(r.answer(id, gate, event.ActionApprove))
}

func TestARewindInADrainLeavesTheTurnBeforeItEnded(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("one")
	r.finished(id)
	second, _, err := r.Chats().Send(background, id, chats.Send{Message: event.Message{ID: "a", Blocks: text("two")}})
	r.must(err)
	r.must(r.Drain(background))
	_, _, err = r.Chats().Send(background, id, chats.Send{Message: event.Message{ID: "b", Blocks: text("edited")}, Rewind: second.Seq})
	r.must(err)

	last, ended, err := r.Chats().Last(id)
	r.must(err)
	if got := event.TextOf(last.Message.Blocks); got != "one" || ended.IsZero() {
		t.Errorf("the last turn is %q, and ended at %v", got, ended)
	}
	var postponed []string
	for m, err := range r.Chats().Postponed(id) {
		r.must(err)
		postponed = append(postponed, m.ID)
	}
	if !slices.Equal(postponed, []string{"b"}) {
		t.Errorf("the postponed messages are %q", postponed)
	}
}

func TestTheStoreAloneGivesAStepThatWaitsAtAGate(t *testing.T) {
	r := newRig(t, agent.Func(func(ctx context.Context, turn agent.Turn) error {
		call := func(id string) error {
			return turn.Call(agent.ToolCall{ID: id, Name: "run", Input: []byte(`{"of":"` + id + `"}`)})
		}
		turn.Thinking("hm")
		turn.Text("先に")
		err := errors.Join(call("done"), turn.Start("done"))
		turn.Finish("done", agent.Result{Text: "no", IsError: true})
		turn.Text("then")
		err = errors.Join(err, call("asked"), call("only begun"))
		_, unanswered := turn.Permit(ctx, "asked")
		return errors.Join(err, unanswered)
	}))
	id := r.create("go")
	r.gate(id)
	last := func(from chats.Histories) *piece.Turn {
		for turn, err := range from.Replay(id, 0) {
			r.must(err)
			return turn
		}
		return nil
	}
	if stored, live := last(r.reader.Chats()), last(r.Chats()); len(stored.Pieces) < 8 || !reflect.DeepEqual(stored, live) {
		t.Errorf("the store gives %+v, and the registry %+v", stored, live)
	}
}
