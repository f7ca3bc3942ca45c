package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func TestPolicies(t *testing.T) {
	tools := newTools(t, false)
	opts := tools.options()
	opts.Policies = map[string]map[string]Policy{"t": {"repeat": Allow, "block": Deny, "odd.name": Allow, "typo": Deny}}
	r := newRig(t, fakemodel.Obey, opts)

	r.submit(echo("yes") + echo("no") + `/call repeat {"text":"ab","n":2}` + "\n/call t__block {}\n/call " + plainName("t__odd.name") + " {}\n/call ba!d {}")
	gate := r.await(event.GateOpened)
	equal(t, "runs before approval", tools.ran(), "")
	r.answer(gate, event.ActionApprove)
	r.answer(r.await(event.GateOpened), event.ActionDeny)
	const noTool = "Error: There is no such tool."
	equal(t, "answer", r.done(), "tool said: yes | Error: The tool was not run: permission was denied. | abab | "+noTool+" | odd | "+noTool)
	equal(t, "runs", tools.ran(), "echo(yes) repeat(ab) odd.name()")
	equal(t, "offered", strings.Join(r.sent().Tools, " "), "ask_user t__echo "+plainName("t__odd.name")+" t__repeat")
	contains(t, "log", r.log.String(), `"tool":"typo"`)
}

func TestBadArgumentsAreNeitherGatedNorRun(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	const notJSON = "Error: The tool was not run: its arguments were not a JSON object."
	equal(t, "answer", r.say(`/call echo {"text":`+"\n/call echo [1]"), "tool said: "+notJSON+" | "+notJSON)
	contains(t, "history", r.transcript(), "assistant: t__echo{}t__echo{}\n")
	contains(t, "answer", r.say(echo(strings.Repeat("x", agent.MaxInputBytes))), "arguments are too large")
	equal(t, "runs", tools.ran(), "")
}

func TestTooManyCallsFailOneTurn(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{})
	equal(t, "kind", r.fail(strings.Repeat("/call x {}\n", agent.MaxOpenCalls+1)).Kind, "tool_limit")
	equal(t, "answer", r.say("next"), "echo: next")
}

func TestAskUser(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{})
	r.submit(`/call ask_user {"question":"Which?","choices":["red","blue"]}`)
	gate := r.await(event.GateOpened).Gate
	equal(t, "kind", gate.Kind, event.AskUserGate)
	equal(t, "question", gate.Prompt.Body, "Which?")
	equal(t, "choices", len(gate.Prompt.Schema.Fields[0].Options), 2)
	r.restart()
	blue := event.GateResponse{Action: event.ActionAnswer, Values: map[string]any{"answer": "blue"}}
	r.must(r.registry.Answer(r.Context(), r.session, gate.ID, blue, registry.Origin{}))
	equal(t, "answer", r.done(), "tool said: blue")

	contains(t, "answer without a question", r.say(`/call ask_user {"choices":[1]}`), "needs a question")

	r.gateTimeout = time.Millisecond
	r.restart()
	r.submit(`/call ask_user {"question":"Anyone?"}`)
	r.await(event.GateOpened)
	contains(t, "answer", r.done(), "nobody answered")

	r.opts.NoAskUser = true
	r.restart()
	r.say("hi")
	equal(t, "tools", len(r.sent().Tools), 0)
}

func TestParkedTurnGoesOn(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.submit("/think why not\n" + echo("a") + "/call echo {broken\n" + echo("b") + echo("c"))
	r.answer(r.await(event.GateOpened), event.ActionApprove)
	second := r.await(event.GateOpened)
	r.restart()
	r.restart()
	r.answer(second, event.ActionApprove)
	r.answer(r.await(event.GateOpened), event.ActionDeny)
	r.done()
	equal(t, "runs", tools.ran(), "echo(a) echo(b)")
	equal(t, "requests", len(r.model.Requests()), 2)
	equal(t, "reasoning sent back", r.sent().Messages[1].Reasoning, "why not")
}

func TestParkedGateOutlivesAChangeOfPolicy(t *testing.T) {
	for policy, action := range map[Policy]string{Allow: event.ActionDeny, Deny: event.ActionApprove} {
		t.Run(string(policy), func(t *testing.T) {
			tools := newTools(t, false)
			r := newRig(t, fakemodel.Obey, tools.options())
			r.submit(echo("a"))
			gate := r.await(event.GateOpened)
			r.opts.Policies = map[string]map[string]Policy{"t": {"*": policy}}
			r.restart()
			r.answer(gate, action)
			contains(t, "answer", r.done(), "tool said: Error:")
			equal(t, "runs", tools.ran(), "")
		})
	}
}

func TestEveryCallAfterARestartHasItsOwnGate(t *testing.T) {
	for name, c := range map[string]struct{ first, action string }{
		"a denial":    {echo("a"), event.ActionDeny},
		"an approval": {"/call odd* {}\n", event.ActionApprove},
		"an answer":   {`/call ask_user {"question":"Sure?"}` + "\n", event.ActionAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			tools := newTools(t, false)
			r := newRig(t, fakemodel.Obey, tools.options())
			r.submit(c.first + echo("b"))
			gate := r.await(event.GateOpened)
			r.restart()
			response := event.GateResponse{Action: c.action, Values: map[string]any{"answer": "yes"}}
			r.must(r.registry.Answer(t.Context(), r.session, gate.Gate.ID, response, registry.Origin{}))
			r.answer(r.await(event.GateOpened), event.ActionDeny)
			r.done()
			omits(t, "runs", tools.ran(), "echo")
		})
	}
}

// cutOff parks a step in which one call is finished, one is running and one is gated.
type cutOff struct{ *Agent }

func (cutOff) Run(ctx context.Context, turn agent.Turn) (err error) {
	for _, id := range []string{"finished", "running", "gated"} {
		err = errors.Join(err, turn.Call(agent.ToolCall{ID: id, Name: "t__echo", Input: json.RawMessage(`{"text":"` + id + `"}`)}))
	}
	turn.Finish("finished", agent.Result{Text: "earlier"})
	if err = errors.Join(err, turn.Start("running")); err == nil {
		_, err = turn.Permit(ctx, "gated")
	}
	return err
}

func TestCutOffCallIsNeverRunAgain(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.restartAs(cutOff{})
	r.submit("go")
	gate := r.await(event.GateOpened)
	r.restart()
	r.answer(gate, event.ActionApprove)
	equal(t, "answer", r.done(), "tool said: earlier | Error: "+agent.OutcomeUnknown.Text+" | gated")
	equal(t, "runs", tools.ran(), "echo(gated)")
}

func TestInterruptLeavesEveryCallAResult(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.submit(echo("a"))
	r.await(event.GateOpened)
	r.interrupt()

	r.submit("/call block {}\n" + echo("b"))
	r.answer(r.await(event.GateOpened), event.ActionApprove)
	r.eventually("the tool", func() bool { return tools.ran() != "" })
	r.interrupt()
	tools.unblock()

	r.say("next")
	notRun, unknown := "tool: Error: "+agent.NotRun.Text+"\n", "tool: Error: "+agent.OutcomeUnknown.Text+"\n"
	contains(t, "history", r.transcript(), notRun+"assistant: "+noAnswerNote+"\nuser: /call block")
	contains(t, "history", r.transcript(), unknown+notRun+"assistant: "+noAnswerNote+"\nuser: next")
	equal(t, "runs", tools.ran(), "block()")
}

func TestToolTimeout(t *testing.T) {
	tools := newTools(t, true)
	opts := tools.options()
	opts.ToolTimeout = 50 * time.Millisecond
	r := newRig(t, fakemodel.Obey, opts)
	defer tools.unblock()
	equal(t, "answer", r.say("/call block {}"), "tool said: Error: The tool gave no result within 50ms. Its outcome is unknown.")
}

func TestResults(t *testing.T) {
	opts := newTools(t, true).options()
	opts.MaxResultBytes = 7
	r := newRig(t, fakemodel.Obey, opts)
	equal(t, "cut", r.say(`/call repeat {"text":"é","n":100}`), "tool said: ééé\n[cut: the whole result has 200 bytes]")
	equal(t, "error", r.say(echo("broken")), "tool said: Error: broken")
	equal(t, "protocol error", r.say(echo("refused")), "tool said: Error: busy")
}

func TestCallIsNotRepeatedAfterALostConnection(t *testing.T) {
	tools := newTools(t, true)
	r := newRig(t, fakemodel.Obey, tools.options())
	equal(t, "answer", r.say(echo("hang up")+echo("b")), "tool said: Error: "+agent.OutcomeUnknown.Text+" | b")
	equal(t, "attempts", tools.hangUps.Load(), 1)
}

func TestHTTPServerRestartsWhileAGateWaits(t *testing.T) {
	tools := newTools(t, false)
	r := newRig(t, fakemodel.Obey, tools.options())
	r.submit(echo("a"))
	gate := r.await(event.GateOpened)
	tools.restart()
	r.answer(gate, event.ActionApprove)
	equal(t, "answer", r.done(), "tool said: a")
}

func TestUnreachableToolServerFailsTheTurn(t *testing.T) {
	opts := newTools(t, true).options()
	opts.ToolServers[0].Headers = nil
	r := newRig(t, fakemodel.Obey, opts)
	contains(t, "failure", r.fail("hi").Message, `The tool server "t" could not be started or reached. It wants credentials`)
}

func TestAToolServersURLStaysOutOfTheLog(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	r := newRig(t, fakemodel.Obey, Options{ToolServers: []agent.ToolServer{{Name: "t", URL: gone.URL + "/mcp?key=" + testKey}}})
	contains(t, "failure", r.fail("hi").Message, "could not be started or reached") // The rig looks for the key.
}

func TestAToolServerThatExitsAtOnce(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{ToolServers: []agent.ToolServer{{Name: "t", Command: []string{"sh", "-c", "exit 3"}}}})
	contains(t, "failure", r.fail("hi").Message, "It exited with code 3.")
	r.restart()
	contains(t, "log", r.log.String(), "exit code 3")
}

func TestAToolServersWordsBecomeACause(t *testing.T) {
	script := `echo "Error: Cannot find module '` + testKey + `'" >&2; exit 1` // The rig looks for the key.
	r := newRig(t, fakemodel.Obey, Options{ToolServers: []agent.ToolServer{{Name: "t", Command: []string{"sh", "-c", script}}}})
	contains(t, "failure", r.fail("hi").Message, "module or library that it needs was not found")
}

func TestCheckToolServers(t *testing.T) {
	opts := newTools(t, false).options()
	opts.URL, opts.Model = "http://127.0.0.1:1", "m"
	opts.ToolServers = append(opts.ToolServers, stdioServer(t), agent.ToolServer{Name: "bad", Command: []string{"sh", "-c", "echo Usage: bad DIR >&2"}})
	opts.Policies = map[string]map[string]Policy{"t": {"*": Ask, "echo": Allow, "typo": Deny}}
	a, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	var got string
	for _, f := range a.checkToolServers(t.Context()) {
		got += fmt.Sprintf("%s, %d: %s [%s]\n", f.Part, f.Outcome, f.Detail, f.Words)
	}
	equal(t, "findings", got, `tool server t, 1: It works, but has no tool named typo, which a policy names. []
tool server p, 0: It offers die, getenv, pid, whoami. []
tool server bad, 2: It exited with a usage message. [Usage: bad DIR]
`)
}

func TestStdioServerIsStartedAgain(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{ToolServers: []agent.ToolServer{stdioServer(t)}})
	pid := func() int {
		pid, err := strconv.Atoi(strings.TrimPrefix(r.say("/call pid {}"), "tool said: "))
		r.must(err)
		return pid
	}
	first := pid()
	equal(t, "the process of the next turn", pid(), first)

	contains(t, "answer", r.say("/call die {}"), agent.OutcomeUnknown.Text)
	second := pid()
	equal(t, "same process after its death", second == first, false)

	r.restart()
	equal(t, "signal to a closed agent's server", syscall.Kill(second, 0), error(syscall.ESRCH))
}

func TestHungStdioServerIsReplaced(t *testing.T) {
	opts := Options{ToolServers: []agent.ToolServer{stdioServer(t)}, ContextTokens: 1_000_000}
	r := newRig(t, fakemodel.Obey, opts)
	first := r.say("/call pid {}")
	pid, err := strconv.Atoi(strings.TrimPrefix(first, "tool said: "))
	r.must(err)
	r.must(syscall.Kill(pid, syscall.SIGSTOP))
	r.agent.opts.ToolTimeout, r.agent.probeTimeout = 200*time.Millisecond, 50*time.Millisecond

	moreThanAPipeHolds := strings.Repeat("x", 200<<10)
	contains(t, "answer", r.say(`/call pid {"text":"`+moreThanAPipeHolds+`"}`), "no result within")
	r.agent.opts.ToolTimeout = time.Minute
	second := r.say("/call pid {}")
	equal(t, "answer of a new process", second != first && !strings.Contains(second, "Error"), true)
}

func TestStdioServerSeesNoSecrets(t *testing.T) {
	t.Setenv("SOME_API_KEY", testKey)
	t.Setenv("INHERITED", "yes")
	server := stdioServer(t)
	server.Env = []string{"OWN=own"}
	r := newSerialRig(t, fakemodel.Obey, Options{ToolServers: []agent.ToolServer{server}, Env: []string{"SHARED=shared"}})
	var input string
	for _, name := range []string{"SOME_API_KEY", "INHERITED", "SHARED", "OWN"} {
		input += `/call getenv {"text":"` + name + `"}` + "\n"
	}
	equal(t, "answer", r.say(input), "tool said: <> | <yes> | <shared> | <own>")
}

func TestLentServers(t *testing.T) {
	tools := newTools(t, true)
	var borrower atomic.Value
	var out atomic.Int32
	r := newRig(t, fakemodel.Obey, Options{Lender: func(session uuid.UUID) ([]agent.ToolServer, func()) {
		borrower.Store(session)
		out.Add(1)
		return []agent.ToolServer{tools.ToolServer}, func() { out.Add(-1) }
	}})
	equal(t, "answer", r.say(echo("lent")), "tool said: lent")
	equal(t, "borrower", borrower.Load(), any(r.session))
	equal(t, "loans left", out.Load(), 0)
}

func TestRulesComeBeforePolicies(t *testing.T) {
	tools := newTools(t, false)
	opts := tools.options()
	opts.Policies = map[string]map[string]Policy{"t": {"repeat": Allow, "block": Allow}}
	r := newRig(t, fakemodel.Obey, opts)
	var err error
	r.rules, err = registry.NewRules(
		registry.Rule{Tool: "t__echo", Policy: "allow"}, registry.Rule{Tool: "t__rep*", Policy: "deny"}, registry.Rule{Tool: "t__block", Policy: "ask"})
	r.must(err)
	r.restart()

	r.submit(echo("yes") + `/call repeat {"text":"ab","n":2}` + "\n/call t__block {}")
	gate := r.await(event.GateOpened)
	equal(t, "the gate's tool", gate.ToolName, "t__block")
	r.answer(gate, event.ActionDeny)
	contains(t, "answer", r.done(), `yes | Error: The tool was not run: permission was denied. The reason given was: A rule of this server forbids it (tool "t__rep*")`)
	equal(t, "runs", tools.ran(), "echo(yes)")
}
