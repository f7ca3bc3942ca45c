//go:build e2e && linux

package stock

import (
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

// startExample serves the example, and on another origin Turnlog with the streamText route, as the guide says.
func startExample(t *testing.T) (*cell, *browser.Tab) {
	example := harness.Path(t, "docs/example")
	installed(t, example+"/node_modules")
	addr, err := harness.FreeAddr()
	harness.Must(t, err)
	_, port, _ := strings.Cut(addr, ":")

	s := newStage(t)
	secret := "TURNLOG_JWT_SECRET=" + jwtSecret
	c := &cell{stage: s, t: t, tag: s.name(), server: harness.Start(t, harness.Options{
		Args: []string{"--ai-sdk", address(t, s.route) + "/api/chat", "--allow-origin", "http://" + addr}, Token: adminToken, Env: []string{secret},
	})}
	env := []string{secret, "PORT=" + port, "TURNLOG_URL=" + c.server.URL, "TURNLOG_AGENT=ai-sdk"}
	address(t, lazily(t, env, harness.Program(t, "node"), example+"/server.js"))
	return c, browser.Open(t, "http://"+addr)
}

func signIn(page *browser.Tab, name string) {
	page.T.Helper()
	page.Write("#name", name)
	page.Enter()
}

func write(page *browser.Tab, text string) {
	page.T.Helper()
	page.Until(`$("main form .primary:enabled").length`)
	page.Write("#message", text)
	page.Enter()
}

const answers = ".assistant .text"

// asksForLong starts an answer that waits after its head.
func (c *cell) asksForLong(page *browser.Tab, head string) *hold {
	h := c.desk.hold("HOLD-" + c.name())
	write(page, `/reply {"text":"`+head+" "+h.word+` three"}`)
	return h
}

func TestExampleInBrowser(t *testing.T) {
	c, page := startExample(t)
	signIn(page, "alice")
	const head, whole, stopped, killed = "one two", "one two three", "to be stopped", "to be killed"

	t.Log("a reload and a second tab in mid-answer")
	h := c.asksForLong(page, head)
	page.Shows(answers, head)
	page.Do(chromedp.Reload())
	page.Shows(answers, head)
	second := page.Another(browser.Value[string](page, "location.href"))
	second.Shows(answers, head)
	close(h.released)
	page.Shows(answers, whole)
	second.Shows(answers, whole)

	t.Log("the stop button")
	h = c.asksForLong(page, stopped)
	page.Shows(answers, whole, stopped)
	page.Click("Stop")
	harness.Eventually(t, "the route to leave the model", h.left.Load)

	t.Log("a kill in mid-answer")
	c.asksForLong(page, killed)
	page.Shows(answers, whole, stopped, killed)
	c.chat = browser.Value[string](page, "location.hash.slice(1)")
	c.saves(killed)
	c.server.Kill()
	page.Shows("[role=alert]", "Reconnecting…")
	harness.Must(t, c.server.Restart())
	page.Until(`text("[role=alert]") !== "Reconnecting…" && $("main form .primary:enabled").length`)
	page.Shows(answers, whole, stopped, killed)

	t.Log("a kill at a gate, with an approval given while the server is down")
	page.Click("New chat")
	page.Shows("article")
	write(page, `/call pay {"note":"rent `+c.tag+`"}`)
	page.Shows(".tool button", "Approve", "Deny")
	c.server.Kill()
	page.Click("Approve")
	page.Shows("[role=alert]", "Reconnecting…")
	harness.Must(t, c.server.Restart())
	page.Click("Approve")
	page.Shows(answers, "tool said: "+c.did("pay", "rent"))
	c.equal("the tools that ran", c.desk.ran(c.tag), []string{c.did("pay", "rent")})

	t.Log("a message sent while the server is down")
	page.Until(`$("main form .primary:enabled").length`)
	c.server.Kill()
	write(page, "<b>Thanks</b>")
	page.Shows("[role=alert]", "Reconnecting…")
	harness.Must(t, c.server.Restart())
	page.Shows(answers, "tool said: "+c.did("pay", "rent"), "echo: <b>Thanks</b>")

	t.Log("the list of chats, which is each user's own")
	page.Until(`$("nav a").length === 2`)
	page.Click("/reply")
	page.Shows(answers, whole, stopped, killed)
	page.Click("Sign out")
	signIn(page, "bob")
	write(page, "Mine")
	page.Shows(answers, "echo: Mine")
	page.Shows("nav a", "Mine")
}

func TestGuideShowsTheExamplesCode(t *testing.T) {
	guide, err := os.ReadFile(harness.Path(t, "docs/chat-apps.md"))
	harness.Must(t, err)
	source, err := os.ReadFile(harness.Path(t, "docs/example/turnlog.js"))
	harness.Must(t, err)
	_, code, found := strings.Cut(string(source), "*/\n\n") // after the imports and the type
	if !found || !strings.Contains(string(guide), "```js\n"+code+"```") {
		t.Fatalf("the guide does not show:\n%s", code)
	}
}
