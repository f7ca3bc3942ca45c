package acp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func (s *session) useRules(list ...registry.Rule) {
	var err error
	s.rules, err = registry.NewRules(list...)
	must(s.t, err)
	s.restart()
}

// outcome is "gate" if the script's last request gets one, and otherwise its answer.
func (s *session) outcome(script ...string) string {
	s.send(append(script, "say-answers")...)
	e := s.await(event.GateOpened, event.TurnDone)
	if e.Type == event.GateOpened {
		s.answer(e.Gate.ID, event.ActionDeny)
		s.end(event.TurnDone)
		return "gate"
	}
	turn := ended(s.seen)
	s.seen = nil
	return turn.text()
}

func askToRun(line string) string {
	return fmt.Sprintf(`ask {"toolCallId":"a","name":"Bash","kind":"execute","title":%q,"rawInput":{"command":%[1]q}}`, line)
}

func TestAGuardHoldsForWhatIsNotReported(t *testing.T) {
	const (
		oneOfSeveral = `ask {"toolCallId":"a","kind":"execute","requestMeta":{"is_mcp_tool_approval":true},"rawInput":{"serverName":"db","description":"Run drop?"}}`
		byGemini     = `ask {"toolCallId":"a","kind":"other","title":"x","_meta":{"gemini-cli":{"mcp":{"server_name":"db","tool_name":"drop"}}}}`
		byOpencode   = `call {"toolCallId":"a","kind":"other","title":"db_drop","status":"%s"}` + "\n" + `ask {"toolCallId":"a","kind":"other","title":"db_drop"}`
	)
	for _, c := range []struct {
		program, script string
		rule            registry.Rule
		want            string
	}{
		{codex, oneOfSeveral, registry.Rule{Tool: "DB__drop"}, "gate"},
		{codex, oneOfSeveral, registry.Rule{Tool: "*drop", Path: "a"}, "gate"},
		{codex, oneOfSeveral, registry.Rule{Tool: "db2__drop"}, "yes"},
		{"gemini-cli", byGemini, registry.Rule{Tool: "db__*", Path: "a"}, "gate"},
		{"gemini-cli", byGemini, registry.Rule{Command: "git push *"}, "yes"},
		{"OpenCode", fmt.Sprintf(byOpencode, "pending"), registry.Rule{Path: "**/.env"}, "gate"},
		{"OpenCode", fmt.Sprintf(byOpencode, "in_progress"), registry.Rule{Path: "**/.env"}, "yes"},
	} {
		t.Run(c.program+" "+c.rule.String(), func(t *testing.T) {
			s := newSession(t, acp.Options{ToolServers: []agent.ToolServer{{Name: "db", URL: "http://127.0.0.1:1", Trusted: true}}})
			c.rule.Policy = "deny"
			s.useRules(c.rule)
			s.behave(behaviour{Name: c.program})
			equal(t, s.outcome(c.script), c.want)
		})
	}
}

func TestARuleDoesNotAllowAlways(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.useRules(registry.Rule{Command: "make", Policy: "allow"})
	equal(t, s.outcome(askMake), "yes")
	equal(t, s.outcome(strings.Replace(askMake, "{", `{"onlyAlways":true,`, 1)), "gate")
}

func TestARelativeProgramIsNotAllowedOnceTheShellHasMoved(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.useRules(registry.Rule{Command: "./check", Policy: "allow"}, registry.Rule{Command: "cd *", Policy: "allow"})
	s.behave(behaviour{Name: claude})
	for _, step := range [][2]string{{"cd sub; make", "gate"}, {"cd .", "yes"}, {"./check", "yes"}, {"cd sub", "yes"}, {"./check", "gate"}} {
		equal(t, step[0]+": "+s.outcome(askToRun(step[0])), step[0]+": "+step[1])
	}
}

// Claude Code's shell keeps its folder from one call to the next, and a new process has a new shell.
func TestAnApprovalDoesNotPassInAnotherFolderOfTheShell(t *testing.T) {
	const moved = `call {"toolCallId":"cd","name":"Bash","kind":"execute","status":"completed","rawInput":{"command":"cd build"}}` + "\n"
	for name, before := range map[string][2]string{"the first moved": {moved, ""}, "the second moved": {"", moved}} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, acp.Options{})
			s.behave(behaviour{Name: claude})
			gate := s.parkedAt(before[0] + askToRun("make clean"))
			s.behave(behaviour{Name: claude, OnAnswers: before[1] + askToRun("make clean") + "\nsay-answers"})
			s.answer(gate, event.ActionApprove)
			s.gate()
		})
	}
}

func TestAGateShowsTheFolderOfOpencodesCommand(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.behave(behaviour{Name: "OpenCode"})
	s.send(`call {"toolCallId":"a","kind":"execute","title":"bash","status":"in_progress","rawInput":{"command":"make","workdir":"/elsewhere"}}`, askMake, "say-answers")
	contains(t, s.await(event.GateOpened).Gate.Prompt.Body, "/elsewhere")
}

func TestAnApprovalDoesNotPassForAnotherWorkdir(t *testing.T) {
	const call = `call {"toolCallId":"a","kind":"execute","title":"bash","status":"in_progress","rawInput":%s}` + "\n" + askMake
	for name, arguments := range map[string]string{"not yet reported": `{"cwd":"/w"}`, "beside a cwd": `{"command":"make","cwd":"/w","workdir":"/ONE"}`} {
		t.Run(name, func(t *testing.T) {
			s, script := newSession(t, acp.Options{}), fmt.Sprintf(call, arguments)
			s.behave(behaviour{Name: "OpenCode"})
			gate := s.parkedAt(script)
			s.behave(behaviour{Name: "OpenCode", OnAnswers: strings.Replace(script, "ONE", "TWO", 1) + "\nsay-answers"})
			s.answer(gate, event.ActionApprove)
			s.gate()
		})
	}
}
