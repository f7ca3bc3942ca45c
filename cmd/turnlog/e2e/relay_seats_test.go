//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

// seatScript is a model that does the first of its actions until it has none. It goes by the last message alone.
func seatScript(req scripted.Request) *scripted.Reply {
	call := func(tool string, args map[string]any) *scripted.Reply {
		i := slices.IndexFunc(req.Tools, func(name string) bool { return strings.HasSuffix(name, tool) })
		if i < 0 {
			return &scripted.Reply{Text: "I have no " + tool}
		}
		arguments, _ := json.Marshal(args)
		return &scripted.Reply{Calls: []scripted.Call{{Name: req.Tools[i], Arguments: string(arguments)}}}
	}
	var result relayReply
	if last := req.Messages[len(req.Messages)-1]; last.Role == "tool" {
		if !strings.Contains(last.Text, `{"ok"`) { // Some agents put a result into a JSON string of their own.
			last.Text = strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(last.Text)
		}
		_, text, _ := strings.Cut(last.Text, `{"ok"`)
		_ = json.NewDecoder(strings.NewReader(`{"ok"` + text)).Decode(&result) // After a refusal it looks at the state again.
	}
	switch {
	case result.Content != "":
		return call("confirm_receipt", map[string]any{"name": result.Name, "sha256": result.SHA256})
	case result.Instruction == "":
		return call("get_state", map[string]any{})
	case len(result.Actions) == 0:
		return &scripted.Reply{Text: "Nothing more to do."}
	case result.Actions[0].Tool == "confirm_receipt":
		return call("get_artifact", result.Actions[0].Arguments)
	}
	return call(result.Actions[0].Tool, result.Actions[0].completed(""))
}

// seatsConfig has the chat agent "coder" on a model, and whatever else is given.
func seatsConfig(t *testing.T, model scripted.Model, more string) []string {
	path := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(path, fmt.Appendf(nil, "[agents.coder]\nkind = 'chat'\nurl = '%s/v1'\nmodel = 'm'\n%s", model.URL, more), 0o600))
	return []string{"--config", path}
}

const twoSeats = `{"title":"Todos","brief":"Plan it.","seats":{"a":"coder","b":"coder"}}`

func TestRelayWithTwoHostedSeatsThroughAKill(t *testing.T) {
	var killed atomic.Bool
	reached, release := make(chan struct{}), make(chan struct{})
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply {
		reply := seatScript(req)
		if len(reply.Calls) > 0 && strings.HasSuffix(reply.Calls[0].Name, "confirm_receipt") && !killed.Swap(true) {
			close(reached)
			<-release
		}
		return reply
	})
	s := harness.Start(t, harness.Options{Args: seatsConfig(t, model, ""), Token: "the-owners-token"})
	owner, _ := createRelay(t, s, twoSeats)
	owner.awaitStatus("handoff")
	<-reached
	s.Kill()
	close(release)
	harness.Must(t, s.Restart())

	// Nothing is asked of the relay until its seats have finished by themselves.
	harness.Eventually(t, "the list to show the relay ready", func() bool {
		var list struct{ Relays []relayReply }
		return s.Call("GET", "/relay/v1/relays", nil, &list) == nil && list.Relays[0].Status == "ready"
	})
	var sessions struct{ Sessions []any }
	if harness.Must(t, s.Call("GET", "/v1/sessions", nil, &sessions)); len(sessions.Sessions) != 2 {
		t.Errorf("the sessions are %v", sessions)
	}
}

func TestRelayReplacesASessionThatIsDeletedAtWork(t *testing.T) {
	var held atomic.Bool
	reached, release := make(chan struct{}), make(chan struct{})
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply {
		if !held.Swap(true) {
			close(reached)
			<-release
		}
		return seatScript(req)
	})
	defer close(release)
	s := harness.Start(t, harness.Options{Args: seatsConfig(t, model, "")})
	owner, _ := createRelay(t, s, twoSeats)
	<-reached
	harness.Must(t, s.Call("DELETE", "/v1/sessions/"+owner.awaitStatus("active").Participants[0].SessionID, nil, nil))
	if state := owner.awaitStatus("ready", "paused"); state.Status != "ready" {
		t.Error(state.Instruction)
	}
}

func TestRelayWithARealAgentInASeat(t *testing.T) {
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		model := scripted.Start(t, seatScript)
		args := seatsConfig(t, model, program.table("real"))
		s := harness.Start(t, harness.Options{Wrap: append([]string{"env", "-i"}, program.install(t, model.URL)...), Args: args, Dir: t.TempDir()})
		owner, _ := createRelay(t, s, `{"title":"Todos","seats":{"a":"real","b":"coder"}}`)
		if state := owner.awaitStatus("ready", "paused"); state.Status != "ready" {
			t.Error(state.Instruction)
		}
	})
}

func TestRelayPausesForASeatThatDoesNothing(t *testing.T) {
	var awake atomic.Bool
	model := scripted.Start(t, func(req scripted.Request) *scripted.Reply {
		if awake.Load() {
			return seatScript(req)
		}
		return &scripted.Reply{Text: "Later."}
	})
	s := harness.Start(t, harness.Options{Args: seatsConfig(t, model, "")})
	owner, _ := createRelay(t, s, twoSeats)
	for _, wakeUps := range []int{3, 6} {
		state := owner.awaitStatus("paused")
		if asked := len(model.Requests(t)); asked != wakeUps || state.Reason != "seat_stalled" || !strings.Contains(state.Instruction, "seat a was woken 3 times") {
			t.Fatalf("after %d wake-ups: %+v", asked, state)
		}
		if wakeUps == 6 { // A seat whose session is deleted gets another.
			harness.Must(t, s.Call("DELETE", "/v1/sessions/"+state.Participants[0].SessionID, nil, nil))
			awake.Store(true)
		}
		owner.call("POST", "resume", nil)
	}
	owner.awaitStatus("ready")
}

func TestRelayPausesForASeatWhoseAgentIsGone(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: seatsConfig(t, scripted.Start(t, seatScript), "")})
	if reply, err := s.Do("POST", "/relay/v1/relays", `{"title":"T","seats":{"a":"nobody"}}`); err != nil || reply.Status != 400 || !strings.Contains(string(reply.Body), "coder") {
		t.Errorf("an unknown agent gives %d %s, %v", reply.Status, reply.Body, err)
	}
	owner, created := createRelay(t, s, `{"title":"Todos","seats":{"b":"coder"}}`)
	a := owner.join(created.Invitations[0].Code)
	a.call("POST", "questions", `{"body":"Are you there?"}`)
	harness.Eventually(t, "the seat's answer", func() bool { return owner.count("b", "QuestionAnswered") == 1 })

	s.Args = nil
	harness.Must(t, s.Restart())
	a.do("submit_plan")
	if state := owner.awaitStatus("paused"); state.Reason != "seat_failed" {
		t.Errorf("%+v", state)
	}

	// An outside agent takes the role over.
	var invitation struct{ Code string }
	harness.Must(t, s.Call("POST", owner.path("invitations/b"), nil, &invitation))
	b := owner.join(invitation.Code)
	owner.call("POST", "resume", nil)
	b.do("submit_review")
}
