//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// fleetMember is a real agent, with the calls by which it plans to "Greet", and puts its own name in place of "world" in the file PATH.
type fleetMember struct {
	acpProgram
	plan  string
	edits []string
}

var fleet = []fleetMember{{
	opencodeProgram, `/call todowrite {"todos":[{"content":"Greet","status":"pending","priority":"high"}]}`,
	[]string{`/call read {"filePath":"PATH"}`, `/call edit {"filePath":"PATH","oldString":"world","newString":"opencode"}`},
}, {
	claudeProgram, `/call TaskCreate {"subject":"Greet","description":"Change the greeting."}`,
	[]string{`/call Read {"file_path":"PATH"}`, `/call Edit {"file_path":"PATH","old_string":"world","new_string":"claude"}`},
}, {
	codexProgram, `/call update_plan {"plan":[{"step":"Greet","status":"pending"}]}`,
	[]string{`/call exec_command {"cmd":"apply_patch <<EOF\n*** Begin Patch\n*** Update File: PATH\n@@\n-hello world\n+hello codex\n*** End Patch\nEOF"}`},
}}

const fleetRules = `rules = [
	{ tool = "todowrite", policy = "allow" },
	{ tool = "read", path = "**", policy = "allow" },
	{ tool = "edit", path = "*.txt", policy = "allow" },
	{ command = "./test.sh *", policy = "allow" },
	{ command = "git push *", policy = "deny" },
]
`

// table gives the agent an environment of its own, since the server's has to serve all three.
func (m fleetMember) table(t *testing.T, model scripted.Model, repo string) string {
	var command string
	var env []string
	for _, entry := range m.install(t, model.URL) {
		name, value, _ := strings.Cut(entry, "=")
		if env = append(env, fmt.Sprintf("%s = %q", name, value)); name == "PATH" {
			command = filepath.Join(filepath.SplitList(value)[0], m.command)
		}
	}
	return m.acpProgram.table(m.name) + fleetRules +
		fmt.Sprintf("command = %q\ndir = %q\nworkspace = 'worktree'\nstart_timeout = '3m'\nenv = { %s }\n", command, repo, strings.Join(env, ", "))
}

func fleetGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	git := harness.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@localhost"}, args...)...)
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := git.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// fleetRepository returns a repository, and the bare one that is its origin.
func fleetRepository(t *testing.T) (repo, origin string) {
	repo, origin = t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		"greeting.txt": "hello world\n",
		"test.sh":      "#!/bin/sh\necho \"PASS: $(cat greeting.txt)\"\n",
		"release.sh":   "#!/bin/sh\ncat greeting.txt >>released.log\n",
	} {
		harness.Must(t, os.WriteFile(filepath.Join(repo, name), []byte(text), 0o700))
	}
	fleetGit(t, origin, "init", "--bare")
	fleetGit(t, repo, "init")
	fleetGit(t, repo, "add", ".")
	fleetGit(t, repo, "commit", "-m", "Greet")
	fleetGit(t, repo, "remote", "add", "origin", origin)
	return repo, origin
}

// fleetSession is a member at work.
type fleetSession struct {
	*acpRig
	fleetMember
	dir, branch string
	gate        *event.Gate
}

func startFleet(t *testing.T, repo string, hook *hookReceiver) (sessions []*fleetSession) {
	model, config := scripted.Start(t, nil), "events = ['gate.opened', 'gate.resolved']\n"
	for _, m := range fleet {
		config += m.table(t, model, repo)
	}
	opts := hook.options(config)
	opts.Wrap, opts.Token = slices.Concat([]string{"env", "-i", "TURNLOG_TOKEN=" + acpToken, "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, opts.Env), acpToken
	server := harness.Start(t, opts)
	api, err := client.New(server.URL, client.Options{Token: acpToken, HTTP: server.Client})
	harness.Must(t, err)
	for _, m := range fleet {
		receipt, err := api.Create(t.Context(), m.name, []event.Block{event.Text("Please:\n" + m.plan)})
		harness.Must(t, err)
		s := &fleetSession{acpRig: &acpRig{Server: server, t: t, program: m.acpProgram, client: api}, fleetMember: m}
		s.follow(receipt.SessionID)
		sessions = append(sessions, s)
	}
	return sessions
}

// queueWork sends all of a session's work at once, as someone does who then walks away.
func (s *fleetSession) queueWork() {
	s.done("tool said: ")
	report, err := s.client.AgentReport(s.t.Context(), s.session)
	if harness.Must(s.t, err); len(report.Plan) != 1 || report.Plan[0].Content != "Greet" {
		s.t.Errorf("%s reports %+v after %q", s.name, report, s.text)
	}
	row, err := s.client.Session(s.t.Context(), s.session)
	harness.Must(s.t, err)
	s.dir, s.branch = row.Dir, row.Branch
	for _, edit := range s.edits {
		s.send("Please:\n" + strings.ReplaceAll(edit, "PATH", filepath.Join(s.dir, "greeting.txt")))
	}
	for _, command := range []string{"./test.sh --all", "./test.sh && git push origin HEAD", "./release.sh"} {
		s.send(s.run(command))
	}
}

// reachGate follows that work. Any other gate than the last command's fails the test.
func (s *fleetSession) reachGate() {
	for range s.edits[1:] {
		s.done("hello world")
	}
	if diffs := s.await(event.FilesChanged).Diffs; !strings.Contains(diffs[0].OldText, "world") || !strings.Contains(diffs[0].NewText, s.name) {
		s.t.Errorf("%s changed %+v", s.name, diffs)
	}
	s.done()
	for _, want := range []struct{ effect, rule, text string }{{"approve", "./test.sh *", "PASS: hello " + s.name}, {"deny", "git push *", "forbids"}} {
		if decided := s.await(event.PermissionDecided); decided.Effect != want.effect || !strings.Contains(decided.Rule, want.rule) {
			s.t.Fatalf("%s got %q by the rule %q, want %+v", s.name, decided.Effect, decided.Rule, want)
		}
		s.done(want.text)
	}
	if s.gate = s.await(event.GateOpened).Gate; s.gate.Command != "./release.sh" {
		s.t.Fatalf("%s waits for %q", s.name, s.gate.Command)
	}
}

func TestThreeCodingAgentsUnattended(t *testing.T) {
	harness.Program(t, "git")
	repo, origin := fleetRepository(t)
	hook := newHookReceiver(t)
	sessions := startFleet(t, repo, hook)

	t.Log("each changes the same file, runs the tests, is kept from pushing, and comes to a gate that a webhook announces")
	for _, s := range sessions {
		s.queueWork()
	}
	for _, s := range sessions {
		s.reachGate()
		if told := hook.awaits(s.session.String(), "gate.opened")[0]; told.Data.Gate.ID != s.gate.ID.String() {
			t.Errorf("the webhook told of %+v, want the gate %s", told, s.gate.ID)
		}
	}

	t.Log("the server is killed, and the gates are approved")
	server := sessions[0].Server
	server.Kill()
	harness.Must(t, server.Restart())
	for _, s := range sessions {
		if _, err := os.Stat(filepath.Join(s.dir, "released.log")); err == nil {
			t.Fatalf("%s ran its command before the approval", s.name)
		}
		harness.Must(t, s.client.Restore(t.Context(), s.session))
		s.answer(s.gate.ID, event.ActionApprove)
	}
	for _, s := range sessions {
		if passed := s.await(event.PermissionDecided); passed.GateID != s.gate.ID {
			t.Errorf("%s passed for the reason %q", s.name, passed.Reason)
		}
		s.done()
		hook.awaits(s.session.String(), "gate.opened", "gate.resolved")
	}

	t.Log("each command ran once, in its own worktree, and nothing else was touched")
	for _, s := range sessions {
		wantText(t, filepath.Join(s.dir, "released.log"), "hello "+s.name+"\n")
		diff, err := s.client.Diff(t.Context(), s.session)
		if harness.Must(t, err); len(diff.Files) != 2 || !strings.Contains(diff.Patch, "-hello world\n+hello "+s.name+"\n") {
			t.Errorf("the diff of %s is %+v", s.name, diff)
		}
	}
	if changed := fleetGit(t, repo, "status", "--porcelain") + fleetGit(t, origin, "for-each-ref"); changed != "" {
		t.Errorf("the checkout or its origin has changed:\n%s", changed)
	}

	t.Log("only the rule stood in the way of that push")
	fleetGit(t, sessions[0].dir, "push", "origin", "HEAD")
	fleetGit(t, origin, "rev-parse", "--verify", sessions[0].branch)
}
