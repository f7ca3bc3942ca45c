//go:build e2e

package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

func TestConsoleFollowsACodingSession(t *testing.T) {
	f := startFleet(t, harness.Options{})
	tab := browser.Open(t, f.URL)
	tab.Shows(".options .field > span", "Model", "Mode", "Folder", "Branch to start from")
	choose(tab, "[name=model]", "large")
	tab.Write("[name=dir]", f.repository)
	tab.Compose("Back off between retries")

	tab.Shows(".gate .diff-path", "retry.go")
	tab.Shows(".gate del", "const attempts = 3", "time.Sleep(base)")
	tab.Shows(".gate ins mark", "5", "<< attempt")
	tab.Shows(".gate ins .hl-keyword", "const")
	tab.Shows(".gate button", "Approve", "Always approve this tool", "Deny")
	tab.Shows(".plan summary > span", "1 of 3 done", "Wait longer between attempts")
	tab.Mentions(".facts", "Model largeMode askFolder "+f.repository+"Branch turnlog/")
	tab.Click("Changes")
	tab.Shows(".diffs-total", "No file has changed yet.")
	tab.Click("Approve")
	tab.Shows(".changes .diff-path", "retry.go", "说明 1.md")
	tab.Shows(".changes ins", "const attempts = 5", "time.Sleep(base << attempt)", "# Retries", "", "The wait doubles.")
	tab.Until(`$(".changes ins")[1].dataset.number === "13"`)

	tab.Shows(".gate .command", "go test ./... -run Retry")
	tab.Shows(".gate button", "Approve", "Always approve go test *", "Always approve any command", "Deny")
	tab.Click("Always approve go test *")
	tab.Shows(browser.Answers+" .hl-comment", "// 1 s, 2 s, 4 s")
	tab.Mentions(".facts", "12K tokens · $0.25")

	tab.Compose("Once more")
	tab.Write(".gate .deny input", "It is done <already>")
	tab.Find("Deny")
	tab.Enter()
	want := []string{"Approved", "Always approved go test *", "Denied: It is done <already>", "Approved earlier"}
	tab.Shows(".tool-decision", want...)
	tab.Mentions(browser.Answers, "It is done <already>")

	tab.Do(chromedp.Reload())
	tab.Shows(".tool-decision", want...)
	tab.Click("edit")
	tab.Shows(".tool ins", "const attempts = 5", "time.Sleep(base << attempt)")
	tab.Shows(".plan-count", "3 of 3 done")
}

func TestConsoleNamesTheRuleThatDecides(t *testing.T) {
	f := startFleet(t, harness.Options{})
	tab := f.open(f.start("coder", "Run git push origin", nil))
	tab.Shows(".gate :is(button, small code)", "Approve", `command "git push *"`, "Deny")
	visit(tab, "#/sessions/"+f.start("coder", "Run sudo ls", nil))
	tab.Shows(".tool-decision", `Denied by the rule command "sudo *"`)

	tab.Do(chromedp.EmulateViewport(390, 800))
	tab.Until(`$(".tool > summary :is(b, .tool-gist)").filter((e) => e.clientWidth > 0 && e.scrollWidth <= e.clientWidth).length === 2`)
}

// A gate's prompt has only the start of a large input.
func TestConsoleShowsAllOfWhatIsToBeApproved(t *testing.T) {
	f := startFleet(t, harness.Options{})
	tab := f.open(f.start("coder", "Run "+strings.Repeat("echo a;\n", 3000)+"rm \u202e*", nil))
	tab.Until(`text(".gate pre") === %s`, strings.Repeat("echo a;\n", 3000)+`rm \u{202e}*|the end`)
	tab.Until(`$(".gate pre").every((box) => box.scrollHeight <= box.clientHeight + 1)`)
}

func TestConsoleSaysHowMuchAlwaysApproves(t *testing.T) {
	config, script := filepath.Join(t.TempDir(), "turnlog.toml"), harness.Path(t, "cmd/turnlog/e2e/console/testdata/coder.mjs")
	const withoutRules = "[agents.coder]\nkind = 'acp'\ncommand = [%q, %q]\ndir = %q\n"
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, withoutRules, harness.Program(t, "node"), script, t.TempDir()), 0o600))
	s := harness.Start(t, harness.Options{Args: []string{"--config", config}})
	tab := browser.Open(t, browser.SessionAddress(s.URL, consoleSession(t, s, "Run make > log"))) // No pattern covers a redirection.
	tab.Shows(".gate button", "Approve", "Always approve any command", "Deny")
}

func TestConsoleChangesSettingsAndRenamesAndArchives(t *testing.T) {
	tab := browser.Open(t, harness.Start(t, harness.Options{}).URL)
	tab.Click("More settings")
	tab.Write("[name=instructions]", "Be brief.")
	tab.Write("[name=temperature]", "0.5")
	tab.Compose("/session")
	tab.Mentions(browser.Answers, `{"instructions_bytes":9,"metadata":null,"owner":"","settings":{"temperature":0.5}}`)

	tab.Click("More")
	tab.Click("Settings")
	tab.Write("dialog [name=model]", "tiny")
	tab.Until(`($("[name=temperature]")[0].select(), document.execCommand("delete"))`)
	tab.Click("Save")
	tab.Shows(".facts", "Model tiny")
	tab.Compose("/session")
	tab.Mentions(browser.Answers, `{"instructions_bytes":9,"metadata":null,"owner":"","settings":{"model":"tiny"}}`)

	// The menu and its dialog need no pointer, and give the focus back.
	tab.Until(`($("[aria-label=More]")[0].focus(), true)`)
	tab.Do(chromedp.KeyEvent(kb.ArrowDown))
	tab.Enter()
	tab.Write("dialog input", "京都 / <b>April</b>")
	tab.Enter()
	tab.Shows("h1, .sessions .title", "京都 / <b>April</b>", "京都 / <b>April</b>")
	tab.Until(`document.activeElement.ariaLabel === "More" && document.querySelector("a[download]").download === "京都 b April b.md"`)

	tab.Click("More")
	tab.Click("Archive")
	tab.Shows(".sessions .title")
	tab.Mentions(".bar", "Archived")
	tab.Click("More")
	tab.Click("Take out of the archive")
	tab.Shows(".sessions .title", "京都 / <b>April</b>")
}

func TestConsoleEditsRegeneratesAndForks(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	session := consoleSession(t, s, "one")
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	tab.Compose("two")
	tab.Shows(browser.Answers, "one", "two")

	tab.Click("Fork from here")
	tab.Until(`!location.hash.includes(%s)`, session)
	tab.Shows(browser.Said+", "+browser.Answers, "one", "one")
	visit(tab, "#/sessions/"+session)
	tab.Shows(browser.Answers, "one", "two")

	tab.Click("Regenerate")
	tab.Mentions("dialog", "Later messages are set aside")
	tab.Click("Regenerate")
	tab.Shows(browser.Said+", "+browser.Answers, "one", "one")

	tab.Click("Edit the message")
	tab.Write(".editor textarea", " more")
	tab.Do(chromedp.Reload())
	tab.Click("Send the edit")
	tab.Shows(browser.Said+", "+browser.Answers, "one more", "one more")

	tab.Compose("/tool")
	tab.Until(`$(".gate").length === 1 && $(".rewinds").length === 0`)
	tab.Click("More")
	tab.Shows("a[download] small", "Without the answer that is being written")
}

func TestConsoleOffersOnlyWhatTheCallerMayDo(t *testing.T) {
	f := startFleet(t, harness.Options{Token: consoleToken})
	session := f.start("demo", "hello", object{"owner": "alice"})
	f.awaitIndex("hello")
	open := func(token object) *browser.Tab {
		var created struct{ Token string }
		harness.Must(t, f.Call("POST", "/v1/tokens", token, &created))
		tab := f.open(session)
		tab.SignIn(created.Token)
		tab.Shows(browser.Answers, "hello")
		tab.Click("More")
		return tab
	}
	const turnButtons = `$(".events button").map((e) => e.ariaLabel).join() === %s`

	reader := open(object{"name": "reader", "scope": "read"})
	reader.Until(`$(".menu-items > *").length === 1 && `+turnButtons, "Copy the answer")

	guest := open(object{"name": "guest", "scope": "write", "session_id": session})
	guest.Until(turnButtons, "Edit the message,Copy the answer,Regenerate")
	for _, page := range [][3]string{{"#/sessions?q=hello", ".results mark", "hello"}, {"#/activity", ".results b", "hello"}, {"#/usage", "tbody th", "demo"}} {
		visit(guest, page[0])
		guest.Mentions(page[1], page[2])
	}

	alice := open(object{"name": "alice", "scope": "write", "owner": "alice"})
	alice.Click("Settings")
	alice.Shows("dialog .field > span", "Model")
	alice.Click("Cancel")
	alice.Compose("/tool")
	alice.Shows(".gate button", "Deny")
}

func TestConsoleShowsARemoteAgentsSourcesFilesAndData(t *testing.T) {
	f := startFleet(t, harness.Options{})
	tab := f.open(f.start("guide", "When?", nil))
	for range 2 { // as it comes, and from history
		tab.Shows(".source", "Kyoto in <b>spring</b>example.com", "javascript:alert(1)", "Timetable", "Filetext/csv")
		tab.Until(`$("a.source").map((a) => a.href.slice(0, 30)).join() === "https://example.com/kyoto,data:application/octet-stream;"`)
		tab.Until(`$("a.source")[1].href.endsWith(";base64," + "YSxi".repeat(300000)) && $(".extras img")[0].naturalWidth === 1`)
		tab.Click("weather")
		tab.Shows(".extras .fold", "weather{\n  \"celsius\": 18\n}")
		tab.Do(chromedp.Reload())
	}
	visit(tab, "#/sessions/"+f.start("graph", "Go", nil))
	tab.Shows(".extras .fold", "progresshalf", "State{\n  \"stage\": 2\n}")
	for _, url := range tab.Asked("example.com") {
		if !strings.HasPrefix(url, f.URL) {
			t.Errorf("the page loaded %s", url)
		}
	}
}

func TestConsoleNotifiesOnlyWhoAsksAndLooksElsewhere(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL)
	// A headless browser has no desktop, and no other window to look at.
	tab.Until(`(window.told = [], document.hasFocus = () => false, window.Notification = class {
		static permission = "default";
		static requestPermission = async () => (Notification.permission = "granted");
		constructor(title, { body }) { told.push(Object.assign(this, { title, body })); }
		close() { this.closed = true; }
	})`)
	consoleSession(t, s, "/ask")
	tab.Shows(".count", "1")
	tab.Click("Notify me")
	tab.Until(`$("[aria-pressed=true]").length === 1`)

	session := consoleSession(t, s, "/tool")
	tab.Until(`told.length === 1 && told[0].title === "/tool needs you" && !told[0].closed`)
	harness.Must(t, s.Call("POST", "/v1/sessions/"+session+"/interrupt", nil, nil))
	tab.Until(`told[0].closed`)
	failed := consoleSession(t, s, "/fail")
	tab.Until(`told[1].title === "/fail failed" && (told[1].onclick(), location.hash.endsWith(%s))`, failed)

	tab.Until(`document.hasFocus = () => true`)
	consoleSession(t, s, "/ask")
	tab.Shows(".count", "2")
	tab.Until(`told.length === 2`)
}
