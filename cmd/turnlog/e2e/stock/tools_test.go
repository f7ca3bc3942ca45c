//go:build e2e && linux

package stock

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// The scenarios of tools and gates.

// calls is the message that has the model call a tool once for each note, in one step.
func (c *cell) calls(tool string, notes ...string) string {
	text := "Please:"
	for _, note := range notes {
		text += fmt.Sprintf("\n/call %s {\"note\":\"%s %s\"}", tool, note, c.tag)
	}
	return text
}

// did is what a tool returns.
func (c *cell) did(tool, note string) string { return tool + " did " + note + " " + c.tag }

// shows checks that the turn has one call, with this result, which the model then repeated.
func (c *cell) shows(v view, result string) {
	c.t.Helper()
	calls := v.turn("call")
	c.equal("the number of calls", len(calls), 1)
	c.contains("the call's result", calls[0].Result, result)
	c.equal("the answer", v.answer(), "tool said: "+result)
}

func (c *cell) usesTool() view {
	b := c.open()
	v := b.say(c.calls("lookup", "rain"))
	c.shows(v, c.did("lookup", "rain"))
	c.contains("the call's name", v.turn("call")[0].Text, "lookup")
	c.contains("the call's input", v.turn("call")[0].Input, "rain")
	v = c.echoes(b, "Thanks")
	c.equal("the tools that ran", c.desk.ran(c.tag), []string{c.did("lookup", "rain")})
	return v
}

// asks leaves the turn at a gate, and returns the approval's id.
func (c *cell) asks(b *tab, note string) string {
	c.t.Helper()
	message, ran := c.calls("pay", note), c.desk.ran(c.tag)
	if c.isDemo() {
		message = "/tool"
	}
	v := b.say(message)
	c.equal("the number of approvals", len(v.Approvals), 1)
	c.equal("the tools that ran before an approval", c.desk.ran(c.tag), ran)
	return v.Approvals[0].ID
}

// paid checks that the last of these approved calls is shown, and that each ran once.
func (c *cell) paid(v view, notes ...string) {
	c.t.Helper()
	if c.isDemo() {
		c.shows(v, "deploy ok")
		return
	}
	var results []string
	for _, note := range notes {
		results = append(results, c.did("pay", note))
	}
	c.shows(v, results[len(results)-1])
	c.equal("the tools that ran", c.desk.ran(c.tag), results)
}

func (c *cell) approves() view {
	b := c.open()
	c.asks(b, "rent")
	if c.server != nil {
		c.historyIs(b.view())
	}
	c.paid(b.decide(), "rent")
	return c.echoes(b, "Thanks")
}

func (c *cell) approvesSeveral() view {
	b := c.open()
	v := b.say(c.calls("pay", "bread", "milk", "dear wine"))
	if c.agent.protocol != "" { // Turnlog's own agents may ask for one after the other.
		c.equal("the number of approvals", len(v.Approvals), 3)
	}
	v = b.decide()
	c.equal("the tools that ran", c.desk.ran(c.tag), []string{c.did("pay", "bread"), c.did("pay", "milk")})
	c.equal("the number of calls", len(v.turn("call")), 3)
	for _, call := range v.turn("call") {
		if call.Result == "" || strings.Contains(call.Result, "pay did") == strings.Contains(call.Input, "dear") {
			c.t.Fatalf("the call with %s has the result %q", call.Input, call.Result)
		}
	}
	v = c.echoes(b, "Thanks")
	requests := c.desk.requests(c.tag)
	c.contains("what the model was told", fmt.Sprint(requests[len(requests)-1].Messages), denial)
	return v
}

func (c *cell) runsClientTool() view {
	c.hasTool = true
	message := c.calls("locate", "here")
	if c.isDemo() {
		message = "/call locate"
	}
	b := c.open()
	c.shows(b.say(message), "Osaka")
	if c.server != nil {
		c.historyIs(b.view())
	}
	v := c.echoes(b, "Thanks")
	c.equal("the runs of the client's tool", v.Located, 1)
	return v
}

func (c *cell) reportsData() view {
	b := c.open()
	c.shows(b.say(c.calls("report", "final")), c.did("report", "final"))
	v := c.echoes(b, "Thanks")
	reports := regexp.MustCompile(`\breport:(draft|final \w+)`).FindAllString(fmt.Sprint(v.Data), -1)
	c.equal("the reports in the data", reports, []string{"report:final " + c.tag})
	return v
}

// One gate is answered over the API and one from the command line, each while a client still shows it.
func (c *cell) isAnsweredElsewhere() view {
	b := c.open()
	approval := c.asks(b, "api")
	harness.Must(c.t, c.server.Call("POST", c.session()+"/gates/"+c.status().Gate, map[string]string{"action": "Approve"}, nil))
	c.ends()
	b.call("decide", approval, true) // too late
	if v := b.rests(); v.Error != "" && c.client.protocol == aiSDK {
		c.contains("the refusal", v.Error, "answered")
		b.call("follow")
	}
	c.paid(b.settles(), "api")
	c.historyIs(b.view())

	c.asks(b, "cli")
	if result := c.server.Run(c.t, "answer", path.Base(c.session()), "approve"); result.Code != 0 {
		c.t.Fatalf("turnlog answer: %+v", result)
	}
	v := c.join().settles()
	c.paid(v, "api", "cli")
	return v
}

// A user who ignores an approval and writes on has denied it. HttpAgent refuses to, so its user denies first.
func (c *cell) writesAtGate() view {
	b := c.open()
	approval := c.asks(b, "rent")
	if c.client.protocol == agUI {
		b.call("decide", approval, false)
		b.settles()
	}
	c.contains("the answer", b.say("Never mind").answer(), "Never mind")
	c.equal("the tools that ran", c.desk.ran(c.tag), []string{})
	v := c.join().settles() // A stream holds one message, so the first client has not heard of the denial.
	c.equal("the approvals that wait", len(v.Approvals), 0)
	c.equal("the answer in the history", v.answer(), b.view().answer())
	return v
}
