//go:build e2e

package console

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

const seriousFindings = `axe.run({ resultTypes: ["violations"] }).then(({ violations }) => violations
	.filter(({ impact }) => impact === "serious" || impact === "critical")
	.flatMap(({ id, nodes }) => nodes.map(({ target, failureSummary }) => id + " at " + target + ": " + failureSummary)))`

// auditor checks what a tab shows with axe-core. With SCREENSHOTS=folder it also saves a picture of every look.
type auditor struct {
	*browser.Tab
	axe    string
	audits int
}

type look struct {
	name, theme   string
	width, height int64
}

// looks come in pairs that have both themes and both sizes.
var looks = [][]look{
	{{"phone-dark", "dark", 390, 800}, {"desktop-light", "light", 1360, 860}},
	{{"phone-light", "light", 390, 800}, {"desktop-dark", "dark", 1360, 860}},
}

// audit checks a page in both themes, and that it fits a phone. Pages take turns at the pairs of looks.
func (a *auditor) audit(name string) {
	a.T.Helper()
	if !browser.Value[bool](a.Tab, `"axe" in window`) {
		a.Do(chromedp.Evaluate[chromedp.Void](a.axe))
	}
	a.audits++
	folder, chosen := os.Getenv("SCREENSHOTS"), looks[a.audits%len(looks)]
	if folder != "" {
		chosen = slices.Concat(looks...)
	}
	for _, look := range chosen {
		_, err := chromedp.Call(a.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.theme}},
		})
		harness.Must(a.T, err)
		a.Do(chromedp.EmulateViewport(look.width, look.height))
		a.Until(`$("html, .scroll, .bar, .dock, dialog, .changes-body").every((e) => e.scrollWidth <= e.clientWidth) && !$("[aria-busy]").length`)
		for _, finding := range browser.Value[[]string](a.Tab, seriousFindings) {
			a.T.Errorf("%s, %s: %s", name, look.name, finding)
		}
		if folder != "" {
			picture, err := chromedp.Run(a.Ctx, chromedp.CaptureScreenshot())
			harness.Must(a.T, err)
			harness.Must(a.T, os.WriteFile(filepath.Join(folder, name+"-"+look.name+".png"), picture, 0o600))
		}
	}
}

func TestConsoleIsAccessible(t *testing.T) {
	axe, err := os.ReadFile("node_modules/axe-core/axe.min.js")
	if err != nil {
		harness.Missing(t, `this test needs axe-core: run "make tools"`)
	}
	f := startFleet(t, harness.Options{Token: consoleToken})
	tab := auditor{Tab: browser.Open(t, f.URL), axe: string(axe)}
	tab.Shows("h1", "Sign in")
	tab.audit("sign-in")
	tab.SignIn(consoleToken)
	tab.Click("More settings")
	tab.audit("start")

	tab.Compose("Back off between retries")
	tab.Mentions(".gate mark", "attempt")
	tab.Click("Plan")
	tab.audit("edit-gate")
	tab.Click("Plan")
	tab.Click("Approve")
	tab.Mentions(".gate .command", "go test")
	tab.Until(`!$(".gate [aria-disabled]").length`)
	tab.audit("command-gate")
	tab.Click("Approve")
	tab.Mentions(".facts", "$")
	tab.Click("execute")
	tab.Click("Changes")
	tab.Mentions(".changes ins", "The wait doubles.")
	tab.audit("changes")
	tab.Click("Close the changes")
	tab.Click("More")
	tab.Click("Settings")
	tab.Shows("dialog h2", "Settings")
	tab.audit("settings")
	tab.Click("Cancel")

	visit(tab.Tab, "#/sessions/"+f.start("guide", "When should I go to Kyoto?", nil))
	tab.Click("weather")
	tab.Click("Edit the message")
	tab.audit("remote")

	const markdown = "# Retries\n\n- [x] [Read](https://example.com) the `code`\n- [ ] Test\n\n> Later\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
	talk := f.start("demo", markdown+"```python\n@cache\ndef wait(n): return str(2 ** n) + \"s\"  # "+strings.Repeat("long ", 30)+"\n```", object{"owner": "alice"})
	f.say(talk, "/fail")
	visit(tab.Tab, "#/sessions/"+talk)
	tab.Mentions(".notice", "failed")
	tab.Click("More")
	tab.audit("markdown")

	f.start("coder", "Think about a cache for prices", nil)
	f.start("coder", "Give up after five attempts", nil)
	f.start("demo", "/ask", nil)
	f.awaitIndex("retries")
	for _, page := range [][3]string{
		{"inbox", "#/inbox", `$(".gate").length === 2 && $(".gate mark").length`},
		{"activity", "#/activity", `$(".doing").length === 3`},
		{"sessions", "#/sessions", `$(".find .results a").length === 6`},
		{"search", "#/sessions?q=retries", `$(".results mark").length`},
		{"usage", "#/usage", `$(".chart").length`},
		{"relays", "#/relays", `text("h1") === "Relays"`},
		{"missing", "#/nowhere", `text("h1") === "Not found"`},
		{"new-relay", "#/relays/new", `$("form").length`},
	} {
		visit(tab.Tab, page[1])
		tab.Until(page[2])
		tab.audit(page[0])
	}

	relay := stageRelay(t, f.Server, "")
	relay.first.call("POST", "plan", consoleContract)
	relay.patch(`{"op":"replace","path":"/summary","value":"Search for the whole shop"}`)
	relay.first.call("POST", "questions", object{"to": "owner", "body": "Is paging wanted?"})
	visit(tab.Tab, relay.page[1:])
	tab.Mentions(".gate", "Is paging wanted?")
	tab.Mentions(".contract ins", "whole")
	tab.audit("relay")
}
