//go:build e2e && linux

package stock

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// scenario is something that a user does in a chat. It returns what their client shows in the end.
type scenario struct {
	name   string
	play   func(*cell) view
	needs  feature
	direct []string // the protocols in which it can be played without Turnlog, too
	owners bool     // the server takes JWTs
}

var both = []string{aiSDK, agUI}

var scenarios = []scenario{
	// This comes first, since an ACP agent is then sent the earlier messages as text, which the model would obey again.
	{name: "regenerate-and-edit", play: (*cell).regeneratesAndEdits, direct: []string{aiSDK}},
	{name: "text", play: (*cell).talks, direct: both},
	{name: "reasoning", play: (*cell).reasons, direct: both, needs: reasoning},
	{name: "tool", play: (*cell).usesTool, direct: both, needs: freeTool},
	{name: "approval", play: (*cell).approves, direct: both},
	{name: "several-approvals", play: (*cell).approvesSeveral, direct: both, needs: severalCalls},
	{name: "client-tool", play: (*cell).runsClientTool, direct: both, needs: clientTool},
	{name: "data-and-state", play: (*cell).reportsData, direct: both, needs: data},
	{name: "image", play: (*cell).sendsImage, direct: both},
	{name: "stop", play: (*cell).stops},
	{name: "second-tab", play: (*cell).opensSecondTab},
	{name: "dropped-connection", play: (*cell).losesConnection},
	{name: "killed-in-answer", play: (*cell).isKilledInAnswer},
	{name: "killed-at-gate", play: (*cell).isKilledAtGate},
	{name: "answered-elsewhere", play: (*cell).isAnsweredElsewhere},
	{name: "message-at-gate", play: (*cell).writesAtGate},
	{name: "owners", play: (*cell).keepsOwnersApart, owners: true},
}

// Each client plays each scenario with each agent, and the history must then be what it has assembled.
// Where the two speak one protocol, they first play without Turnlog, and neither may notice a difference.
func TestMatrix(t *testing.T) {
	s := newStage(t)
	for _, client := range clients {
		for _, agent := range agents {
			t.Run(client.name+"/"+agent.name, func(t *testing.T) {
				t.Parallel()
				s.playAll(t, client, agent)
			})
		}
	}
}

func (s *stage) playAll(t *testing.T, client client, agent agent) {
	var shared *cell
	if agent.slowToStart {
		shared = s.hosted(t, client, agent, false)
	}
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			if why := agent.lacks[sc.needs]; why != "" {
				t.Skip(why)
			}
			if shared == nil || sc.owners {
				t.Parallel()
				s.play(t, client, agent, sc)
				return
			}
			c := *shared
			c.t, c.tag = t, s.name()
			end := sc.play(&c)
			c.historyIs(end)
			shared.earlier += len(end.Items)
		})
	}
}

func (s *stage) play(t *testing.T, client client, agent agent, sc scenario) {
	var reference outcome
	compare := slices.Contains(sc.direct, client.protocol) && client.protocol == agent.protocol && !agent.needsTurnlog
	if compare {
		direct := s.directly(t, client, agent)
		reference = direct.outcome(sc.play(direct), s.desk.requests(direct.tag))
		t.Log("it works without Turnlog")
	}
	c := s.hosted(t, client, agent, sc.owners)
	end := sc.play(c)
	c.historyIs(end)
	if compare {
		c.equal("with Turnlog, beside without", c.outcome(end, s.desk.requests(c.tag)), reference)
	}
}

// outcome is what the client holds and what the agent was asked, less all that is new in each run.
type outcome struct{ Messages, Data, Asked any }

func (c *cell) outcome(v view, asked any) (o outcome) {
	c.t.Helper()
	if c.agent.retells {
		v = v.retold()
	}
	text, err := json.Marshal(outcome{v.Messages, v.Data, asked})
	harness.Must(c.t, err)
	harness.Must(c.t, json.Unmarshal([]byte(strings.ReplaceAll(string(text), c.tag, "TAG")), &o))
	fresh := func(_ map[string]any, key string) bool {
		return slices.Contains([]string{"id", "toolCallId", "signature", "timestamp"}, key)
	}
	return outcome{without(o.Messages, fresh), without(o.Data, fresh), without(o.Asked, fresh)}
}

// retold reduces a view to what does not depend on how a snapshot of the messages is applied. LangGraph
// ends each run with one that has new ids and spacing, and repeats them in its state, which Turnlog leaves out.
func (v view) retold() view {
	var items []item
	for _, it := range v.Items {
		it.ID, it.Input = "", strings.ReplaceAll(it.Input, `": "`, `":"`)
		items = append(items, it)
	}
	v.Messages, v.Data = items, without(v.Data, func(_ map[string]any, key string) bool { return key == "messages" })
	return v
}
