package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// shellUser asks leave to run its input, and says whether it got that.
type shellUser struct{}

func (s shellUser) Run(ctx context.Context, turn agent.Turn) error {
	input := fmt.Appendf(nil, `{"command":%q}`, event.TextOf(turn.Input()))
	if err := turn.Call(agent.ToolCall{ID: "c", Name: "sh", Input: input}); err != nil && !errors.Is(err, agent.ErrInputTooLarge) {
		return err
	}
	return s.Resume(ctx, turn)
}

func (shellUser) Resume(ctx context.Context, turn agent.Turn) error {
	allowed, err := turn.Permit(ctx, "c")
	turn.Finish("c", agent.Result{Text: fmt.Sprint(allowed)})
	return err
}

func withRules(list ...registry.Rule) func(*rig) {
	return func(r *rig) {
		var err error
		r.opts.Agents[0].Rules, err = registry.NewRules(list...)
		r.must(err)
	}
}

// decision runs a command that must need no gate.
func (r *rig) decision(id uuid.UUID, command, want string) {
	r.t.Helper()
	r.submit(id, command)
	r.until(id, "a decision", func() bool { return !r.state(id).Unfinished() || len(r.state(id).Gates) > 0 })
	all := append([]event.Event{{}}, r.events(id, event.PermissionDecided)...)
	if e := all[len(all)-1]; r.state(id).Unfinished() || strings.TrimSpace(fmt.Sprint(e.Effect, " ", e.Reason, " ", e.Rule)) != want {
		r.t.Fatalf("%q: %s %s %s, want %s, after: %s", command, e.Effect, e.Reason, e.Rule, want, r.types(id))
	}
}

// asked runs a command that must need a gate, and returns that once it is answered.
func (r *rig) asked(id uuid.UUID, command string, response event.GateResponse) *event.Gate {
	r.t.Helper()
	r.submit(id, command)
	r.must(r.Answer(background, id, r.gate(id), response, anyone))
	r.finished(id)
	opened := r.events(id, event.GateOpened)
	return opened[len(opened)-1].Gate
}

func always(pattern any) event.GateResponse {
	return event.GateResponse{Action: event.ActionApproveAlways, Values: map[string]any{"command": pattern}}
}

var refusal = event.GateResponse{Action: event.ActionDeny}

func TestRulesOverruleWhatIsRemembered(t *testing.T) {
	r := newRig(t, shellUser{}, withRules(
		registry.Rule{Tool: "sh", Command: "git *", Policy: "allow"},
		registry.Rule{Command: "git commit *", Policy: "ask"},
		registry.Rule{Command: "git push *", Policy: "deny"}))
	id := r.create("")
	r.decision(id, "git status", `approve rule tool "sh", command "git *"`)
	r.asked(id, "make", event.GateResponse{Action: event.ActionApproveAlways})
	r.asked(id, "git commit", always("git *"))
	r.decision(id, "make", "approve remembered")
	r.decision(id, "make && git push", `deny rule command "git push *"`)
	for _, command := range []string{"git commit", "$GIT push", "git push " + strings.Repeat("x", agent.MaxInputBytes)} {
		if gate := r.asked(id, command, refusal); gate.Pattern != "" || gate.Rule == "" {
			t.Errorf("%.20q: the gate offers %q, and names the rule %q", command, gate.Pattern, gate.Rule)
		}
	}
	r.wantSaid(id, event.RoleTool, "true|true|true|true|false|false|false|false")
}

func TestAPatternIsRememberedInPlaceOfItsTool(t *testing.T) {
	r := newRig(t, shellUser{})
	id := r.create("go test ./a")
	for _, bad := range []any{"", nil, 1, "go test; make", "go * ./a", strings.Repeat("a", 2000)} {
		if err := r.Answer(background, id, r.gate(id), always(bad), anyone); !errors.Is(err, registry.GateError{Kind: registry.GateActionInvalid}) {
			t.Errorf("the pattern %.20v: %v", bad, err)
		}
	}
	for _, key := range []string{"pattern", "Command"} {
		misnamed := event.GateResponse{Action: event.ActionApproveAlways, Values: map[string]any{key: "go test *"}}
		if err := r.Answer(background, id, r.gate(id), misnamed, anyone); !errors.Is(err, registry.GateError{Kind: registry.GateActionInvalid}) {
			t.Fatalf("a pattern given as %s: %v", key, err)
		}
	}
	gate := r.events(id, event.GateOpened)[0].Gate
	if gate.Command != "go test ./a" || gate.Pattern != "go test *" {
		t.Fatalf("the gate has %q and %q", gate.Command, gate.Pattern)
	}
	r.crash()
	r.must(r.Restore(background, id))
	r.must(r.Answer(background, id, gate.ID, always(gate.Pattern), anyone))
	r.finished(id)
	r.crash()

	imported := newRig(t, shellUser{})
	imported.must(imported.load(r.export(id)))
	for _, r := range []*rig{r, imported} {
		r.must(r.Restore(background, id))
		r.decision(id, "go test ./b", `approve remembered command "go test *"`)
		r.asked(id, "go test ./b; make", refusal)
	}
	r.asked(r.forkWhole(id), "go test ./b", refusal)
}

func TestANewRuleDeniesACallThatWaitedThroughTheRestart(t *testing.T) {
	r := newRig(t, shellUser{})
	id := r.create("git push")
	r.gate(id)
	withRules(registry.Rule{Command: "git push *", Policy: "deny"})(r)
	r.restart()
	r.must(r.Restore(background, id))
	r.finished(id)
	r.wantSaid(id, event.RoleTool, "false")
	if e := r.events(id, event.GateResolved)[0]; e.Action != event.ActionDeny || e.Source.Kind != "rule" {
		t.Errorf("the gate was resolved with %q by %+v", e.Action, e.Source)
	}
}
