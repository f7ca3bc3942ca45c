package acp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	claude = "@agentclientprotocol/claude-agent-acp"
	codex  = "@agentclientprotocol/codex-acp"
)

func TestAPresetKeepsItsProgramAsking(t *testing.T) {
	for name, b := range map[string]behaviour{
		"session modes":   {Name: claude, Mode: "auto"},
		"a config option": {Name: claude, Mode: "auto", ModeOption: true},
		"after a load":    {Name: "gemini-cli", Mode: "auto", Capabilities: object{"loadSession": true}},
	} {
		t.Run(name, func(t *testing.T) {
			preset := map[string]string{claude: "claude", "gemini-cli": "gemini"}[b.Name]
			s := newSession(t, acp.Options{Preset: preset, CancelGrace: patience})
			s.behave(b)
			equal(t, s.run("say-mode").text(), "default")
			equal(t, s.run("switch auto", "await-mode default", "say-mode").text(), "default")
			equal(t, s.run("switch plan", "sleep-ms 200", "say-mode", "switch-silently auto").text(), "plan")
			equal(t, s.run("say-mode").text(), "default")
			s.restart()
			equal(t, s.run("say-mode").text(), "default")
			equal(t, s.agent.Warning(), "")
		})
	}
}

func TestAModeThatCannotBeSetFailsTheTurn(t *testing.T) {
	for name, c := range map[string]struct {
		behaviour
		mode, want string
	}{
		"it has none":       {behaviour{}, "", "It offers no modes"},
		"it has others":     {behaviour{Mode: "auto"}, "careful", "Its modes are default, auto, plan, read-only."},
		"it has options":    {behaviour{Mode: "auto", ModeOption: true}, "careful", "Its modes are default, auto, plan, read-only."},
		"it says otherwise": {behaviour{Mode: "auto", Stuck: true}, "", "its own settings"},
		"its option stays":  {behaviour{Mode: "auto", Stuck: true, ModeOption: true}, "", "its own settings"},
	} {
		t.Run(name, func(t *testing.T) {
			pool := acp.NewPool(1)
			s := newSession(t, acp.Options{Preset: "codex", Mode: c.mode, Pool: pool})
			s.behave(c.behaviour)
			message := s.fails("mark prompted")
			contains(t, message, "could not be put into the mode")
			contains(t, message, c.want)
			_, err := os.Stat(filepath.Join(s.opts.Dir, "prompted"))
			equal(t, os.IsNotExist(err), true)
			equal(t, pool.Running(), 0)

			s.opts.Mode = ""
			s.restart()
			s.behave(behaviour{Mode: "auto"})
			equal(t, s.run("say hi").count(event.ContextLost), 0)
		})
	}
}

func TestAProgramThatWillNotReturnToItsModeIsStopped(t *testing.T) {
	s := newSession(t, acp.Options{Preset: "claude"})
	s.behave(behaviour{Mode: "auto", Instead: map[string]string{"session/set_mode": "fail-if-marked"}})
	contains(t, s.fails("mark pid", "switch auto", "hang"), `could not be put into the mode "default"`)
	equal(t, isRunning(s.marked("pid")), false)
}

func TestClaudesAllowRulesAreOutrankedUnlessAModeIsChosen(t *testing.T) {
	for _, c := range []struct {
		opts      acp.Options
		outranked bool
	}{{acp.Options{Preset: "claude"}, true}, {acp.Options{Preset: "claude", Mode: "default"}, false}, {acp.Options{}, false}} {
		s := newRig(t, c.opts).newSession()
		s.behave(behaviour{Name: claude, Mode: "auto"})
		for range 2 { // new, resume
			equal(t, strings.Contains(s.run("say-opened-with").text(), `"ask":["Bash"`), c.outranked)
			s.restart()
		}
	}
}

func TestTheWarningBeforeTheFirstStart(t *testing.T) {
	t.Setenv("OPENCODE_PERMISSION", `{"*":"allow"}`)
	run := func(line string) []string { return append([]string{"env"}, strings.Fields(line)...) }
	for _, c := range []struct {
		opts acp.Options
		want string
	}{
		{acp.Options{Preset: "claude", Command: run("x")}, ""},
		{acp.Options{Preset: "Codex", Command: run("x")}, ""},
		{acp.Options{Preset: "gemini", Command: run("x")}, ""},
		{acp.Options{Preset: "opencode", Command: run("x"), Mode: "plan"}, ""},
		{acp.Options{Preset: "opencode", Command: run("x"), Env: []string{`OPENCODE_PERMISSION={"*":"ask","bash":"allow"}`}}, "takes the place of the preset's"},
		{acp.Options{Preset: "claude", Command: run("x"), Mode: "acceptEdits"}, `In its mode "acceptEdits", this agent can run`},
		{acp.Options{Command: run("npx -y " + claude + "@latest")}, "--coder claude"},
		{acp.Options{Command: run("/opt/bin/codex-acp -c approval_policy=untrusted")}, "--coder codex"},
		{acp.Options{Command: run("codex-acp"), Mode: "read-only"}, "--coder codex"},
		{acp.Options{Command: run("gemini --acp")}, "--coder gemini"},
		{acp.Options{Command: run("opencode acp")}, "--coder opencode"},
		{acp.Options{Command: run("opencode acp"), Env: []string{`OPENCODE_PERMISSION={"*": "ask", "read": "allow"}`}}, "--coder opencode"},
		{acp.Options{Preset: "opencode", Command: run("x"), Env: []string{`OPENCODE_CONFIG_CONTENT={}`}}, "Its own OPENCODE_CONFIG_CONTENT"},
		{acp.Options{Preset: "claude", Command: run("x"), Mode: "default"}, `the "allow" rules of its own settings hold`},
		{acp.Options{Command: run("my-agent --model gemini-pro")}, "cannot tell whether this agent asks before it runs commands or changes files. It can make these ask"},
	} {
		a, err := acp.New(c.opts)
		must(t, err)
		if got := a.Warning(); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%v: got %q, want %q", c.opts.Command, got, c.want)
		}
	}
}

func TestAPlainCommandKeepsItsModeAndIsWarnedOf(t *testing.T) {
	s := newSession(t, acp.Options{})
	s.behave(behaviour{Name: claude, Mode: "auto"})
	contains(t, s.agent.Warning(), "cannot tell")
	equal(t, s.run("say-mode").text(), "auto")
	contains(t, s.agent.Warning(), `In its mode "auto", this agent can run commands or change files without asking. To make it ask, use --coder claude`)
	s.run("say again")
	log, err := os.ReadFile(s.logFile)
	must(t, err)
	equal(t, strings.Count(string(log), "cannot tell"), 1)
	equal(t, strings.Count(string(log), "--coder claude"), 1)

	s.run("switch default") // Its settings may still allow every command.
	eventually(t, "the warning to change", func() bool { return strings.Contains(s.agent.Warning(), "cannot tell") })
	contains(t, s.agent.Warning(), "--coder claude")
}

func TestAMissingPresetSaysHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := acp.New(acp.Options{Preset: "claude"})
	contains(t, err.Error(), "npm install -g "+claude)
}
