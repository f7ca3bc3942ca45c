//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// cliTerminal is a real terminal, kept by a tmux server of its own.
type cliTerminal struct {
	t            *testing.T
	tmux, socket string
}

func newCLITerminal(t *testing.T) cliTerminal {
	term := cliTerminal{t, harness.Program(t, "tmux"), filepath.Join(t.TempDir(), "s")}
	server := harness.Command(term.tmux, "-S", term.socket, "-f", os.DevNull, "-D")
	harness.Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() })
	harness.Eventually(t, "tmux", func() bool { return harness.Command(term.tmux, "-S", term.socket, "-N", "start-server").Run() == nil })
	return term
}

// chat opens a terminal on the subcommand. When that ends, the terminal shows its exit code and whether it was put back in order.
func (u cliUser) chat(args ...string) cliTerminal {
	term := newCLITerminal(u.t)
	const script = `before=$(stty -g); "$@"; code=$?; [ "$before" = "$(stty -g)" ] && echo "exit $code, terminal restored"; read _`
	chat := append(u.Command("chat", "--url", u.URL).Args, args...)
	term.do(append([]string{"new-session", "-d", "-x", "100", "-y", "40", "sh", "-c", script, "sh"}, chat...)...)
	return term
}

func (c cliTerminal) do(args ...string) string {
	c.t.Helper()
	return cliExits(c.t, harness.Finish(c.t, harness.Command(c.tmux, append([]string{"-u", "-S", c.socket}, args...)...)), 0, "")
}

func (c cliTerminal) press(keys ...string) { c.do(append([]string{"send-keys"}, keys...)...) }

func (c cliTerminal) enter(line string) { c.press("-l", line+"\r") }

// screen has the scrollback too, with wrapped lines joined and no spaces at their ends.
func (c cliTerminal) screen() string {
	var lines []string
	for line := range strings.Lines(c.do("capture-pane", "-p", "-J", "-S", "-")) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

func (c cliTerminal) until(what string, holds func(screen, what string) bool) {
	c.t.Helper()
	for deadline := time.Now().Add(harness.Patience); !holds(c.screen(), what); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waiting for %q on:\n%s", what, c.screen())
		}
	}
}

func (c cliTerminal) shows(text string)    { c.t.Helper(); c.until(text, strings.Contains) }
func (c cliTerminal) endsWith(text string) { c.t.Helper(); c.until(text, strings.HasSuffix) }

func TestCLIChatInATerminal(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	term := u.chat()
	term.endsWith("Ctrl-D leaves.\n\n>")
	cliIs(t, u.ok("ls"), "")
	term.press("h", "l", "o", "Left", "e", "BSpace", "l", "Left", "Left", "é", "Enter")
	term.endsWith("\n> héllo\nhéllo\n\n>")
	term.press("Up", "!", "Enter")
	term.endsWith("\n> héllo!\nhéllo!\n\n>")

	term.enter("/tool")
	term.endsWith("  | {\"target\":\"staging\"}\nApprove? [y/n/always]")
	term.enter("perhaps")
	term.endsWith("deny (n)]\nApprove? [y/n/always]")
	term.enter("y")
	term.endsWith("[tool deploy: run deploy]\n[result: deploy ok]\ntool said: deploy ok\n\n>")
	term.enter("/ask")
	term.endsWith("Answer [red/blue]")
	term.enter("Blue")
	term.endsWith("tool said: blue\n\n>")

	term.enter("/slow 10000")
	term.shows("c0 c1 c2")
	term.press("C-c")
	term.endsWith("[the turn was interrupted (user)]\n\n>")
	term.enter("/tool")
	term.endsWith("[y/n/always]")
	term.press("C-c")
	term.endsWith("[the turn was interrupted (user)]\n\n>")

	term.do("set-buffer", "first\n\tsecond\n"+strings.Repeat("long ", 1000)+"end")
	term.do("paste-buffer", "-p")
	term.endsWith("> [paste 1: 5017 characters]")
	term.press("Enter")
	term.endsWith("long end\n\n>")
	var row struct {
		Sessions []struct {
			ID string `json:"session_id"`
		}
	}
	harness.Must(t, u.Call("GET", "/v1/sessions", nil, &row))
	cliHas(t, u.ok("tail", row.Sessions[0].ID, "-n", "1", "--no-follow"), "> first\n> \tsecond\n> long")

	term.press("x", "C-c")
	term.endsWith("leaves]\n>")
	term.press("C-c")
	term.endsWith("['turnlog chat " + row.Sessions[0].ID[:8] + "' goes on with this session]\nexit 0, terminal restored")
}

func TestCLIChatJoinsASessionAndOutlivesACrash(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	id := u.start("earlier \x1b[2J", "idle")
	u.ok("send", id, "/tool")
	u.await(id, "waiting_on_gate")
	harness.Must(t, u.Restart())

	term := u.chat(id[:8])
	term.endsWith("[y/n/always]")
	term.shows("> earlier ␛[2J\nearlier ␛[2J\n\n> /tool")
	term.enter("n")
	term.endsWith("tool said: permission denied\n\n>")

	term.press("-l", "half typed")
	term.endsWith("> half typed")
	u.ok("send", id, "from elsewhere", "--wait")
	term.endsWith("denied\n\n> from elsewhere\nfrom elsewhere\n\n> half typed")
	term.press("C-u")

	term.enter("/slow 10000")
	term.shows("c0 c1 c2")
	term.enter("typed ahead")
	term.shows("[waiting for its turn: typed ahead]")
	u.Kill()
	term.shows("[connection lost; reconnecting]")
	harness.Must(t, u.Restart())
	term.endsWith("> typed ahead\ntyped ahead\n\n>")
	term.shows("interrupted (crash)")
	if screen := term.screen(); strings.Count(screen, "c0 c1") != 1 {
		t.Errorf("text was repeated:\n%s", screen)
	}
	term.press("C-d")
	term.endsWith("exit 0, terminal restored")
}

func TestCLIChatFromAScript(t *testing.T) {
	u := newCLIUser(t, harness.Options{})
	out := cliExits(t, u.pipe("\ufeffhello\r\n\r\n/tool\r\napprove\r\n/ask\r\nred", "chat"), 0, "")
	cliHas(t, out, "> hello\nhello\n", "> /tool\n", "tool said: deploy ok\n", "> /ask\n", "tool said: red\n")
	cliExits(t, u.pipe("/tool\nperhaps\ny\n", "chat"), 1, "answer approve")
}
