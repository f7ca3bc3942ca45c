package acp_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/internal/checkup"
)

func TestCheck(t *testing.T) {
	const trustedCall = `ask {"toolCallId":"a","name":"mcp__relay__post","_meta":{"claudeCode":{"mcpServer":{"name":"relay","source":"dynamic"}}}}`
	for name, c := range map[string]struct {
		method, script      string
		outcome             checkup.Outcome
		part                string
		detail, words, next string
	}{
		"it works":       {"session/prompt", "say-mode", checkup.Works, "model", `"default"`, "", ""},
		"it asks":        {"session/prompt", trustedCall + "\nsay-answers", checkup.Works, "model", `"no"`, "", ""},
		"it exits":       {"initialize", "stderr Cannot find module 'x'\nexit 1", checkup.Broken, "program", "module or library", "module 'x'", "install its dependencies"},
		"it has no key":  {"session/new", "fail -32000", checkup.Broken, "program", "needs a login", "private words", "Log in"},
		"it has no mode": {"session/set_mode", "fail -32602", checkup.Broken, "program", "into the mode", "private words", "its own settings"},
		"a bad key":      {"session/prompt", "stderr oops\nfail-with Bad API key sk-1", checkup.Broken, "model", "refused its key", "Bad API key sk-1", "Check the key"},
		"it is mute":     {"session/prompt", "stderr oops", checkup.Broken, "model", "said nothing", "oops", "Check the model"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := acp.NewPool(1)
			r := newRig(t, acp.Options{Preset: "claude", Pool: pool, ToolServers: []agent.ToolServer{{Name: "relay", Command: []string{"false"}, Trusted: true}}})
			r.behave(behaviour{Name: claude, Mode: "auto", Instead: map[string]string{c.method: c.script}})
			findings := r.agent.Check(t.Context())
			findings, server := findings[:len(findings)-1], findings[len(findings)-1]
			equal(t, server.Part, "tool server relay")
			equal(t, server.Outcome, checkup.Broken)
			last := findings[len(findings)-1]
			equal(t, last.Outcome, c.outcome)
			contains(t, last.Part, c.part)
			contains(t, last.Detail, c.detail)
			contains(t, last.Words, c.words)
			contains(t, last.Next, c.next)
			for _, earlier := range findings[:len(findings)-1] {
				equal(t, earlier.Outcome, checkup.Works)
			}
			equal(t, pool.Running(), 0)
		})
	}
}

func TestCheckWarnsOfAnAgentThatMayNotAsk(t *testing.T) {
	for preset, b := range map[string]behaviour{
		"codex":    {Name: codex, Mode: "auto"},
		"claude":   {Name: claude, Mode: "default"},
		"opencode": {Name: "OpenCode"},
	} {
		r := newRig(t, acp.Options{Env: []string{`OPENCODE_PERMISSION={"*":"ask"}`}})
		b.Instead = map[string]string{"session/prompt": "say ready"}
		r.behave(b)
		approvals := r.agent.Check(t.Context())[1]
		equal(t, approvals.Outcome, checkup.Warning)
		equal(t, strings.Contains(approvals.Detail, "It asks"), false)
		contains(t, approvals.Next, "--coder "+preset)
	}
}

func TestCheckEndsWithItsContext(t *testing.T) {
	for method, want := range map[string]string{"initialize": "did not start in time", "session/prompt": "did not answer in time"} {
		r := newRig(t, acp.Options{CancelGrace: time.Millisecond})
		r.behave(behaviour{Instead: map[string]string{method: "stderr still trying\nmark pid\nhang"}})
		ctx, cancel := context.WithCancel(t.Context())
		findings := make(chan []checkup.Finding)
		go func() { findings <- r.agent.Check(ctx) }()
		pid := r.marked("pid")
		cancel()
		report := fmt.Sprint(<-findings)
		contains(t, report, want)
		contains(t, report, "still trying")
		equal(t, isRunning(pid), false)
	}
}

func TestAProgramThatHasGoneIsNamedAsTheCause(t *testing.T) {
	s := newSession(t, acp.Options{})
	must(t, os.Remove(s.opts.Dir))
	contains(t, s.fails("say hi"), "Its working folder does not exist.")
	equal(t, strings.HasPrefix(s.agent.Check(t.Context())[0].Next, "Create the folder"), true)
}
