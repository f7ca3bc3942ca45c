package registry_test

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func init() {
	// Defaults, which the command line overrides.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
}

func TestLiveAndReplayedFoldsAgree(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		r := newRigIn(t, dir, remoteLike{newHolding()}, func(r *rig) { r.opts.AutoRestore = true })
		m := newModel(r)
		id := m.id
		input := func(t *rapid.T) {
			script := rapid.SampledFrom([]string{"hello\nthere", " ", "/hold", "/tool", "/ask", "/call locate", "/fail", "/burst 20"})
			m.accepted = append(m.accepted, r.submit(id, script.Draw(t, "input")))
		}
		// Commands race with the agent, so a refused answer or withdrawal is as good as an accepted one.
		t.Repeat(map[string]func(*rapid.T){
			"input": input, "more input": input, "message": m.send,
			"settings": m.changeSettings, "result": m.giveResult, "upload": m.upload, "rewind": m.rewind, "fork": m.fork,
			"answer": func(t *rapid.T) {
				action := rapid.SampledFrom([]string{event.ActionApprove, event.ActionApproveAlways, event.ActionDeny, event.ActionAnswer}).Draw(t, "action")
				for _, gate := range r.state(id).Gates {
					_ = r.Answer(background, id, gate.ID, event.GateResponse{Action: action, Values: map[string]any{"answer": "red"}}, anyone)
				}
			},
			"withdraw": func(*rapid.T) {
				if queue := r.state(id).Queue; len(queue) > 0 {
					_ = r.Withdraw(background, id, queue[len(queue)/2].ID)
				}
			},
			"interrupt": func(t *rapid.T) {
				_, err := r.Interrupt(background, id, rapid.Bool().Draw(t, "clear"))
				r.must(err)
			},
			"stop": func(t *rapid.T) { stops[rapid.SampledFrom([]string{"crash", "shutdown"}).Draw(t, "how")](r) },
			"":     func(*rapid.T) { r.wantFoldsToAgree(id); m.wantStored(m.acknowledged) },
		})

		m.stopWork()
		r.wantSoundSteps(id)
		r.wantEachInputSettledOnce(id, m.accepted)
		m.wantConversation()
		m.wantEachMessageOnce()
		m.wantForksAlone()
	})
}

func (r *rig) wantFoldsToAgree(id uuid.UUID) {
	head, live, err := r.reader.State(id)
	r.must(err)
	records := slices.DeleteFunc(r.records(id), func(rec journal.Record) bool { return rec.Seq > head.Tip })
	replayed, err := new(reader.State).Next(records)
	r.must(err)
	decoded, err := reader.Fold(live.Snapshot())
	r.must(err)
	for _, other := range []journal.FoldState{replayed, decoded} {
		if !bytes.Equal(other.Snapshot(), live.Snapshot()) || other.(*reader.State).Phase() != live.Phase() {
			r.t.Fatalf("the folds differ:\n live %+v\nother %+v", live, other)
		}
	}
}

// wantEachInputSettledOnce checks the journal's grammar without the fold's help.
func (r *rig) wantEachInputSettledOnce(id uuid.UUID, accepted []uuid.UUID) {
	var started []uuid.UUID
	openTurns, openGates := 0, 0
	for _, e := range r.events(id, "") {
		switch e.Type {
		case event.TurnStarted:
			started, openTurns = append(started, e.Cause.CommandID), openTurns+1
		case event.InputCancelled:
			accepted = slices.DeleteFunc(accepted, func(command uuid.UUID) bool { return command == e.Cause.CommandID })
		case event.GateOpened:
			openGates++
		case event.GateResolved:
			openGates--
		case event.TurnDone, event.TurnFailed, event.TurnInterrupted:
			openTurns--
		}
		if openTurns < 0 || openTurns > 1 || openGates < 0 || openGates > 2*openTurns {
			r.t.Fatalf("%s is out of place in: %s", e.Type, r.types(id))
		}
	}
	if openTurns != 0 || !slices.Equal(started, accepted) {
		r.t.Fatalf("%d turns started for %d inputs: %s", len(started), len(accepted), r.types(id))
	}
}
