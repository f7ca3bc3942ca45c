package relay

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/turnlog/turnlog/relay/internal/rules"
)

// walker sends random commands from all roles.
type walker struct {
	*fixture
	t       *rapid.T
	id      uuid.UUID
	parties map[string]party
	stored  map[string]any // the seq of each write, by its role, operation and request_id
}

var everyone = []string{"a", "b", "moderator", "owner"}

func TestRandomCommands(t *testing.T) {
	reachedReady := 0
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp("", "relay")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		f := openFixture(t, dir)
		defer f.finish()
		f.opts.RedeemRate = 1000
		f.reopen()
		tb := f.seated("max_turns", 5)
		w := walker{f, t, uuid.MustParse(tb.a.id), map[string]party{"a": tb.a, "b": tb.b, "moderator": tb.moderator, "owner": tb.owner}, map[string]any{}}

		owed, anything := w.doSomethingOwed, w.sendAnything
		steps := rapid.SampledFrom([]func(){anything, owed, anything, owed, anything, owed, anything, owed, anything, owed, anything, w.restart, w.replaceAgent})
		for left := 80; left > 0; left-- {
			steps.Draw(t, "step")()
			w.checkSomeoneCanAct()
			if status := w.state().Status; status == rules.Ready || status == rules.Closed {
				left = min(left, 5)
			}
		}
		if w.checkTranscript() {
			reachedReady++
		}
	})
	if t.Logf("%d walks reached ready", reachedReady); reachedReady == 0 {
		t.Error("no walk reached ready, so nothing was shown about it")
	}
}

func (w walker) state() (state *rules.State) {
	w.must(w.inRoom(w.id, func(r *room) error { state = r.state; return nil }))
	return state
}

// complete fills in what an action needs.
func (w walker) complete(a rules.Action) object {
	args := object{}
	for name, value := range a.Arguments {
		args[name] = value
	}
	handoff, _ := w.state().Artifact(a.Arguments["name"])
	choices := object{"body": "Text", "contract": contract("Todos"), "verdict": "approve", "sha256": handoff.SHA256}
	if len(w.state().Blockers()) > 0 {
		choices["verdict"] = "request_changes"
	}
	for _, name := range a.Needs {
		args[name] = choices[name]
	}
	return args
}

func (w walker) doSomethingOwed() {
	if w.state().Status == rules.Paused {
		w.parties["owner"].ok("resume_relay")
	}
	role := rapid.SampledFrom([]string{"a", "b", "a", "b", "owner"}).Draw(w.t, "role")
	if actions := w.parties[role].ok("get_actions"); actions.at("actions.#") != 0 {
		body, err := json.Marshal(w.complete(w.state().Actions(role)[0]))
		w.must(err)
		w.parties[role].send(actions.text("actions.0.method"), actions.text("actions.0.path")[len(Prefix):], string(body)).has("ok", true, "duplicate", false)
	}
}

// sendAnything sends a well-formed write that may be anyone's, stale, early or repeated.
func (w walker) sendAnything() {
	draw := func(label string, values ...any) any { return rapid.SampledFrom(values).Draw(w.t, label) }
	writes := slices.DeleteFunc(slices.Clone(operations), func(op *operation) bool { return op.output != reflect.TypeFor[written]() })
	op := writes[rapid.Uint32().Draw(w.t, "operation")*2654435761>>8%uint32(len(writes))] // Spread out, as rapid favours small numbers.
	if op.name == rules.OpClose && rapid.IntRange(0, 9).Draw(w.t, "close") != 5 {
		return
	}
	entitled := slices.DeleteFunc(slices.Clone(everyone), func(role string) bool { return op.audience.Check(role) != nil })
	role := rapid.SampledFrom(slices.Concat(slices.Repeat(entitled, 8), everyone)).Draw(w.t, "role")
	plan, _ := w.state().Plan(0, nil)
	manifest, _ := w.state().Manifest()
	handoff, _ := w.state().Artifact(rules.HandoffName(role))
	n := draw("record", 1, 2)
	args := object{
		"request_id": draw("request_id", "1", "2", "3"), "body": "Text", "blocking": draw("blocking", false, true),
		"question_id": fmt.Sprint("q", n), "intervention_id": fmt.Sprint("i", n), "decision_id": fmt.Sprint("d", n), "finding_id": fmt.Sprint("f", n),
		"severity": draw("severity", "minor", "blocker"), "verdict": draw("verdict", "approve", "request_changes"),
		"contract": contract("Todos"), "patch": []object{{"op": "replace", "path": "/summary", "value": "Patched"}},
		"expected_parent_id": plan.RevisionID, "revision_id": draw("revision", plan.RevisionID, "stale"), "content_hash": plan.ContentHash,
		"name": rules.HandoffName(role), "sha256": draw("sha256", handoff.SHA256, "wrong"),
		"status": "READY_TO_CODE", "manifest_sha256": manifest.ManifestSHA256, "handoff_sha256": handoff.SHA256,
	}
	fields := schemaOf(op.input).Properties
	maps.DeleteFunc(args, func(name string, _ any) bool { return fields[name] == nil })

	key, before := fmt.Sprint(role, op.name, args["request_id"]), w.state().Cursor
	r := w.parties[role].callTool(op, args)
	seq, repeated := w.stored[key]
	switch {
	case r.at("error") == "INTERNAL":
		w.t.Fatalf("%s failed", op.name)
	case repeated && r.at("error") != "MODERATOR_STOPPED":
		r.has("duplicate", true, "seq", seq)
	case r.at("ok") == true:
		w.stored[key] = r.has("duplicate", false).at("seq")
		return
	}
	if w.state().Cursor != before {
		w.t.Fatalf("%v stored something", r.body)
	}
}

func (w walker) replaceAgent() {
	role := rapid.SampledFrom([]string{"a", "b"}).Draw(w.t, "replaced")
	if invited := w.parties["owner"].call("invite", "role", role); invited.at("ok") == true {
		w.parties[role] = w.join(invited.text("code"))
	}
}

func (w walker) restart() {
	role := rapid.SampledFrom(everyone).Draw(w.t, "witness")
	before := w.parties[role].everything()
	w.reopen()
	if after := w.parties[role].everything(); !sameJSON(before, after) {
		w.t.Fatalf("a restart changed\n%v\nto\n%v", before, after)
	}
}

// checkSomeoneCanAct tries every action on the rules, which store nothing.
func (w walker) checkSomeoneCanAct() {
	state, owed := w.state(), 0
	for _, role := range everyone {
		for _, a := range state.Actions(role) {
			owed++
			cmd := reflect.New(operationNamed(a.Tool).input)
			body, err := json.Marshal(w.complete(a))
			w.must(err)
			w.must(json.Unmarshal(body, cmd.Interface()))
			if outcome, err := rules.Decide(state, role, time.Now(), cmd.Elem().Interface().(rules.Command)); err != nil || len(outcome.Events) == 0 {
				w.t.Fatalf("%s owes %+v, which gives %+v, %v", role, a, outcome, err)
			}
		}
	}
	if owed == 0 && (state.Status == rules.Active || state.Status == rules.Handoff) {
		w.t.Fatalf("nobody owes anything in %s", state.Status)
	}
}

// checkTranscript holds what the participants did against a second, plain model of what readiness takes.
func (w walker) checkTranscript() (ready bool) {
	var (
		page     messagePage
		revision string
		blockers = map[string]int{} // how many must still act
		done     = map[string]bool{}
	)
	body, _ := json.Marshal(w.parties["owner"].ok("get_messages", "limit", 1000).has("more", false).body)
	w.must(json.Unmarshal(body, &page))
	for _, e := range page.Messages {
		switch {
		case e.Blocking:
			blockers[e.RecordID] = max(len(e.To), 1)
			clear(done)
		case e.Type == rules.InterventionAnswered && blockers[e.RecordID] > 1:
			blockers[e.RecordID]--
		case e.Type.Kind() != "":
			delete(blockers, e.RecordID)
		case e.Type == rules.RoleJoined:
			done["approved "+e.By], done["received "+e.By], done["ready "+e.By] = false, false, false
		case e.Type == rules.PlanRevised:
			revision = e.RevisionID
			clear(done)
		case e.Type == rules.PlanReviewed:
			done["approved "+e.By] = e.Verdict == rules.Approve && e.RevisionID == revision
		case e.Type == rules.ReceiptConfirmed && e.Name == "handoff-"+e.By+".md":
			done["received "+e.By] = done["approved a"] && done["approved b"]
		case e.Type == rules.ReadinessDeclared:
			done["ready "+e.By] = done["received "+e.By] && e.RevisionID == revision
		case e.Status == rules.Ready:
			if ready = true; len(blockers) > 0 || !done["ready a"] || !done["ready b"] {
				w.t.Fatalf("ready at %d with the blockers %v and %v", e.Seq, blockers, done)
			}
		}
	}
	return ready
}
