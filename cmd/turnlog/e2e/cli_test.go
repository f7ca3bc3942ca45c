//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// cliUser runs subcommands against one server.
type cliUser struct {
	*harness.Server
	t *testing.T
}

func newCLIUser(t *testing.T, opts harness.Options) cliUser {
	return cliUser{harness.Start(t, opts), t}
}

// ok returns the standard output of a subcommand that must succeed.
func (u cliUser) ok(args ...string) string {
	u.t.Helper()
	return u.exits(0, "", args...)
}

// exits wants an exit code and words on standard error, and returns standard output.
func (u cliUser) exits(code int, words string, args ...string) string {
	u.t.Helper()
	return cliExits(u.t, u.Run(u.t, args...), code, words)
}

func cliExits(t *testing.T, result harness.Result, code int, words string) string {
	t.Helper()
	if result.Code != code || !strings.Contains(result.Stderr, words) {
		t.Fatalf("got %+v, want exit code %d and %q", result, code, words)
	}
	return result.Stdout
}

func (u cliUser) pipe(stdin string, args ...string) harness.Result {
	cmd := u.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Finish(u.t, cmd)
}

// start makes a session, and waits until it has the state.
func (u cliUser) start(input, state string) string {
	u.t.Helper()
	id := strings.TrimSpace(u.ok("send", "new", input))
	u.await(id, state)
	return id
}

func (u cliUser) await(id, state string) {
	u.t.Helper()
	harness.Eventually(u.t, "the state "+state, func() bool { return strings.Contains(u.ok("status", id, "--json"), `"state":"`+state+`"`) })
}

// cliJob is a subcommand in the background.
type cliJob struct {
	*exec.Cmd
	t   *testing.T
	out string // the file that its standard output goes to
}

func (u cliUser) background(args ...string) cliJob {
	job := cliJob{u.Command(args...), u.t, filepath.Join(u.t.TempDir(), "out")}
	out, err := os.Create(job.out)
	harness.Must(u.t, err)
	defer out.Close()
	job.Stdout = out
	harness.Must(u.t, job.Start())
	u.t.Cleanup(func() { _, _ = job.Process.Kill(), job.Wait() })
	return job
}

func (j cliJob) output() string {
	data, err := os.ReadFile(j.out)
	harness.Must(j.t, err)
	return string(data)
}

func (j cliJob) await(words string) {
	j.t.Helper()
	harness.Eventually(j.t, "the output "+words, func() bool { return strings.Contains(j.output(), words) })
}

func (j cliJob) exits(code int) string {
	j.t.Helper()
	if _ = j.Wait(); j.ProcessState.ExitCode() != code {
		j.t.Fatalf("exit code %d, want %d, after %q", j.ProcessState.ExitCode(), code, j.output())
	}
	return j.output()
}

func cliHas(t *testing.T, output string, parts ...string) {
	t.Helper()
	rest := output
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("want %q, in this order, in:\n%s", parts, output)
		}
	}
}

func cliIs(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestCLISendAndList(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	cliIs(t, u.exits(0, "No sessions yet", "ls"), "")
	id := u.start("first words", "idle")
	cliIs(t, u.ok("send", strings.ToUpper(id[:4]), "two", "words", "--wait"), "two words\n")
	cliIs(t, cliExits(t, u.pipe("\ufeffline one\r\nline two\r\n", "send", id, "--wait"), 0, ""), "line one\nline two\n")
	cliExits(t, u.pipe(" \n", "send", id), 1, "nothing to send")
	cliExits(t, u.pipe("caf\xe9", "send", id, "-"), 1, "not UTF-8")
	cliExits(t, u.pipe(strings.Repeat("x", 2<<20), "send", id), 1, "invalid_body")
	u.exits(3, "failed, as asked", "send", id, "/fail", "--wait")
	cliHas(t, u.ok("status", id[:8]), id, "failed", "Last turn", "failed, as asked")

	var outcome struct {
		SessionID string `json:"session_id"`
		Text      string
		Event     struct{ Type string }
	}
	harness.Must(t, json.Unmarshal([]byte(u.ok("send", "new", "/burst 3", "--wait", "--json", "--agent", "demo")), &outcome))
	cliIs(t, outcome.Text+outcome.Event.Type, "c0 c1 c2 TurnDone")
	cliHas(t, u.ok("ls"), "TITLE", outcome.SessionID[:8], "idle", "demo", "/burst 3", id[:8], "failed", "first words")
	cliHas(t, u.exits(0, "There are more", "ls", "-n", "1", "--json"), `{"session_id":"`+outcome.SessionID, `"live":true}`)

	harness.Must(t, u.Restart())
	for range 2 {
		cliIs(t, u.ok("send", id, "only once", "--wait", "--idempotency-key", "k"), "only once\n")
		u.ok("send", id, "between", "--wait")
	}
	cliIs(t, fmt.Sprint(strings.Count(u.ok("tail", id, "-n", "0", "--no-follow"), "> only once")), "1")
}

func TestCLIWaitTellsHowATurnEnded(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("hi", "idle")
	running := u.background("send", id, "/slow 10000", "--wait")
	running.await("c1 ")
	queued := u.background("send", id, "cancelled", "--wait")
	harness.Eventually(t, "waiting input", func() bool { return strings.Contains(u.ok("ls"), "running +1 waiting") })
	cliHas(t, u.ok("status", id), "running", "Waiting", "cancelled")
	cliIs(t, u.ok("interrupt", id, "--turn", id, "--clear-queue"), "That turn is not running.\n")
	cliIs(t, u.ok("interrupt", id, "--clear-queue"), "Interrupted.\n")
	running.exits(4)
	cliIs(t, queued.exits(4), "")
	cliIs(t, u.ok("interrupt", id, "--json"), `{"interrupted":false}`+"\n")

	u.exits(5, "has not ended", "send", id, "/tool", "--timeout", "200ms")
	harness.Must(t, u.Restart())
	cliIs(t, u.ok("interrupt", id), "Interrupted.\n")

	left := u.background("send", id, "/slow 10000", "--wait")
	left.await("c1 ")
	harness.Must(t, left.Process.Signal(os.Interrupt))
	left.exits(130)
	u.await(id, "running")

	// Input that waits through a crash runs, because the command that waits for it restores the session.
	survivor := u.background("send", id, "after the crash", "--wait")
	harness.Eventually(t, "waiting input", func() bool { return strings.Contains(u.ok("ls"), "+1 waiting") })
	harness.Must(t, u.Restart())
	cliIs(t, survivor.exits(0), "after the crash\n")
}

func TestCLIGates(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	cliIs(t, u.exits(0, "No gate", "gates"), "")
	tool, ask := u.start("/tool", "waiting_on_gate"), u.start("/ask", "waiting_on_gate")
	harness.Must(t, u.Restart())
	cliHas(t, u.ok("gates"), tool[:8], "run deploy", `{"target":"staging"}`, "approve, always, deny", ask[:8], "Which colour?", "red, blue")

	var open struct{ Gate struct{ ID string } }
	harness.Must(t, json.Unmarshal([]byte(u.ok("gates", tool[:8], "--json")), &open))
	u.exits(1, "approve (y), always or deny", "answer", open.Gate.ID, "a")
	u.exits(1, "red, blue", "answer", ask, "green")
	u.ok("answer", open.Gate.ID[:8], "Always")
	u.ok("answer", ask[:8], "BLUE")
	u.exits(1, "no open gate", "answer", open.Gate.ID, "deny")
	u.await(ask, "idle")
	cliHas(t, u.ok("tail", ask, "--no-follow"), "> /ask", "Which colour?", "[gate: blue]", "tool said: blue")
	cliIs(t, u.exits(0, "[result: deploy ok]", "send", tool, "/tool", "--wait"), "tool said: deploy ok\n")
}

func TestCLITailRepeatsNothingThroughARestart(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("one", "idle")
	u.ok("send", id, "two", "--wait")
	cliIs(t, u.ok("tail", id, "-n", "1", "--no-follow"), "> two\ntwo\n\n")
	text, events := u.background("tail", id[:8]), u.background("tail", id, "--from", "0", "--json")
	events.await("SessionIdle")
	u.ok("send", id, "/slow 10000")
	text.await("c9 ")
	harness.Must(t, u.Stop())
	harness.Must(t, u.Restart())
	u.ok("send", id, "three", "--wait")

	for job, args := range map[cliJob][]string{text: nil, events: {"--json"}} {
		want := u.ok(append([]string{"tail", id, "-n", "0", "--no-follow"}, args...)...)
		job.await(want)
		harness.Must(t, job.Process.Signal(os.Interrupt))
		cliIs(t, job.exits(0), want)
	}
}

func TestCLIPassesOnNoEscapeSequence(t *testing.T) {
	const hostile = "a\x1b]0;title\a\x1b[2J\u009b31m\rb\u202e\x7f\b"
	u := newCLIUser(t, harness.Options{})
	id := u.start(hostile, "idle")
	for _, args := range [][]string{
		{"send", id, hostile, "--wait"}, {"send", id, hostile, "--wait", "--json"}, {"ls"}, {"ls", "--json"},
		{"status", id}, {"status", id, "--json"}, {"tail", id, "--no-follow"}, {"tail", id, "--no-follow", "--json"},
		{"export", id}, {"export", id, "--format", "markdown"},
	} {
		if out := u.ok(args...); !strings.Contains(out, "title") || strings.ContainsAny(out, "\x1b\a\u009b\r\u202e\x7f\b") {
			t.Errorf("%q printed %q", args, out)
		}
	}
	var row struct{ Text string }
	harness.Must(t, json.Unmarshal([]byte(u.ok("send", id, hostile, "--wait", "--json")), &row))
	cliIs(t, row.Text, hostile)
}

func TestCLIExportImportAndRemove(t *testing.T) {
	from, to := newCLIUser(t, harness.Options{}), newCLIUser(t, harness.Options{})
	id := from.start("kept \u009b", "idle")
	for range 3 { // The file is far over the limit on a request's body.
		cliExits(t, from.pipe(strings.Repeat("long ", 150_000), "send", id, "--wait"), 0, "")
	}
	export, file := from.ok("export", id[:8]), filepath.Join(t.TempDir(), "session.jsonl")
	cliHas(t, from.ok("export", id, "--format", "markdown"), "# kept", "## Turn 4")

	cliExits(t, to.pipe(strings.Replace(export, "kept", "lost", 1), "import", "-"), 1, "line 4: the line fails its check")
	cliExits(t, to.pipe(export[:len(export)/2], "import", "-"), 1, "cut short")
	to.exits(1, "no such file", "import", file)
	to.exits(1, "is a directory", "import", t.TempDir())
	cliIs(t, to.ok("ls"), "")
	harness.Must(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(export, "\n", "\r\n\r\n")), 0o600))
	cliIs(t, to.ok("import", file), id+"\n")
	to.exits(1, "session_exists", "import", file)
	if to.ok("export", id) != export {
		t.Error("the imported session exports differently")
	}
	cliIs(t, to.ok("send", id, "moved", "--wait"), "moved\n")

	busy := from.start("/slow 10000", "running")
	from.exits(1, "no session has the id", "rm", id, uuid.NewString())
	cliIs(t, from.ok("rm", id[:8], busy, id), "Deleted "+id+"\nDeleted "+busy+"\n")
	cliIs(t, from.exits(1, "session not found", "export", id), "")
}

func TestCLITokens(t *testing.T) {
	u := newCLIUser(t, harness.Options{Token: "the-owners-secret"})
	mine, other := u.start("/tool", "waiting_on_gate"), u.start("other", "idle")
	reading := "--token=" + strings.TrimSpace(u.ok("token", "create", "board"))
	writing := "--token=" + strings.TrimSpace(u.ok("token", "create", "ann", "--scope", "write", "--session", mine[:8]))
	u.exits(1, "id is empty", "token", "create", "wide", "--session", "")
	list := u.ok("token", "list")
	cliHas(t, list, "ann", "write", mine[:8])
	cliHas(t, list, "board", "read", "all")

	u.exits(1, "needs a token", "ls", "--token=")
	u.exits(1, "forbidden", "answer", mine, "y", reading)
	u.exits(1, "forbidden", "status", other, writing)
	u.ok("answer", mine[:8], "y", writing)
	cliHas(t, u.ok("tail", mine, "--no-follow", reading), "[gate: Approve, by ann]")

	watching := u.background("tail", mine, reading)
	watching.await("> /tool")
	u.ok("token", "revoke", "board")
	watching.exits(1)
	u.exits(1, "revoked", "ls", reading)
	u.exits(1, "token_not_found", "token", "revoke", "board")
}

func TestCLISaysWhatToDo(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	firsts := map[byte]bool{}
	for shared := false; !shared; {
		first := u.ok("send", "new", "hi")[0]
		if shared, firsts[first] = firsts[first], true; shared {
			u.exits(1, "more than one session", "rm", string(first))
		}
	}
	u.exits(1, "id is empty", "rm", "")
	u.exits(1, "key is empty", "send", "new", "hi", "--idempotency-key", "")
	u.exits(1, "no session has an id", "status", "xyz")
	u.exits(1, `no agent "nobody"; it has demo`, "chat", "--agent", "nobody")
	u.exits(1, "started with a token", "token", "list")
	u.exits(1, "must look like", "ls", "--url", "ftp://127.0.0.1")
	u.exits(1, "check --url", "ls", "--url", u.URL+"/elsewhere")
	u.exits(80, "expected", "status")
	cliIs(t, u.ok(), u.ok("--help"))
	cliIs(t, u.ok("help", "send"), u.ok("send", "--help"))
	u.ok("ls", "--url", strings.TrimPrefix(u.URL, "http://"))
	harness.Must(t, u.Stop())
	for _, args := range [][]string{{"ls"}, {"chat"}, {"send", "new", "hi"}, {"tail", uuid.NewString(), "--from", "0"}} {
		u.exits(1, "start one with 'turnlog serve'", args...)
	}
	for command := range strings.SplitSeq("chat,ls,status,send,tail,gates,answer,messages,update,rewind,fork,erase-owner,interrupt,rm,export,import,token,token create,token list,token revoke", ",") {
		cliHas(t, u.ok(append(strings.Fields(command), "--help")...), "Examples:", "turnlog "+command)
	}
}

func TestCLIAtTheLimitsOfSize(t *testing.T) {
	u := newCLIUser(t, harness.Options{Args: []string{"--max-body-bytes", fmt.Sprint(10 << 20)}})
	var created struct {
		ID string `json:"session_id"`
	}
	input := "/fail " + strings.Repeat("\u2028", 3<<20) // It doubles in size when it is stored.
	harness.Must(t, u.Call("POST", "/v1/sessions", `{"blocks":[{"type":"text","text":"`+input+`"}]}`, &created))
	if !strings.HasPrefix(u.ok("tail", created.ID, "-n", "0", "--no-follow"), "> "+input+"\n") {
		t.Error("tail did not print the input whole")
	}
	cliExits(t, u.pipe(`{"a":"`+strings.Repeat("x", 66<<20), "import", "-"), 1, "65 MiB")
}
