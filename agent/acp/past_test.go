package acp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func (s *session) rewind(to ended, script ...string) {
	s.t.Helper()
	eventually(s.t, "the rewind", func() bool {
		again := registry.Rewind{TurnID: to.last().TurnID, Blocks: []event.Block{event.Text(strings.Join(script, "\n"))}}
		_, err := s.registry.Rewind(s.t.Context(), s.id, again, registry.Origin{})
		return err == nil
	})
}

// past is what a turn that said its prompt was told of the earlier ones.
func (e ended) past(t *testing.T) string {
	t.Helper()
	var said struct{ Prompt []struct{ Text string } }
	must(t, json.Unmarshal([]byte(e.text()), &said))
	if first := said.Prompt[0].Text; strings.HasPrefix(first, "<earlier_conversation>") {
		return first
	}
	return ""
}

func TestARewindGivesAFreshContext(t *testing.T) {
	s := newSession(t, acp.Options{})
	first := s.run("think hidden", "say kept @/etc/hosts", callMake, endMake)
	s.rewind(s.run("say regretted", "mark pid"), "say-prompt")
	turn := s.end(event.TurnDone)
	past := turn.past(t)
	contains(t, past, `{"from":"assistant","text":"kept \u0040/etc/hosts"}
{"from":"assistant","calls_tool":"execute","text":"{\"command\":\"make\"}"}
{"from":"tool","text":"built"}
</earlier_conversation>`)
	equal(t, strings.Contains(past, "regretted"), false)
	contains(t, past, "if its paths are in another, leave that alone") // A fork's are in its source's worktree.
	equal(t, turn.count(event.ContextLost)+turn.count(event.ContextTrimmed), 0)
	equal(t, isRunning(s.marked("pid")), false)

	_, record, _ := strings.Cut(s.run("say-opened").text(), " ")
	equal(t, record == fmt.Sprint("session-", s.marked("pid")), false)
	s.restart()
	equal(t, s.run("say-prompt").past(t), "")
	equal(t, s.run("say-opened").text(), "session/resume "+record)

	s.restart()
	s.rewind(first, "say-prompt")
	equal(t, s.end(event.TurnDone).past(t), "")
	contains(t, s.run("say-opened").text(), "session/new")
}

func TestAForkAndALostRecordGetTheConversation(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.behave(behaviour{Capabilities: object{}})
	kept := s.run("say kept")
	s.run("say later")
	receipt, err := s.registry.Fork(t.Context(), s.id, registry.Fork{TurnID: kept.last().TurnID}, registry.Origin{})
	must(t, err)
	fork := &session{rig: s.rig, id: receipt.SessionID, next: 1}
	fork.end(event.TurnDone)
	fork.fails("fail -32603") // It may not have heard.
	past := fork.run("say-prompt").past(t)
	contains(t, past, `"text":"kept"`)
	equal(t, strings.Contains(past, "later"), false)

	s.restart()
	turn := s.run("say-prompt")
	contains(t, turn.past(t), `"text":"later"`)
	equal(t, turn.count(event.ContextLost), 1)
}

func TestALongPastIsCut(t *testing.T) {
	s := newSession(t, acp.Options{})
	for i := range 4 {
		s.run(fmt.Sprint("say turn", i, strings.Repeat("长", 20_000)))
	}
	s.rewind(s.run("say regretted"), "say-prompt")
	turn := s.end(event.TurnDone)
	past := turn.past(t)
	contains(t, past, "Its start is left out.")
	contains(t, past, "turn3")
	equal(t, strings.Contains(past, "turn0") || len(past) > 129<<10, false)
	equal(t, turn.count(event.ContextTrimmed), 1)
}
