//go:build e2e && linux

package stock

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/url"
	"strings"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/chattest"
)

// The scenarios of plain conversation.

// isDemo tells the one agent that has no model, and so takes other commands.
func (c *cell) isDemo() bool { return c.agent.name == "demo" }

// echoes sends a message and checks that it comes back.
func (c *cell) echoes(b *tab, text string) view {
	c.t.Helper()
	v := b.say(text)
	c.isEcho(v, text)
	return v
}

func (c *cell) isEcho(v view, text string) {
	c.t.Helper()
	if !c.isDemo() {
		text = "echo: " + text
	}
	c.equal("the answer", v.answer(), text)
}

func (c *cell) talks() view {
	b := c.open()
	first := "Grüße, 世界 🙂 \"quoted\" <b>\\n</b>\n\ndata: [DONE]\n" + c.tag
	c.echoes(b, first)
	if c.isDemo() {
		return c.echoes(b, "again")
	}
	v := b.say("So far:\n/history") // opencode takes a first slash for its own command.
	c.contains("what the model remembers", v.answer(), first+" | So far:\n/history")
	c.equal("how often it does", strings.Count(v.answer(), first), 1)
	return v
}

func (c *cell) reasons() view {
	b := c.open()
	c.echoes(b, "Well?\n/think Let me see about "+c.tag)
	v := c.echoes(b, "Well?\n/think And once more")
	c.equal("the reasoning", v.all("reasoning"), []string{"Let me see about " + c.tag, "And once more"})
	return v
}

func (c *cell) sendsImage() view {
	png := chattest.Image(c.t).Source.Data
	encoded := base64.StdEncoding.EncodeToString(png)
	b := c.open()
	b.call("send", "Look, "+c.tag, encoded)
	c.contains("the answer", b.settles().answer(), "Look, "+c.tag)
	if !c.isDemo() {
		var images []string
		for _, m := range c.desk.requests(c.tag)[0].Messages {
			images = append(images, m.Images...)
		}
		c.equal("the model's images", images, []string{"data:image/png;base64," + encoded})
	}
	v := c.echoes(b, "Thanks")
	if c.server != nil {
		links := c.join().settles().all("file")
		if len(links) != 1 || !bytes.Equal(c.download(links[0]), png) {
			c.t.Fatalf("the history's links %q do not give the image", links)
		}
	}
	return v
}

// download reads a link as an <img> on another origin does: with no credentials, and no base address.
func (c *cell) download(link string) []byte {
	c.t.Helper()
	if parsed, err := url.Parse(link); err != nil || parsed.Hostname() != "127.0.0.1" {
		c.t.Fatalf("%.100q is not a link to the server", link)
	}
	resp, err := c.server.Client.Get(link)
	harness.Must(c.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	harness.Must(c.t, err)
	return body
}

func (c *cell) regeneratesAndEdits() view {
	b := c.open()
	first := "first " + c.tag
	c.echoes(b, first)
	c.echoes(b, "second")
	asked := len(c.desk.requests(c.tag))

	b.call("regenerate")
	v := b.settles()
	c.equal("the user's messages", v.all("user"), []string{first, "second"})
	c.equal("the number of answers", len(v.all("text")), 2)
	c.contains("the new answer", v.answer(), "second")
	if !c.isDemo() {
		c.equal("the model's requests", len(c.desk.requests(c.tag)), asked+1)
	}

	b.call("edit", "third")
	v = b.settles()
	c.equal("the user's messages", v.all("user"), []string{first, "third"})
	c.contains("the answer to the edit", v.answer(), "third")
	if requests := c.desk.requests(c.tag); !c.isDemo() {
		var told string
		for _, m := range requests[len(requests)-1].Messages {
			if m.Role != "system" {
				told += m.Text + "\n"
			}
		}
		if !strings.Contains(told, first) || strings.Contains(told, "second") {
			c.t.Fatalf("after the edit, the model was told:\n%s", told)
		}
	}
	return v
}
