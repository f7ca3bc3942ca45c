package acp_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
)

func TestAFailedStartIsExplainedAndTriedAgain(t *testing.T) {
	for want, b := range map[string]behaviour{
		"did not start. It exited with code 3.": {Instead: map[string]string{"initialize": "exit 3"}},
		"needs a newer Node.js":                 {Instead: map[string]string{"initialize": "stderr ERR_UNKNOWN_BUILTIN_MODULE\nexit 1"}},
		"a usage message":                       {Instead: map[string]string{"session/new": "stderr unknown option --acp\nexit 2"}},
		"needs a login":                         {Instead: map[string]string{"session/new": "fail -32000"}},
		"session/new with error -32603":         {Instead: map[string]string{"session/new": "fail -32603"}},
		"does not speak version 1":              {Version: 2},
		"Install a release that does":           {Instead: map[string]string{"initialize": "fail -32022"}},
		"MCP servers over HTTP":                 {Capabilities: object{"loadSession": true}},
	} {
		t.Run(want, func(t *testing.T) {
			pool := acp.NewPool(1)
			s := newSession(t, acp.Options{Pool: pool, ToolServers: []agent.ToolServer{{Name: "web", URL: "http://127.0.0.1:1"}}})
			s.behave(b)
			contains(t, s.fails("say hi"), want)
			equal(t, pool.Running(), 0)
			s.behave(behaviour{})
			equal(t, s.run("say hi").count(event.ContextLost), 0)
		})
	}
}

func TestAHangAtStart(t *testing.T) {
	hang := behaviour{Instead: map[string]string{"initialize": "mark pid\nhang"}}
	t.Run("times out", func(t *testing.T) {
		s := newSession(t, acp.Options{StartTimeout: 50 * time.Millisecond})
		s.behave(hang)
		contains(t, s.fails("say hi"), "did not start in time. It ran, but never answered")
	})
	t.Run("can be interrupted", func(t *testing.T) {
		s := newSession(t, acp.Options{})
		s.behave(hang)
		s.send("say hi")
		pid := s.marked("pid")
		s.interrupt()
		equal(t, s.end(event.TurnInterrupted).last().Detail, "")
		equal(t, isRunning(pid), false)
	})
}

func TestATurnThatBreaksTheProcessKeepsItsTextAndContext(t *testing.T) {
	for script, want := range map[string]string{
		"exit 7":                           "exited with code 7 in the middle",
		"fail -32000":                      "needs a login",
		fmt.Sprint("print-bytes ", 10<<20): "over 10 MiB",
	} {
		t.Run(script, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.send("say-opened", script)
			turn := s.end(event.TurnFailed)
			contains(t, turn.last().Err.Message, want)
			equal(t, s.run("say-opened").text(), strings.Replace(turn.text(), "session/new", "session/resume", 1))
		})
	}
}

func TestAnErrorKeepsTheProcess(t *testing.T) {
	s := newSession(t, acp.Options{})
	contains(t, s.fails("fail -32603"), "Check its model, key and quota")
	contains(t, s.run("say-opened").text(), "session/new")
}

func TestAUsualCauseIsNamedInOurWords(t *testing.T) {
	s := newSession(t, acp.Options{})
	for words, want := range map[string]string{
		"Incorrect API key provided: sk-1":  "its model server refused its key",
		"Rate limit reached for API key 1":  "its model's rate limit or quota is used up",
		"The model `m` does not exist":      "its model server knows no such model",
		"context_length_exceeded":           "the conversation is too long for its model",
		"error sending request for url (u)": "it cannot reach its model server",
	} {
		contains(t, s.fails("fail-with "+words), "The agent answered session/prompt with error -32603. It seems that "+want+".")
	}
}

func TestInterrupt(t *testing.T) {
	t.Run("obeyed", func(t *testing.T) {
		s := newSession(t, acp.Options{CancelGrace: patience})
		s.send("say half", "mark pid", "await-cancel", "say ...")
		s.marked("pid")
		s.interrupt()
		equal(t, s.end(event.TurnInterrupted).text(), "half...")
		contains(t, s.run("say-opened").text(), "session/new")
	})
	t.Run("ignored", func(t *testing.T) {
		s := newSession(t, acp.Options{CancelGrace: 10 * time.Millisecond})
		s.send("ignore-sigterm", "mark pid", "hang")
		pid := s.marked("pid")
		s.interrupt()
		contains(t, s.end(event.TurnInterrupted).last().Detail, "ignored the interrupt")
		equal(t, isRunning(pid), false)
		contains(t, s.run("say-opened").text(), "session/resume")
	})
	t.Run("obeyed but for the command", func(t *testing.T) {
		needLinux(t)
		s := newSession(t, acp.Options{CancelGrace: patience})
		s.send(callMake, "start-tool tool", "await-cancel")
		tool := s.marked("tool")
		s.interrupt()
		contains(t, s.end(event.TurnInterrupted).steps()[0], agent.OutcomeUnknown.Text)
		equal(t, isRunning(tool), false)
	})
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can follow a command into its own process group")
	}
}

func TestContextAfterARestart(t *testing.T) {
	forgot := "fail -32002"
	for name, c := range map[string]struct {
		behaviour
		opened string
	}{
		"resume is preferred":        {behaviour{}, "session/resume"},
		"a long replay is dropped":   {behaviour{Capabilities: object{"loadSession": true}, Replay: 20_000}, "session/load"},
		"load stands in for resume":  {behaviour{Instead: map[string]string{"session/resume": "fail -32601"}}, "session/load"},
		"the program has forgotten":  {behaviour{Instead: map[string]string{"session/resume": forgot, "session/load": forgot}}, "session/new"},
		"the program cannot restore": {behaviour{Capabilities: object{}}, "session/new"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.behave(c.behaviour)
			_, before, _ := strings.Cut(s.run("say-opened").text(), " ")
			s.restart()
			turn := s.run("say-opened")
			opened, after, _ := strings.Cut(turn.text(), " ")
			lost := opened == "session/new"
			equal(t, opened, c.opened)
			equal(t, after != before, lost)
			equal(t, turn.count(event.ContextLost) == 1, lost)
		})
	}
}

func TestARecordThatKeepsCrashingTheProgramIsGivenUp(t *testing.T) {
	s := newSession(t, acp.Options{})
	crash := behaviour{Instead: map[string]string{"session/resume": "exit 1"}}
	s.fails("exit 1")
	s.behave(crash)
	s.fails("say once may be chance")
	s.behave(behaviour{})
	s.fails("say the count starts again", "exit 1")
	s.behave(crash)
	s.fails("say first")
	s.fails("say second")
	equal(t, s.run("say third").count(event.ContextLost), 1)
}

func TestAMissingLoginCostsNoContext(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.fails("exit 1")
	s.behave(behaviour{Instead: map[string]string{"session/resume": "fail -32000"}})
	for range 3 {
		contains(t, s.fails("say hi"), "needs a login")
	}
	s.behave(behaviour{})
	contains(t, s.run("say-opened").text(), "session/resume")
}

func TestAnIdleProcessStopsAndResumes(t *testing.T) {
	pool := acp.NewPool(1)
	s := newSession(t, acp.Options{Pool: pool, IdleTimeout: 10 * time.Millisecond})
	s.run("mark pid")
	eventually(t, "the idle stop", func() bool { return pool.Running() == 0 })
	equal(t, isRunning(s.marked("pid")), false)
	contains(t, s.run("say-opened").text(), "session/resume")
}

func TestAProcessThatDiesIdleFailsNoTurn(t *testing.T) {
	pool := acp.NewPool(1)
	s := newSession(t, acp.Options{Pool: pool})
	s.run("mark pid")
	must(t, syscall.Kill(s.marked("pid"), syscall.SIGKILL))
	eventually(t, "its place to come free", func() bool { return pool.Running() == 0 })
	contains(t, s.run("say-opened").text(), "session/resume")
}

func TestNoProcessOutlives(t *testing.T) {
	needLinux(t)
	for name, end := range map[string]func(*session){
		"its session": func(s *session) { must(s.t, s.registry.Delete(s.t.Context(), s.id)) },
		"the server":  func(s *session) { s.restart() },
		"the agent":   func(s *session) { must(s.t, s.agent.Close()) },
	} {
		for _, state := range []string{"say idle", "await-cancel"} {
			t.Run(name+"/"+state, func(t *testing.T) {
				s := newSession(t, acp.Options{})
				s.send("mark pid", "start-tool tool", state)
				pid, tool := s.marked("pid"), s.marked("tool")
				end(s)
				equal(t, isRunning(pid) || isRunning(tool), false)
			})
		}
	}
}

func TestThePoolIsSharedAndIdleProcessesMakeRoom(t *testing.T) {
	t.Parallel()
	opts := acp.Options{Pool: acp.NewPool(1)}
	busy, other := newRig(t, opts).newSession(), newRig(t, opts)
	impatient, patient := other.newSession(), other.newSession()
	busy.send("mark pid", "await go")
	pid := busy.marked("pid")

	impatient.send("say too soon")
	patient.send("say at last")
	impatient.interrupt()
	equal(t, impatient.end(event.TurnInterrupted).text(), "")
	equal(t, opts.Pool.Running(), 1)

	busy.write("go", "")
	busy.end(event.TurnDone)
	equal(t, patient.end(event.TurnDone).text(), "at last")
	equal(t, isRunning(pid), false)
	contains(t, busy.run("say-opened").text(), "session/resume")
}

func TestInputThatWaitsForAPlaceRunsAfterARestart(t *testing.T) {
	busy := newSession(t, acp.Options{Pool: acp.NewPool(1)})
	busy.send("mark pid", "await-cancel")
	busy.marked("pid")
	waiting := busy.newSession()
	waiting.send("say at last")

	busy.restart()
	equal(t, waiting.end(event.TurnDone).text(), "at last")
	busy.end(event.TurnInterrupted) // Its input had arrived, so it must not run twice.
}

func TestManySessionsShareFewPlaces(t *testing.T) {
	t.Parallel()
	const places, turns = 2, 3
	var running, excess atomic.Int32
	r := newRig(t, acp.Options{Pool: acp.NewPool(places), Lender: func(uuid.UUID) ([]agent.ToolServer, func()) {
		if running.Add(1) > places {
			excess.Add(1)
		}
		return nil, func() { running.Add(-1) }
	}})
	var sessions []*session
	for range 3 * places {
		s := r.newSession()
		sessions = append(sessions, s)
		for range turns {
			s.send("say hi")
		}
	}
	for _, s := range sessions {
		for range turns {
			equal(t, s.end(event.TurnDone).text(), "hi")
		}
	}
	equal(t, excess.Load(), 0)
}

func TestToolServersAreLentForEachRun(t *testing.T) {
	var lent, released atomic.Int32
	s := newSession(t, acp.Options{
		ToolServers: []agent.ToolServer{{Name: "files", Command: []string{"sh"}, Env: []string{"A=b=c"}}},
		Lender: func(uuid.UUID) ([]agent.ToolServer, func()) {
			headers := map[string]string{"Authorization": fmt.Sprint("Bearer ", lent.Add(1))}
			return []agent.ToolServer{{Name: "relay", URL: "http://127.0.0.1:1/mcp", Headers: headers}}, func() { released.Add(1) }
		},
	})
	for i, b := range []behaviour{{}, {}, {Instead: map[string]string{"session/resume": "fail -32601"}}} { // new, resume, load
		s.behave(b)
		params := s.run("say-opened-with").text()
		for _, want := range []string{fmt.Sprint("Bearer ", i+1), `"type":"http"`, `/sh"`, `"args":[]`, `"value":"b=c"`, s.opts.Dir} {
			contains(t, params, want)
		}
		equal(t, released.Load(), int32(i))
		s.restart()
		equal(t, released.Load(), int32(i+1))
	}
}
