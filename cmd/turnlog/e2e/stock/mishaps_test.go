//go:build e2e && linux

package stock

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// The scenarios in which an answer is disturbed.

// longAnswer is an answer that is under way. Its head has come, and the rest waits for release.
type longAnswer struct {
	head, whole string
	hold        *hold
}

func (a longAnswer) release() { close(a.hold.released) }

// begins starts a long answer. The demo agent cannot be held, so it streams the given number of words, 20 ms apart.
func (c *cell) begins(b *tab, demoWords int) longAnswer {
	c.t.Helper()
	a := longAnswer{head: "one two three ", whole: "one two three four five", hold: c.desk.hold("HOLD-" + c.tag)}
	message := fmt.Sprintf("Go on:\n/reply {\"text\":\"one two three %s four five\"}", a.hold.word)
	if c.isDemo() {
		message, a.head, a.whole = fmt.Sprint("/slow ", demoWords), "c0 c1 c2 ", ""
		for i := range demoWords {
			a.whole += fmt.Sprintf("c%d ", i)
		}
	}
	b.call("send", message)
	b.hears(a.head)
	return a
}

// The lengths of the demo agent's answers: one that a test waits for, and one that outlasts its patience.
const (
	shortDemo   = 60
	endlessDemo = 5000
)

// isCutShort checks that the answer has its head, once, and not its end.
func (c *cell) isCutShort(v view, a longAnswer) {
	c.t.Helper()
	if got := v.answer(); !strings.HasPrefix(got, a.head) || !strings.HasPrefix(a.whole, got) || got == a.whole {
		c.t.Fatalf("the answer is %q, want a start of %.100q", got, a.whole)
	}
}

// goesOn checks that the chat takes another message after one that was cut short.
func (c *cell) goesOn(b *tab) view {
	c.t.Helper()
	v := b.say("Go on, then")
	c.contains("the next answer", v.answer(), "Go on, then")
	c.equal("the number of the user's messages", len(v.all("user")), 2)
	return v
}

func (c *cell) stops() view {
	b := c.open()
	a := c.begins(b, endlessDemo)
	if status := c.stop(); status >= http.StatusMultipleChoices {
		c.t.Fatalf("/stop gave %d", status)
	}
	c.isCutShort(b.settles(), a)
	c.equal("the state", c.status().State, "interrupted")
	if c.remote != nil {
		harness.Eventually(c.t, "the server to leave the remote agent", func() bool { return c.remote.ended.Load() == 1 })
	} else if !c.isDemo() {
		harness.Eventually(c.t, "the agent to leave the model", a.hold.left.Load)
	}
	c.historyIs(b.view())
	a.release()
	return c.goesOn(b)
}

func (c *cell) opensSecondTab() view {
	first := c.open()
	a := c.begins(first, shortDemo)
	second := c.join()
	second.hears(a.head)
	a.release()
	v := first.settles()
	c.equal("the answer", v.answer(), a.whole)
	c.same("the second tab", second.settles(), v)
	return v
}

// The sender is cut off twice: it comes back once in mid-answer, and once after the end.
func (c *cell) losesConnection() view {
	b := c.open()
	a := c.begins(b, shortDemo)
	stayed := c.join()
	b.wire.cut()
	b.rests()
	b.follow()
	b.hears(a.head)
	b.wire.cut()
	b.rests()
	a.release()
	c.equal("the answer", stayed.settles().answer(), a.whole)
	b.call("follow")
	c.same("the client that came back", b.settles(), stayed.view())
	if !c.isDemo() {
		c.equal("the model's requests", len(c.desk.requests(c.tag)), 1)
	}
	return stayed.view()
}

func (c *cell) isKilledInAnswer() view {
	b := c.open()
	a := c.begins(b, endlessDemo)
	c.saves(a.head)
	harness.Must(c.t, c.server.Restart())
	if v := b.rests(); v.Error == "" {
		c.t.Fatal("the client took the dead server's answer for a whole one")
	}
	a.release()
	b.call("follow")
	c.isCutShort(b.rests(), a)
	c.historyIs(b.view())
	if !c.isDemo() {
		c.equal("the model's requests", len(c.desk.requests(c.tag)), 1)
	}
	return c.goesOn(b)
}

func (c *cell) isKilledAtGate() view {
	b := c.open()
	c.asks(b, "rent")
	harness.Must(c.t, c.server.Restart())
	c.historyIs(b.view())
	v := b.decide()
	c.paid(v, "rent")
	harness.Must(c.t, c.server.Restart())
	c.historyIs(v)
	return c.echoes(b, "Thanks")
}

// saves waits until a crash would keep this start of the running answer, which is stored about
// once a second. No route shows that, so a second server recovers a backup.
func (c *cell) saves(head string) {
	c.t.Helper()
	session := c.session()
	harness.Eventually(c.t, "the answer's start to be saved", func() bool {
		time.Sleep(600 * time.Millisecond)
		backup, err := c.server.Do("GET", "/v1/backup", nil)
		harness.Must(c.t, err)
		data := c.t.TempDir()
		harness.Must(c.t, os.WriteFile(filepath.Join(data, "journal.db"), backup.Body, 0o600))
		recovered, err := harness.Launch(harness.Options{Data: data})
		harness.Must(c.t, err)
		defer recovered.Kill()
		messages, err := recovered.Do("GET", session+"/messages?limit=1", nil)
		harness.Must(c.t, err)
		return strings.Contains(string(messages.Body), `"Text":"`+head)
	})
}
