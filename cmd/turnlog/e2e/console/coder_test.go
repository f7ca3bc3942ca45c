//go:build e2e && linux

package console

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/coders"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/scripted"
)

const opencodeConfig = `
[agents.opencode]
kind = "acp"
preset = "opencode"
dir = %q
workspace = "worktree"
start_timeout = "3m"
rules = [{ tool = "read", path = "**", policy = "allow" }]
`

const (
	oldPause     = "time.Sleep(base)"
	newPause     = "time.Sleep(base << attempt)"
	checkCommand = "git diff --stat"
)

// backOff is the model's part: it reads a file, edits it, runs a command, and repeats what that printed.
func backOff(request scripted.Request) *scripted.Reply {
	if len(request.Tools) == 0 { // opencode asks for a title
		return &scripted.Reply{Text: "Backoff"}
	}
	calling := func(text, tool string, input object) *scripted.Reply {
		arguments, _ := json.Marshal(input) // Strings always encode.
		return &scripted.Reply{Text: text, Calls: []scripted.Call{{Name: tool, Arguments: string(arguments)}}}
	}
	script := []*scripted.Reply{
		calling("", "read", object{"filePath": "retry.go"}),
		calling("`retry` pauses for the same time after every attempt. A shift doubles it each time.",
			"edit", object{"filePath": "retry.go", "oldString": oldPause, "newString": newPause}),
		calling("", "bash", object{"command": checkCommand, "description": "List the changes"}),
		{Text: request.Messages[len(request.Messages)-1].Text},
	}
	calls := 0
	for _, message := range request.Messages {
		calls += len(message.Calls)
	}
	return script[min(calls, len(script)-1)]
}

// With SCREENSHOTS=folder this also takes the README's picture.
func TestConsoleApprovesARealCodingAgent(t *testing.T) {
	config := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, opencodeConfig, newRepository(t)), 0o600))
	env := coders.Opencode.Install(t, scripted.Start(t, backOff).URL)
	s := harness.Start(t, harness.Options{Wrap: slices.Concat([]string{"env", "-i"}, env), Args: []string{"--config", config}})
	tab := browser.Open(t, s.URL)
	tab.Compose("Make retry back off exponentially")

	t.Log("an edit shows its diff, and waits")
	tab.Shows(".gate .diff-path", "retry.go")
	tab.Shows(".gate :is(del, ins)", oldPause, newPause)
	tab.Shows(".gate > p") // opencode's title is the file's whole path, which would say nothing more.
	var list struct{ Sessions [1]struct{ Dir string } }
	harness.Must(t, s.Call("GET", "/v1/overview", nil, &list))
	wantSource := func(want string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(list.Sessions[0].Dir, "retry.go")); string(got) != want {
			t.Fatalf("retry.go has %q, want %q: %v", got, want, err)
		}
	}
	wantSource(retrySource)
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		tab.Do(chromedp.EmulateViewport(1280, 900))
		tab.Find("Approve")
		picture, err := chromedp.Run(tab.Ctx, chromedp.CaptureScreenshot())
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(folder, "console.png"), picture, 0o600))
	}
	tab.Click("Approve")

	t.Log("a command shows its line, and the narrow always")
	tab.Shows(".gate .command", checkCommand)
	tab.Shows(".gate button code", "git diff *")
	wantSource(strings.Replace(retrySource, oldPause, newPause, 1))
	tab.Click("Approve")
	tab.Mentions(browser.Answers, "1 file changed, 1 insertion(+), 1 deletion(-)")
}
