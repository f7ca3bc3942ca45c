//go:build e2e

package console

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
)

func TestConsoleOffersOnlyWhatATokenCanDo(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: consoleToken})
	own, other := consoleSession(t, s, "/ask"), consoleSession(t, s, "other")
	tab := browser.Open(t, browser.SessionAddress(s.URL, uuid.NewString()))
	tab.SignIn(strings.Repeat("x", 5000))
	tab.Shows(".problem", "The server does not know this token.")
	tab.SignIn(namedToken(t, s, "reader", "read", ""))
	tab.Shows(".empty :is(h2, a, button)", "No such session")
	goTo(tab, "#/inbox")
	tab.Shows(".gate .tag", "red", "blue")

	tab.Click("Sign out")
	tab.SignIn(namedToken(t, s, "guest", "write", own))
	tab.Mentions(".who", "guest")
	goTo(tab, "#/sessions/"+other)
	tab.Shows(".empty :is(h2, a, button)", "You cannot open this page")
}

func TestConsoleCancelsADeletionOnBack(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL+"/#/inbox")
	goTo(tab, "#/sessions/"+consoleSession(t, s, "hello"))
	tab.Until(`($(".timeline").length && [...document.querySelectorAll(".bar button")].find((e) => (e.ariaLabel ?? e.textContent).startsWith("Delete")).click(), $("dialog").length)`)
	tab.Until(`(history.back(), true)`)
	tab.Until(`text("h1") === "Inbox" && !document.querySelector("dialog")`)
	goTo(tab, "#/relays/"+uuid.NewString())
	tab.Shows(".empty :is(h2, button)", "No such page")
}

// Nothing denies the gate of a session that is only stored, so the API goes on listing it.
func TestConsoleDoesNotCountAGateThatTimedOut(t *testing.T) {
	s := harness.Start(t, harness.Options{Args: []string{"--gate-timeout", "3s"}})
	var session string
	harness.Eventually(t, "a gate that outlives its server", func() bool {
		session = consoleSession(t, s, "/tool")
		var status struct{ State string }
		read := func() bool {
			harness.Must(t, s.Call("GET", "/v1/sessions/"+session+"/status", nil, &status))
			return status.State != "running"
		}
		harness.Eventually(t, "a gate", read)
		harness.Must(t, s.Restart())
		return read() && status.State == "waiting_on_gate"
	})
	tab := browser.Open(t, browser.SessionAddress(s.URL, session))
	tab.Until(`document.title === "/tool · Turnlog" && !$(".gate button").length`)
	tab.Click("Let the agent go on")
	tab.Shows(".tool-decision, .tool-status", "Timed out")
}

func TestConsoleFitsSmallScreens(t *testing.T) {
	config := filepath.Join(t.TempDir(), "turnlog.toml")
	harness.Must(t, os.WriteFile(config, []byte("[agents."+strings.Repeat("long-name-", 6)+"x]\nkind = \"demo\"\n"), 0o600))
	s := harness.Start(t, harness.Options{Token: consoleToken, Args: []string{"--config", config}})
	for range 8 {
		consoleSession(t, s, "/tool")
	}
	tab := browser.Open(t, s.URL)
	tab.Do(chromedp.EmulateViewport(667, 320))
	tab.Until(`$(".sign-in form").some((e) => e.getBoundingClientRect().top >= 0 && e.getBoundingClientRect().bottom <= innerHeight)`)
	tab.SignIn(consoleToken)
	tab.Click("Show the sessions")
	tab.Until(`($(".sessions a")[0].scrollIntoView(), $(".sessions a").filter((a) => a.contains(document.elementFromPoint(40, a.getBoundingClientRect().y + 20))).length >= 4)`)

	tab.Do(chromedp.EmulateViewport(360, 700))
	for hash, part := range map[string]string{"#/inbox": ".inbox header", "#/": ".composer-bar"} {
		goTo(tab, hash)
		tab.Until(`$(%s).length && $(%s).every((e) => e.scrollWidth <= e.clientWidth) && $(".inbox header a").every((a) => a.scrollWidth <= a.clientWidth)`, part, part)
	}
}

func TestConsoleInTheDark(t *testing.T) {
	const dark = `getComputedStyle(document.documentElement).backgroundColor.match(/\d+/g).every((level) => level < 50)
		&& getComputedStyle($("h1")[0]).color.match(/\d+/g).every((level) => level > 200)`
	s := harness.Start(t, harness.Options{})
	tab := browser.Open(t, s.URL)
	other := tab.Another(s.URL)
	other.Until(`!(` + dark + `)`)
	tab.Click("Switch between light and dark")
	tab.Until(dark)
	other.Until(dark)

	// Nothing is painted before the page has a body.
	atEachLoad(tab, `new MutationObserver(() => document.body && (window.atFirst ??= document.documentElement.style.colorScheme)).observe(document, {subtree: true, childList: true})`)
	tab.Do(chromedp.Reload())
	tab.Until(`window.atFirst === "dark"`)
	tab.Click("Switch between light and dark")
	other.Until(`!(` + dark + `)`)
}

func TestConsoleSignsInOverTLS(t *testing.T) {
	certificate := harness.NewCertificate(t, t.TempDir())
	s := harness.Start(t, harness.Options{Token: consoleToken, Args: []string{"--tls-cert", certificate.CertFile, "--tls-key", certificate.KeyFile}})
	tab := browser.Open(t, strings.Replace(s.URL, "localhost", "127.0.0.1", 1))
	tab.SignIn(consoleToken)
	tab.Compose("/slow 100000")
	counted(tab, ".live .step", 10)
	tab.Shows(".sessions .state", "Working")
	tab.Until(`location.protocol === "https:" && performance.getEntriesByType("navigation")[0].nextHopProtocol === "h2"`)
	jar, err := chromedp.Call(tab.Ctx, network.GetCookies, network.GetCookiesParams{})
	harness.Must(t, err)
	if len(jar.Cookies) != 1 || !jar.Cookies[0].Secure || !jar.Cookies[0].HTTPOnly {
		t.Errorf("the cookies are %+v, want one that is Secure and HttpOnly", jar.Cookies)
	}
	tab.Click("Sign out")
	tab.Shows("h1", "Sign in")
}
