package acp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
)

// leave has the program answer at once, and run a script once the turn has ended.
func (s *session) leave(script ...string) {
	s.t.Helper()
	s.run(append([]string{"say early", "reply", "await later"}, script...)...)
	s.write("later", "")
}

func TestTextJustAfterTheEndIsKeptOutOfTheNextAnswer(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.send("say one", "reply", "sleep-ms 50", "say ,two")
	s.send("say next")
	// On a busy machine the chunk can miss its turn, and then has one of its own.
	var answers []string
	for !strings.Contains(strings.Join(answers, ""), "next") || !strings.Contains(strings.Join(answers, ""), "two") {
		answers = append(answers, s.end(event.TurnDone).text())
	}
	contains(t, "|"+strings.Join(answers, "|")+"|", "|next|")
	contains(t, strings.Join(answers, ""), "one,two")
}

func TestLateWorkHasATurnOfItsOwn(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.leave("think hm", "say Later.", callMake, askMake, "say-answers", endMake, "burst 3")
	gate, request := s.gate()
	equal(t, request.ToolName, "execute")
	s.send("say next")
	s.answer(gate, event.ActionApprove)
	equal(t, s.end(event.TurnDone).steps(), []string{`thinking: hm | Later. | execute{"command":"make"} | yes | result: built`, "0 1 2 "})
	equal(t, s.end(event.TurnDone).text(), "next")
}

func TestALateRequestAloneOpensAGate(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.leave(askMake, "say-answers")
	gate, _ := s.gate()
	s.answer(gate, event.ActionDeny)
	equal(t, s.end(event.TurnDone).steps(), []string{`execute{"command":"make"} | error: permission denied`, "no"})
}

func TestACallThatOutlastsItsTurnIsRecordedWhenItEnds(t *testing.T) {
	const ended = `execute{"command":"make"} | result: built`
	t.Run("between turns", func(t *testing.T) {
		s := newSession(t, acp.Options{})
		contains(t, s.run(callMake, "reply", "await later", endMake).steps()[0], "outcome is unknown")
		s.write("later", "")
		equal(t, s.end(event.TurnDone).steps(), []string{ended})
	})
	t.Run("during the next", func(t *testing.T) {
		s := newSession(t, acp.Options{})
		s.run(callMake)
		equal(t, s.run(endMake, "say next").steps(), []string{"next"})
		equal(t, s.end(event.TurnDone).steps(), []string{ended})
	})
}

func TestInputWaitsWhileClaudeWorksUnprompted(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.leave("state running", "sleep-ms 1500", "say late", "state idle")
	s.await(event.TurnStarted)
	s.send("say next")
	equal(t, s.end(event.TurnDone).text(), "late")
	equal(t, s.end(event.TurnDone).text(), "next")
}

func TestLateWorkKeepsItsProcessAndAnInterruptStopsIt(t *testing.T) {
	s := newSession(t, acp.Options{Pool: acp.NewPool(1)})
	s.leave("mark pid", askMake, "hang")
	s.gate()
	other := s.newSession()
	other.send("say mine")
	time.Sleep(200 * time.Millisecond) // for an eviction that must not come
	equal(t, isRunning(s.marked("pid")), true)

	s.interrupt()
	s.end(event.TurnInterrupted)
	equal(t, isRunning(s.marked("pid")), false)
	equal(t, other.end(event.TurnDone).text(), "mine")
	contains(t, s.run("say-opened").text(), "session/resume")
}

func TestLastWordsBeforeAnExitAreKept(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.leave("say goodbye", "exit 0")
	s.await(event.TurnDone, event.TurnFailed)
	equal(t, ended(s.seen).text(), "goodbye")
}

// An embedder's wrapper hides the registry's turn, and so has no follow-ups.
func TestWithNoFollowUpALateRequestIsCancelled(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.wrap = func(turn agent.Turn) agent.Turn { return struct{ agent.Turn }{turn} }
	s.restart()
	s.leave(askMake, "say-answers", "mark pid")
	s.marked("pid") // only once the request has its answer
}

func TestOtherLateUpdatesOpenNoTurn(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.leave(`update {"toolCallId":"unseen","status":"completed"}`, "switch auto", "state idle", "mark pid")
	s.marked("pid")
	equal(t, s.run("say next").text(), "next")
}
