//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// offers are the words that the shells would be given for a command line, where the cursor is at its end.
func (u cliUser) offers(line string) string {
	u.t.Helper()
	printed := u.ok(append([]string{"__complete", "--"}, strings.Split(line, " ")...)...)
	return strings.Join(regexp.MustCompile(`(?m)^\S+`).FindAllString(printed, -1), " ")
}

// eventuallyOffers waits, since a loaded machine can take longer than a Tab does.
func (u cliUser) eventuallyOffers(line, want string) {
	u.t.Helper()
	harness.Eventually(u.t, "the offers "+want+" for "+line, func() bool { return u.offers(line) == want })
}

func TestCompletionFollowsTheCommandsAndTheServer(t *testing.T) {
	t.Parallel()
	opts := newHookReceiver(t).options("")
	opts.Token = "the-owners-token"
	u := newCLIUser(t, opts)
	idle, waiting := u.start("$(touch x)\tnext", "idle"), u.start("/tool", "waiting_on_gate")

	offered, flags := u.offers("serve --")+" ", regexp.MustCompile(`(?m)^  (--[a-z-]+)`).FindAllStringSubmatch(u.ok("serve", "--help"), -1)
	for _, flag := range flags {
		cliHas(t, offered, flag[1]+" ")
	}
	if len(flags) < 20 {
		t.Errorf("the help has only %d flags", len(flags))
	}
	for line, want := range map[string]string{
		"ta":                             "tail",
		"help ta":                        "tail",
		"__":                             "",
		"token ":                         "create list revoke",
		"token ls --j":                   "--json",
		"token create --scope ":          "read write admin",
		"token create x --scope=w":       "--scope=write",
		"serve --data ":                  "",
		"nonsense ":                      "",
		"send --wait ":                   "new " + waiting[:8] + " " + idle[:8],
		"send new -- --w":                "",
		"send new --agent ":              "demo",
		"tail -n 5 " + idle[:7]:          idle[:8],
		"rm " + waiting + " " + idle[:9]: idle,
		"status " + idle + " ":           "",
		"status --token wrong ":          "",
		"answer ":                        waiting[:8],
		"answer x a":                     "approve always",
		"webhook test ":                  "ci",
	} {
		u.eventuallyOffers(line, want)
	}
	harness.Must(t, u.Stop())
	cliIs(t, u.offers("send "), "new")
}

func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	u, folder := newCLIUser(t, harness.Options{}), t.TempDir()
	id := u.start("A title: with a colon", "idle")
	harness.Must(t, os.WriteFile(filepath.Join(folder, "settings.toml"), nil, 0o600))
	binary, err := harness.Binary()
	harness.Must(t, err)

	for shell, start := range map[string]struct{ flags, line string }{
		"bash": {"--norc", `eval "$(turnlog completion bash)"`},
		"zsh":  {"-f", `bindkey -e; autoload -U compinit; compinit -u -D; eval "$(turnlog completion zsh)"`},
		"fish": {"--no-config", `set fish_autosuggestion_enabled 0; turnlog completion fish | source`},
	} {
		t.Run(shell, func(t *testing.T) {
			term := newCLITerminal(t)
			term.do("new-session", "-d", "-x", "200", "-y", "40", "-c", folder, "env", "-i", "TERM=screen", "LANG=C.UTF-8", "HOME="+t.TempDir(),
				"PATH="+filepath.Dir(binary)+":/usr/bin:/bin", harness.Program(t, shell), start.flags, "-i")
			term.enter(start.line + "; echo set''up")
			term.shows("setup")
			for typed, want := range map[string]string{
				"inter":                                     "interrupt",
				"token create x --sc":                       "token create x --scope",
				"token create x --scope=w":                  "token create x --scope=write",
				"serve --config set":                        "serve --config settings.toml",
				"serve --config=set":                        "serve --config=settings.toml",
				"update --title 'a b' --url " + u.URL + " ": "update --title a b --url " + u.URL + " " + id[:8],
				"status --url='" + u.URL + "' " + id[:9]:    "status --url=" + u.URL + " " + id,
			} {
				// The line is completed, and then only printed. A Tab gives up on a slow server, so it may take another try.
				harness.Eventually(t, "the line "+want, func() bool {
					mark := uuid.NewString()
					term.enter("turnlog " + typed + "\t end\x01echo " + mark + " ")
					printed := regexp.MustCompile(`(?m)^` + mark + ` turnlog (.*) end$`)
					term.until(mark, func(screen, _ string) bool { return printed.MatchString(screen) })
					return printed.FindStringSubmatch(term.screen())[1] == want
				})
			}
		})
	}
}
