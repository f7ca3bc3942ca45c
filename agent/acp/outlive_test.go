package acp_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

const askTest = `ask {"toolCallId":"t","kind":"execute","title":"test","rawInput":{"command":"test"}}`

// again gives a script's call another id, as a model would.
func again(line string) string { return strings.Replace(line, `"a"`, `"b"`, 1) }

// kill restarts with no last write.
func (r *rig) kill() {
	must(r.t, r.journal.Close())
	must(r.t, r.registry.Close(context.Background()))
	must(r.t, r.agent.Close())
	r.open()
}

// onAnswers sets what a new process does when it is told answers.
func (r *rig) onAnswers(script ...string) {
	r.behave(behaviour{OnAnswers: strings.Join(script, "\n")})
}

// parkedAt leaves the session with no process, at the gate that a script ends with.
func (s *session) parkedAt(script ...string) uuid.UUID {
	s.send(append(script, "say-answers")...)
	gate, _ := s.gate()
	s.kill()
	return gate
}

func (s *session) deny(gate uuid.UUID, reason string) {
	denial := event.GateResponse{Action: event.ActionDeny, Values: map[string]any{"reason": reason}}
	must(s.t, s.registry.Answer(s.t.Context(), s.id, gate, denial, registry.Origin{}))
}

func (s *session) row() reader.Overview {
	row, err := s.reader.Overview(s.id)
	must(s.t, err)
	return row
}

func TestAnApprovalOutlivesItsProcess(t *testing.T) {
	for name, stop := range map[string]func(*session){
		"shutdown": func(s *session) { s.restart() },
		"kill":     func(s *session) { s.kill() },
		"idle":     func(s *session) { eventually(s.t, "a free place", func() bool { return s.opts.Pool.Running() == 0 }) },
	} {
		for where, inFollowUp := range map[string]bool{" in a turn": false, " in a follow-up": true} {
			t.Run(name+where, func(t *testing.T) {
				opts := acp.Options{Pool: acp.NewPool(1)}
				if name == "idle" {
					opts.IdleTimeout = 2 * time.Second
				}
				s := newSession(t, opts)
				if inFollowUp {
					s.run("mark pid", "reply", "await go", callMake, askMake, "say-answers")
					s.write("go", "")
				} else {
					s.send("mark pid", callMake, askMake, "say-answers")
				}
				gate, _ := s.gate()
				stop(s)
				equal(t, isRunning(s.marked("pid")), false)
				equal(t, s.row().State, reader.WaitingOnGate)

				s.onAnswers(again(callMake), again(askMake), "say-answers", again(endMake), "say-opened")
				s.answer(gate, event.ActionApprove)
				passed := s.await(event.PermissionDecided)
				equal(t, passed.Reason, event.ReasonApprovedEarlier)
				equal(t, passed.GateID, gate)
				turn := s.end(event.TurnDone)
				equal(t, turn.count(event.GateOpened), 1)
				equal(t, turn.steps()[0], `execute{"command":"make"} | yes | result: built`)
				contains(t, turn.steps()[1], "session/resume")
			})
		}
	}
}

func TestOnlyTheSameRequestPassesAndOnlyOnce(t *testing.T) {
	const edit = `ask {"toolCallId":"a","kind":"edit","title":"Edit","rawInput":{"file":"f","n":1},"locations":[{"path":"/f"}],` +
		`"content":[{"type":"diff","path":"/f","oldText":"old","newText":"new"}]}`
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(edit)
	var script []string
	others := [][2]string{{`"edit"`, `"delete"`}, {`"Edit"`, `"Edit all"`}, {`"n":1`, `"n":2`}, {`"new"`, `"newer"`}, {`"old"`, `""`}, {`"/f"`, `"/g"`}}
	for _, other := range others { // with the approved call's id, too
		script = append(script, strings.Replace(edit, other[0], other[1], 1), "say-answers")
	}
	s.onAnswers(append(script, strings.Replace(edit, `"file":"f","n":1`, `"n":1,"file":"f"`, 1), "say-answers", again(edit), "say-answers")...)
	s.answer(gate, event.ActionApprove)
	for range len(others) + 1 {
		gate, _ = s.gate()
		s.answer(gate, event.ActionDeny)
	}
	equal(t, s.end(event.TurnDone).text(), strings.Repeat("no", len(others))+"yesno")
}

// The reports are shaped as the releases in the end-to-end tests send them.
func TestAnApprovalCoversWhatTheRequestLeavesOut(t *testing.T) {
	for program, script := range map[string]string{
		"OpenCode": `call {"toolCallId":"a","kind":"execute","title":"bash","status":"in_progress","rawInput":{"command":"make","workdir":"/ONE"}}` + "\n" + askMake,
		"codex-acp": `call {"toolCallId":"a","title":"Tool: db/drop","rawInput":{"server":"db","tool":"drop","arguments":{"table":"ONE"}}}` + "\n" +
			`ask {"toolCallId":"a","rawInput":{"server_name":"db","request":{"_meta":{"codex_approval_kind":"mcp_tool_call"}}}}`,
	} {
		t.Run(program, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.behave(behaviour{Name: program})
			gate := s.parkedAt(script)
			s.behave(behaviour{Name: program, OnAnswers: strings.Replace(script, "ONE", "TWO", 1) + "\nsay-answers\n" + script + "\nsay-answers"})
			s.answer(gate, event.ActionApprove)
			gate, _ = s.gate()
			s.answer(gate, event.ActionDeny)
			equal(t, s.end(event.TurnDone).text(), "noyes")
		})
	}
}

func TestARuleOutranksAnApprovalOnlyToDeny(t *testing.T) {
	for want, rule := range map[string]registry.Rule{"no": {Command: "make", Policy: "deny"}, "yes": {Command: "make", Policy: "ask"}} {
		t.Run(string(rule.Policy), func(t *testing.T) {
			s := newSession(t, acp.Options{})
			gate := s.parkedAt(askMake)
			var err error
			s.rules, err = registry.NewRules(rule)
			must(t, err)
			s.restart()
			s.onAnswers(askMake, "say-answers")
			s.answer(gate, event.ActionApprove)
			equal(t, strings.HasPrefix(s.end(event.TurnDone).text(), want), true)
		})
	}
}

func TestAnApprovalEndsWithItsTurn(t *testing.T) {
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(askMake)
	s.onAnswers("say no need")
	s.answer(gate, event.ActionApprove)
	equal(t, s.end(event.TurnDone).steps(), []string{`execute{"command":"make"} | no need | error: ` + agent.NotRun.Text})
	s.send(askMake, "say-answers")
	s.gate()
}

func TestARequestWithNoInputIsAskedAgain(t *testing.T) {
	const ask = `ask {"toolCallId":"a","kind":"execute","title":"make"}`
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(ask)
	s.onAnswers(ask, "say-answers")
	s.answer(gate, event.ActionApprove)
	gate, _ = s.gate()
	s.answer(gate, event.ActionApprove)
	turn := s.end(event.TurnDone)
	equal(t, turn.text(), "yes")
	contains(t, turn.steps()[0], "has to ask again")
}

func TestAnApprovalIsGivenOnceThroughFurtherKills(t *testing.T) {
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(askMake)

	t.Log("a kill before the request is made again leaves the approval")
	s.onAnswers("mark told", "hang")
	s.answer(gate, event.ActionApprove)
	s.marked("told")
	s.onAnswers(askMake, "say-answers", askTest, "say-answers")
	s.kill()
	gate, request := s.gate()
	equal(t, request.Summary, "test")

	t.Log("a kill after it does not bring it back")
	s.kill()
	s.onAnswers(askMake, "say-answers")
	s.answer(gate, event.ActionDeny)
	gate, request = s.gate()
	equal(t, request.Summary, "make")
	s.answer(gate, event.ActionDeny)
	turn := s.end(event.TurnDone)
	equal(t, turn.text(), "yesno")
	contains(t, turn.steps()[0], agent.OutcomeUnknown.Text)
}

func TestAKillAfterTheApprovalIsSpentEndsTheTurn(t *testing.T) {
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(askMake)
	s.onAnswers(askMake, "say-answers", "mark running", "hang")
	s.answer(gate, event.ActionApprove)
	s.marked("running")
	s.kill()
	contains(t, s.end(event.TurnInterrupted).steps()[0], agent.OutcomeUnknown.Text)
}

func TestACallsSecondRequestOutlivesItsProcess(t *testing.T) {
	const leave = `ask {"toolCallId":"a","kind":"other","title":"/etc","rawInput":{"path":"/etc"}}`
	s := newSession(t, acp.Options{})
	s.send(callMake, leave, "say-answers", askMake, "say-answers")
	gate, _ := s.gate()
	s.answer(gate, event.ActionApprove)
	gate, _ = s.gate()
	s.kill()
	s.onAnswers(callMake, leave, "say-answers", askMake, "say-answers", askMake, "say-answers", endMake)
	s.answer(gate, event.ActionApprove)
	for _, title := range []string{"/etc", "make"} {
		gate, request := s.gate()
		equal(t, request.Summary, title)
		s.answer(gate, event.ActionApprove)
	}
	turn := s.end(event.TurnDone)
	equal(t, turn.count(event.PermissionDecided), 1)
	contains(t, turn.steps()[0], "made again")
}

func TestSeveralGatesAreToldTogether(t *testing.T) {
	const askLint = `ask {"toolCallId":"l","kind":"execute","title":"lint","rawInput":{"command":"lint"}}`
	pool := acp.NewPool(1)
	s := newSession(t, acp.Options{Pool: pool})
	s.send(askLint, "say-answers", askMake, askTest, "say-answers")
	gate, _ := s.gate()
	s.deny(gate, "No linter here.")
	gates := map[string]uuid.UUID{}
	for range 2 {
		gate, request := s.gate()
		gates[request.Summary] = gate
	}
	s.restart()
	s.onAnswers("say-prompt", askMake, "say-answers", endMake)
	s.answer(gates["make"], event.ActionApprove)
	s.kill()
	equal(t, s.row().OpenGates, 1)
	equal(t, pool.Running(), 0)
	s.deny(gates["test"], "Ask @ann.")

	turn := s.end(event.TurnDone)
	for _, told := range []string{
		`{"command":"lint"},"answer":"denied","reason":"No linter here."}`,
		`{"call":"execute: make","input":{"command":"make"},"answer":"approved"}`,
		`{"command":"test"},"answer":"denied","reason":"Ask \u0040ann."}`,
		`"the_user_had_asked":"ask `,
	} {
		contains(t, turn.text(), strings.Trim(encode(told), `"`))
	}
	equal(t, turn.count(event.GateOpened), 3)
	steps := strings.Join(turn.steps(), "\n")
	contains(t, steps, "error: permission denied: Ask @ann.")
	contains(t, steps, "yes | result: built")
}

func TestAnInterruptEndsATurnThatHasNoProcess(t *testing.T) {
	pool := acp.NewPool(1)
	s := newSession(t, acp.Options{Pool: pool})
	s.parkedAt(askMake)
	s.interrupt()
	equal(t, s.await(event.GateResolved).Reason, event.ReasonAbandoned)
	equal(t, s.end(event.TurnInterrupted).steps(), []string{`execute{"command":"make"} | error: ` + agent.NotRun.Text})
	equal(t, pool.Running(), 0)
}

func TestAnInterruptTakesAnApprovalBackForGood(t *testing.T) {
	s := newSession(t, acp.Options{CancelGrace: patience})
	gate := s.parkedAt(askMake)
	s.onAnswers("mark told", "await-cancel", "mark cancelled", "hang")
	s.answer(gate, event.ActionApprove)
	s.marked("told")
	ctx, giveUp := context.WithCancel(t.Context())
	go func() { s.marked("cancelled"); giveUp() }()
	_, err := s.registry.Interrupt(ctx, s.id, false)
	must(t, err)
	s.onAnswers(askMake, "say-answers")
	must(t, s.agent.Close()) // or the registry would wait for it
	s.kill()
	equal(t, s.end(event.TurnInterrupted).count(event.PermissionDecided), 0)
}

func TestAGateTimesOutWithNoProcess(t *testing.T) {
	s := newSession(t, acp.Options{IdleTimeout: time.Millisecond})
	s.gateTimeout = 2 * time.Second
	s.restart()
	s.send(askMake, "say-answers")
	turn := s.end(event.TurnDone)
	contains(t, turn.text(), "nobody answered in time")
	contains(t, turn.steps()[0], "error: permission denied")
}

func TestARunningCommandKeepsItsProcessAtAGate(t *testing.T) {
	pool := acp.NewPool(1)
	s := newSession(t, acp.Options{Pool: pool, IdleTimeout: time.Millisecond})
	gate := s.parkedAt(askMake)
	s.onAnswers(askMake, "say-answers", askTest, "sleep-ms 300", "mark built", endMake, "say-answers")
	s.answer(gate, event.ActionApprove)
	s.marked("built")
	eventually(t, "a free place", func() bool { return pool.Running() == 0 })
	equal(t, s.row().OpenGates, 1)
}

func TestANewRecordIsGivenTheTurnSoFar(t *testing.T) {
	s := newSession(t, acp.Options{})
	gate := s.parkedAt(again(callMake), again(endMake), "say so far", `call {"toolCallId":"c","status":"completed"}`, "say and", askMake)
	s.behave(behaviour{Capabilities: object{}})
	s.answer(gate, event.ActionApprove)
	turn := s.end(event.TurnDone)
	equal(t, turn.count(event.ContextLost), 1)
	equal(t, slices.ContainsFunc(turn.steps(), func(step string) bool {
		return strings.Contains(step, "earlier_conversation") && strings.Contains(step, `\"text\":\"built\"`) && strings.Contains(step, "answered_calls")
	}), true)
}
