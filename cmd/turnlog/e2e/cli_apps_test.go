//go:build e2e

package e2e

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

func TestCLIDescribesAndFindsSessions(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	other := u.start("someone else's", "idle")
	told := u.ok("send", "new", "/session", "--wait", "--owner", "愛", "--name", "n", "--meta", "q=a=b;c", "--set", "model=7", "--set", "temperature=0.5")
	cliHas(t, told, `"a=b;c"`)
	cliHas(t, told, `"model":"7","temperature":0.5`)
	listed := u.ok("ls", "--owner", "愛", "--meta", "q=a=b;c", "--state", "idle")
	cliHas(t, listed, "OWNER", "愛")
	u.exits(0, "There are more", "ls", "-n", "1")
	id := strings.Fields(strings.Split(listed, "\n")[1])[0]

	u.ok("update", id, "--title", "京都", "--unset", "model", "--unset-meta", "q", "--archive")
	cliHas(t, u.ok("status", strings.ToUpper(id)), "京都", "archived", "愛", "temperature=0.5")
	cliIs(t, u.exits(0, "No session matches", "ls", "--owner", "愛"), "")
	cliHas(t, u.ok("ls", "--all"), id, other[:8])

	cliIs(t, u.exits(0, "No session matches", "ls", "--id", id), "")
	cliHas(t, u.ok("ls", "--id", id, "--archived"), "京都")

	u.exits(1, "--owner is empty", "ls", "--owner", "")
	u.exits(1, "nothing to change", "update", id)
	u.exits(1, "takes JSON", "update", id, "--set", "temperature=warm")
	u.exits(1, "settings.mode", "update", id, "--set", "mode=plan")
	u.exits(1, "for a new session", "send", id, "hi", "--title", "t")
	u.exits(1, "session_exists", "send", "new", "hi", "--owner", "愛", "--name", "n")
}

func TestCLIRewindsAndForks(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("one", "idle")
	u.ok("send", id, "two", "--wait")
	watcher := u.background("tail", id)
	watcher.await("two\n\n")
	cliIs(t, u.ok("rewind", id, "--wait"), "two\n")
	cliIs(t, u.ok("rewind", id, "three", "--wait"), "three\n")
	watcher.await("[rewound: 1 turn above set aside]\n\n> three")

	const standing = "> one\none\n\n> three\nthree\n\n"
	for _, start := range [][]string{{"-n", "2"}, {"-n", "0"}, {"--from", "1"}} {
		cliIs(t, u.ok(append([]string{"tail", id, "--no-follow"}, start...)...), standing)
	}
	cliHas(t, cliExits(t, u.pipe("", "chat", id), 0, ""), standing)

	messages := u.ok("messages", id)
	cliHas(t, messages, ", done]\n> one\none\n\n[turn ", ", done]\n> three\nthree\n")
	first := strings.TrimPrefix(messages, "[turn ")[:8]
	fork := strings.TrimSpace(u.ok("fork", id[:8], "--turn", first, "--title", "Other"))
	cliIs(t, u.ok("tail", fork, "--no-follow"), "> one\none\n\n")
	u.exits(1, "no turn has an id", "rewind", id, "--turn", "zz")
	u.exits(1, "turn_running", "rewind", u.start("/tool", "waiting_on_gate"))
}

func TestCLIGivesReasonsAndResults(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("/tool", "waiting_on_gate")
	u.ok("answer", id, "deny", "Not on", "a Friday")
	u.await(id, "idle")
	cliHas(t, u.ok("tail", id, "--no-follow"), "[gate: Deny: Not on a Friday]")

	u.ok("update", id, "--set", `tools=[{"name":"locate"}]`)
	u.ok("send", id, "/call locate")
	u.await(id, "waiting_on_gate")
	cliHas(t, u.ok("gates"), "locate", "{}", "result TEXT")
	cliIs(t, u.ok("gates", "--owner", "nobody"), "")
	u.exits(1, "answer result or error", "answer", id, "approve")
	cliExits(t, u.pipe("  京都\r\nJapan\n", "answer", id, "result", "-"), 0, "")
	u.await(id, "idle")
	cliHas(t, u.ok("messages", id, "-n", "1", "--json"), `"Text":"  京都\nJapan"`)
}

func writePicture(t *testing.T, name string) string {
	var picture bytes.Buffer
	harness.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 30, 20))))
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, picture.Bytes(), 0o600))
	return path
}

func TestCLIAttachesFiles(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	picture := writePicture(t, "summer, 夏")
	notes := filepath.Join(t.TempDir(), "notes.ts")
	harness.Must(t, os.WriteFile(notes, []byte("export {};\n"), 0o600))
	u.exits(1, "no such file", "send", "new", "look", "--attach", picture+".gone")
	cliIs(t, u.ok("ls"), "")

	send := []string{"send", "new", "look", "--attach", picture, "--attach", notes, "--idempotency-key", "k"}
	id := strings.TrimSpace(u.ok(send...))
	cliIs(t, strings.TrimSpace(u.ok(send...)), id)
	u.await(id, "idle")
	cliIs(t, u.ok("tail", id, "--no-follow"), "> [image image/png]\n> [document notes.ts]\n> look\nlook\n\n")
}

func TestCLIMakesOwnersTokensAndErasesOwners(t *testing.T) {
	u := newCLIUser(t, harness.Options{Token: "the-owners-secret"})
	others := u.start("someone else's", "idle")
	token := strings.TrimSpace(u.ok("token", "create", "laptop", "--scope", "write", "--owner", "alice", "--expires-in", "1h"))
	cliHas(t, u.ok("token", "list"), "OWNER", "EXPIRES", "alice")
	u.ok("send", "new", "hi", "--wait", "--token", token)
	u.exits(1, "no session has", "status", others[:8], "--token", token)

	cliIs(t, u.ok("erase-owner", "alice"), "Erased 1 session and 1 token.\n")
	u.exits(1, "refused the token", "ls", "--token", token)
	cliHas(t, u.ok("ls"), others[:8])
}

func TestConsoleHidesWhatIsSetAside(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("one", "idle")
	u.ok("send", id, "two", "--wait")
	tab := browser.Open(t, browser.SessionAddress(u.URL, id))
	tab.Shows(browser.Answers, "one", "two")
	u.ok("rewind", id, "three", "--wait")
	tab.Shows(browser.Answers, "one", "three")
	tab.Shows(".bubble", "one", "three")
	browser.Open(t, browser.SessionAddress(u.URL, id)).Shows(".bubble", "one", "three")
}

func TestConsoleShowsReasonsClientToolsAndUploads(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := strings.TrimSpace(u.ok("send", "new", "/call locate", "--set", `tools=[{"name":"locate"}]`, "--attach", writePicture(t, "a.png")))
	tab := browser.Open(t, browser.SessionAddress(u.URL, id))
	tab.Until(`$(".picture")[0]?.naturalWidth === 30`)
	tab.Mentions(".gate", "Waiting for the application")
	tab.Until(`$(".gate input")[0].value = "京都"`)
	tab.Click("Answer")
	tab.Mentions(browser.Answers, "京都")

	u.await(id, "idle")
	u.ok("send", id, "/tool")
	u.await(id, "waiting_on_gate")
	u.ok("answer", id, "deny", "<b>no</b>")
	tab.Shows(".events .tool-decision", "Run", "Denied: <b>no</b>")
}
