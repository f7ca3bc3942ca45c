//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// scribe is an ACP program that adds a line to work.txt at each prompt, and says where it is and how it was opened.
const scribe = `while read -r line; do
	id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) result='{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
	*'"session/new"'*) opened=new result='{"sessionId":"s"}' ;;
	*'"session/load"'*) opened=loaded result='{}' ;;
	*) echo "$TURNLOG_SESSION_ID" >> work.txt; result='{"stopReason":"end_turn"}'
		echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$opened in $PWD"'"}}}}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done`

const workspaceConfig = `
[agents.coder]
kind = "acp"
command = ["sh", %[1]q]
dirs = [%[2]q]
workspace = "worktree"
setup = 'touch "$TOP/in-setup"; while test -e "$TOP/slow"; do sleep 0.05; done; test ! -e broken'
for_owners = true

[agents.plain]
kind = "acp"
command = ["sh", %[1]q]
dirs = [%[2]q]
`

// workspaceRig is a server whose agents may work under top/src, which has the repository shop.
type workspaceRig struct {
	cliUser
	top, shop string
}

// runScript runs a script with none of the machine's git config.
func runScript(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := harness.Command("sh", "-ec", `git() { command git -c user.name=A -c user.email=a@example.com "$@"; }; `+script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return strings.TrimSpace(cliExits(t, harness.Finish(t, cmd), 0, ""))
}

const makeRepository = `git init -q -b main; echo one > a.txt; git add a.txt; git commit -qm first`

func newWorkspaceRig(t *testing.T) workspaceRig {
	top, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	// The server's git waits before a commit for as long as there is a file "slow".
	git := fmt.Sprintf("#!/bin/sh\nif test $1 = commit-tree && test -e %[1]s/slow; then touch %[1]s/in-commit\n"+
		"while test -e %[1]s/slow; do sleep 0.05; done; exit 1; fi\nexec %[2]s \"$@\"", top, harness.Program(t, "git"))
	runScript(t, top, `mkdir -p bin src/shop src/notes secret; (cd secret; `+makeRepository+`); cd src/shop; `+makeRepository)
	harness.Must(t, os.WriteFile(top+"/bin/git", []byte(git), 0o700))
	harness.Must(t, os.WriteFile(top+"/scribe", []byte(scribe), 0o600))
	return workspaceRig{top: top, shop: top + "/src/shop", cliUser: newCLIUser(t, harness.Options{
		Args: append(configFlags(t, fmt.Sprintf(workspaceConfig, top+"/scribe", top+"/src")), "--auto-restore"), Token: acpToken,
		Dir: top, Data: top + "/data", Env: []string{"TOP=" + top, "HOME=" + top, "PATH=" + top + "/bin:" + os.Getenv("PATH")},
	})}
}

func (r workspaceRig) row(id string) (row client.Session) {
	r.t.Helper()
	harness.Must(r.t, r.Call(http.MethodGet, "/v1/sessions/"+id+"/overview", nil, &row))
	return row
}

// work starts a session in the shop, and waits for its first turn.
func (r workspaceRig) work(flags ...string) string {
	r.t.Helper()
	id := strings.TrimSpace(r.ok(append([]string{"send", "new", "go", "--dir", "shop"}, flags...)...))
	r.await(id, "idle")
	return id
}

func (r workspaceRig) awaitFile(path string, want bool) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint(path, " to exist: ", want), func() bool { _, err := os.Stat(path); return (err == nil) == want })
}

func TestWorkspaceFromTheFirstTurnToTheDeletion(t *testing.T) {
	r := newWorkspaceRig(t)
	id := r.work("--title=--amend $(touch ran)")
	dir, branch := r.top+"/data/worktrees/"+id, "turnlog/"+id[:8]
	cliHas(t, r.ok("status", id), "Folder", dir, "Branch", branch, "done: new in ")
	cliHas(t, r.ok("ls"), "FOLDER", "BRANCH", "shop", branch)

	t.Log("the diff")
	runScript(t, dir, `printf 'one\r\n\033[2J\n' > a.txt; echo 你好 > 说明.md`)
	cliHas(t, r.ok("diff", id, "--stat"), "modified", "+2 -1", "a.txt", "added", "work.txt", "added", "+1 -0", "说明.md")
	cliHas(t, r.ok("diff", id), "-one\n+one\n+␛[2J\n", "+++ b/说明.md", "+你好")
	cliHas(t, r.ok("diff", id, "--raw"), "+one\r\n+\x1b[2J\n")

	t.Log("the folder is fixed, and lasts through a kill")
	r.exits(1, "cannot change once the session has a worktree", "update", id, "--set", "base=main")
	r.Kill()
	harness.Must(t, r.Restart())
	cliIs(t, r.row(id).Dir, dir)
	cliHas(t, r.ok("send", id, "again", "--wait"), "loaded in "+dir)

	t.Log("a fork takes the files, unless it has another base")
	fork, fresh := strings.TrimSpace(r.ok("fork", id)), strings.TrimSpace(r.ok("fork", id, "--set", "base=main"))
	export := r.ok("export", id)
	r.ok("rm", id)
	r.awaitFile(dir, false)
	cliIs(t, runScript(t, r.shop, `git status -s; git show `+branch+`:work.txt`), id+"\n"+id)
	for session, want := range map[string]string{fork: id + "\n" + id + "\n" + fork, fresh: fresh} {
		r.ok("send", session, "on", "--wait")
		cliIs(t, runScript(t, r.row(session).Dir, `cat work.txt`), want)
	}

	t.Log("an import is held to the dirs, and otherwise finds its branch")
	lax := newCLIUser(t, harness.Options{Args: configFlags(t, fmt.Sprintf(workspaceConfig, r.top+"/scribe", r.top))})
	for _, outside := range []string{r.top + "/secret", "src/../secret"} {
		var made client.Receipt
		harness.Must(t, lax.Call(http.MethodPost, "/v1/sessions", map[string]any{"settings": map[string]any{"dir": outside}}, &made))
		other := made.SessionID.String()
		cliExits(t, r.pipe(lax.ok("export", other), "import", "-"), 0, "")
		r.exits(3, "under one of the agent's dirs", "send", other, "go", "--wait")
		r.exits(1, "no_worktree", "diff", other)
	}
	cliIs(t, runScript(t, r.top+"/secret", `git branch; ls`), "* main\na.txt")
	cliExits(t, r.pipe(export, "import", "-"), 0, "")
	fork = strings.TrimSpace(r.ok("fork", id))
	cliHas(t, r.ok("diff", fork, "--stat"), "+2 -0", "work.txt")
	r.ok("send", id, "back", "--wait")
	cliHas(t, r.ok("diff", id, "--stat"), "+3 -0", "work.txt")
}

func TestWorkspaceRefusalsHarmNothingElse(t *testing.T) {
	r := newWorkspaceRig(t)
	runScript(t, r.shop, `git checkout -q -b bad; touch broken; git add .; git commit -qm broken; git checkout -q main; git init -q ../empty; ln -s ../secret ../out`)
	for words, flags := range map[string][]string{
		"settings.dir: the folder must exist":                {"--dir", "out"},
		"settings.dir: the folder is not in a git":           {"--dir", "notes"},
		"has no commit yet":                                  {"--dir", "empty"},
		"settings.base: the base is no branch":               {"--dir", "shop", "--base", "nowhere"},
		"no dash at its start":                               {"--dir", "shop", "--base=--orphan"},
		"settings.base: this session's agent does not take ": {"--agent", "plain", "--base", "main"},
	} {
		r.exits(1, words, append([]string{"send", "new", "go"}, flags...)...)
	}
	r.exits(3, "not in a git repository", "send", "new", "go", "--wait")
	r.exits(3, "setup failed with the exit code 1", "send", "new", "go", "--wait", "--dir", "shop", "--base", "bad")
	cliIs(t, runScript(t, r.shop, `git branch`), "bad\n* main")

	t.Log("without a worktree, a session works in its folder, and can move")
	id := r.work("--agent", "plain")
	cliIs(t, r.row(id).Dir+r.row(id).Branch, r.shop)
	r.exits(1, "no_worktree", "diff", id)
	r.ok("update", id, "--set", "dir=notes")
	cliHas(t, r.ok("send", id, "go", "--wait"), "new in "+r.top+"/src/notes")

	t.Log("an end user chooses no folder, and is not shown the server's")
	id = r.work("--owner", "alice")
	alice, err := client.New(r.URL, client.Options{Token: strings.TrimSpace(r.ok("token", "create", "alice", "--owner", "alice", "--scope", "write"))})
	harness.Must(t, err)
	for _, setting := range []string{"dir", "base"} {
		_, err = alice.Start(t.Context(), client.NewSession{Description: client.Description{Settings: map[string]any{setting: "shop"}}})
		cliIs(t, client.Code(err), "forbidden")
	}
	row, err := alice.Session(t.Context(), uuid.MustParse(id))
	harness.Must(t, err)
	cliIs(t, row.Dir+row.Branch, "turnlog/"+id[:8])

	t.Log("without git")
	harness.Must(t, r.Stop())
	r.Env = append(r.Env, "PATH="+r.top+"/bin")
	runScript(t, r.top, `rm bin/git; ln -s $(command -v sh) $(command -v sed) bin`)
	harness.Must(t, r.Restart())
	r.exits(1, "git, which is not on the server's PATH", "send", "new", "go", "--dir", "shop")
	r.exits(1, "git, which is not on the server's PATH", "diff", id)
	r.work("--agent", "plain")
	r.ok("rm", id)
	cliHas(t, r.Log(), r.top+"/data/worktrees/"+id, "worktree stays")
}

func TestWorkspaceThroughKillsAndRetention(t *testing.T) {
	r := newWorkspaceRig(t)
	killAt := func(mark string) {
		r.awaitFile(r.top+"/"+mark, true)
		r.Kill()
		runScript(t, r.top, `rm slow`)
		harness.Must(t, r.Restart())
	}

	t.Log("a kill in the setup")
	runScript(t, r.top, `touch slow`)
	id := strings.TrimSpace(r.ok("send", "new", "go", "--dir", "shop"))
	killAt("in-setup")
	harness.Eventually(t, "the turn to run", func() bool { return strings.Contains(r.ok("status", id), "done: new in") })

	t.Log("a kill between the deletion and its commit")
	dir := r.row(id).Dir
	runScript(t, r.top, `touch slow`)
	r.background("rm", id)
	killAt("in-commit")
	r.awaitFile(dir+".json", false)
	cliIs(t, runScript(t, r.shop, `git show turnlog/`+id[:8]+`:work.txt`), id)

	t.Log("retention")
	id = r.work()
	dir = r.row(id).Dir
	harness.Must(t, r.Stop())
	r.Args = append(r.Args, "--retention", "1s")
	harness.Must(t, r.Restart())
	r.awaitFile(dir+".json", false)
	cliIs(t, runScript(t, r.shop, `git show turnlog/`+id[:8]+`:work.txt; git worktree list | grep -c .`), id+"\n1")
}

func TestDoctorLooksAtTheRepository(t *testing.T) {
	harness.Program(t, "git")
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(dir+"/scribe", []byte(scribe), 0o600))
	doctor := func() harness.Result {
		return harness.Finish(t, doctorCommand(t, dir, nil, "--acp", "sh scribe", "--workspace", "worktree"))
	}
	wantReport(t, doctor(), 1, "BROKEN", "worktrees", "not in a git repository", "Next:")
	runScript(t, dir, makeRepository)
	wantReport(t, doctor(), 0, "ok", "worktrees", "starts from HEAD")
}

func TestACPProgramsWorkAndAskInAWorktree(t *testing.T) {
	harness.Program(t, "git")
	eachACPProgram(t, func(t *testing.T, program acpProgram) {
		r := serveACP(t, program, scripted.Start(t, nil), program.flags("--workspace", "worktree")...)
		runScript(t, r.Dir, makeRepository)
		receipt, err := r.client.Create(t.Context(), "", nil)
		harness.Must(t, err)
		r.follow(receipt.SessionID)
		r.answer(r.propose("touch made"), event.ActionApprove)
		r.done()
		r.wantFile("made", false)
		diff, err := r.client.Diff(t.Context(), r.session)
		if harness.Must(t, err); len(diff.Files) != 1 || diff.Files[0].Path != "made" {
			t.Errorf("the diff has %v", diff.Files)
		}
	})
}
